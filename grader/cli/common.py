"""Helpers that several commands share."""

from argparse import Namespace

from grader.grading.bank_grader import BankGrader


def open_grader(options: Namespace) -> BankGrader:
    """Create a grader from the `--problems`, `--sandbox` and `--seed` values in `options`."""
    return BankGrader(
        options.problems, sandbox=options.sandbox, seed=options.seed, prestarted_zygote=options.prestarted_zygote
    )
