"""Gets the answer key for a call in a notebook, with a sandbox only if there is an untrusted reference to run."""

from contextlib import ExitStack, closing
from typing import Any

from grader.grading.bank_grader import BankGrader
from grader.models.answer_key import AnswerKey
from grader.problems.bank import ProblemBank
from grader.sandbox.protocol import NO_SANDBOX_NAME, Sandbox
from grader.utils.errors import SandboxError
lazy from grader.notebook.bundled_references import BundledReferenceRunner


def load_answer_key(bank: ProblemBank, problem_id: str, **sandbox_options: Any) -> AnswerKey:
    """Return the answer key of `problem_id`. `sandbox_options` are those of `BankGrader`."""
    with ExitStack() as stack:

        def open_reference_runner() -> Sandbox:
            return stack.enter_context(closing(BundledReferenceRunner()))

        if bank.is_bundled:
            answer_key = bank.get_answer_key(problem_id, open_reference_runner, sandbox_name=NO_SANDBOX_NAME)
        else:
            try:
                answer_key = stack.enter_context(BankGrader(bank.directory, **sandbox_options)).get_answer_key(
                    problem_id
                )
            except SandboxError as error:
                raise SandboxError(
                    f"The references in {bank.directory} run only in a sandbox. A published copy needs none. {error}"
                ) from None
    return answer_key
