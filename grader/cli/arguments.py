"""Defines every command and option. `main` dispatches on the `command` attribute of the parsed options."""

from argparse import (
    SUPPRESS,
    ArgumentParser,
    ArgumentTypeError,
    RawDescriptionHelpFormatter,
    _ActionsContainer,
    _SubParsersAction,
)
from functools import cache

from grader import __version__
from grader.cli.paths import ExpandPathsAction, expand_home_directory, expand_single_path
from grader.reports.formats import FORMATS

type Subparsers = _SubParsersAction[ArgumentParser]
type OptionContainer = _ActionsContainer  # A parser or an argument group.


@cache
def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="grader",
        description="Grades coding exercises in a sandbox, and names the mistake.",
        epilog="`grader COMMAND --help` has a command's options and examples.\n"
        "Exit status: 0, all passed; 1, something did not pass; 2, could not grade.",
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"grader {__version__}")
    _add_problems_option(parser, default=None)
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True, prog="grader")
    _add_check_command(subparsers)
    _add_practice_commands(subparsers)
    _add_watch_command(subparsers)
    _add_grade_command(subparsers)
    _add_review_command(subparsers)
    _add_new_command(subparsers)
    _add_verify_command(subparsers)
    _add_schema_command(subparsers)
    _add_publish_command(subparsers)
    _add_doctor_command(subparsers)
    return parser


def _add_check_command(subparsers: Subparsers) -> None:
    examples = "gae.py", "homework.ipynb --problem gae --reveal", "*.py --problems handout"
    check = _add_command(subparsers, "check", "grade your solutions and show what differs", examples)
    check.add_argument("files", metavar="FILE", nargs="+", action=ExpandPathsAction, help="a .py file or a notebook")
    _add_feedback_options(check)
    _add_format_option(check, FORMATS)
    _add_seed_option(check)


def _add_practice_commands(subparsers: Subparsers) -> None:
    _add_format_option(
        _add_command(subparsers, "list", "list the problems, and which you have solved", runs_code=False),
        ("text", "json"),
    )
    show = _add_command(subparsers, "show", "read a problem", ("gae",))
    show.add_argument("--theory", action="store_true", help="include the theory and a worked example")
    start = _add_command(subparsers, "start", "write a problem's starter file, ID.py, in this directory", ("gae",))
    start.add_argument(
        "--notebook", action="store_true", help="write ID.ipynb instead, with the statement and a cell that checks it"
    )
    hint = _add_command(subparsers, "hint", "reveal a problem's next hint", ("gae",))
    for command in (show, start, hint):
        command.add_argument("id", metavar="ID", help="a problem, as `grader list` names it")


def _add_watch_command(subparsers: Subparsers) -> None:
    watch = _add_command(subparsers, "watch", "check a file each time it is saved", ("", "gae.py"))
    watch.add_argument(
        "paths",
        metavar="PATH",
        nargs="*",
        action=ExpandPathsAction,
        help="files or directories (default: this directory)",
    )
    _add_feedback_options(watch)


def _add_grade_command(subparsers: Subparsers) -> None:
    examples = (
        "submissions.zip --dry-run",
        "submissions.zip --problems problems --out marks",
        "submissions.zip --assignment hw2.yaml --out marks",
    )
    grade = _add_command(subparsers, "grade", "grade a class's submissions", examples)
    grade.add_argument(
        "paths",
        metavar="PATH",
        nargs="*",
        action=ExpandPathsAction,
        help="directories, files or LMS archives. With none, the grades in --out are recalculated without running code",
    )

    selection_group = grade.add_argument_group("what is graded")
    _add_problem_option(selection_group)
    selection_group.add_argument(
        "--assignment",
        metavar="FILE",
        type=expand_single_path,
        help="a YAML file of problems and their points, with any due date, extensions and overrides",
    )
    _add_seed_option(selection_group)

    learner_group = grade.add_argument_group("identifying learners")
    learner_group.add_argument(
        "--dry-run", action="store_true", help="show how each file would be classified, without grading"
    )
    _add_repeatable_option(
        learner_group, "--layout", "PATTERN", 'where a path has the learner\'s name, such as "*/{learner}"'
    )
    learner_group.add_argument(
        "--learner", metavar="NAME", help="treat everything under PATH as this one learner's work"
    )

    output_group = grade.add_argument_group("what is written")
    output_group.add_argument(
        "--out",
        metavar="DIR",
        type=expand_home_directory,
        help="store the grades, a report and each learner's feedback here. A later run adds to them",
    )
    _add_format_option(output_group, FORMATS)
    output_group.add_argument(
        "--show-hidden", action="store_true", help="show the hidden cases in the report under --out"
    )
    output_group.add_argument(
        "--gradebook",
        metavar="CSV",
        type=expand_single_path,
        help="a gradebook exported from Canvas, Moodle or D2L. A filled-in copy goes under --out",
    )
    output_group.add_argument("--column", metavar="TITLE", help="the gradebook's column to fill in, if it has several")
    output_group.add_argument(
        "--replace-marks", action="store_true", help="also overwrite the gradebook's cells that grader did not write"
    )

    regrading_group = grade.add_argument_group("grading again into the same --out")
    regrading_group.add_argument("--resubmitted", action="store_true", help="PATH has newer work by the same learners")
    regrading_group.add_argument(
        "--manual-grades", metavar="FILE", help="add the grades in this CSV file: learner, item, points, comment"
    )
    _add_repeatable_option(regrading_group, "--drop-learner", "NAME", "remove this learner")
    _add_repeatable_option(regrading_group, "--drop-problem", "ID", "remove this problem")

    performance_group = grade.add_argument_group("speed")
    _add_no_fix_option(performance_group)
    performance_group.add_argument(
        "--jobs",
        type=_parse_positive_integer,
        metavar="N",
        help="how many to grade at once (default: one per core, if memory allows)",
    )
    performance_group.add_argument("--cluster", metavar="ADDRESS", help="grade on the workers of this Dask scheduler")


def _add_review_command(subparsers: Subparsers) -> None:
    summary = "grade essays, plots and partial credit in a browser"
    problems_help = "has no effect, since --out holds everything that is shown"
    review = _add_command(subparsers, "review", summary, ("--out marks",), runs_code=False, problems_help=problems_help)
    review.add_argument(
        "--out", metavar="DIR", required=True, type=expand_home_directory, help="the directory that `grade` wrote"
    )
    review.add_argument(
        "--port",
        metavar="N",
        type=_parse_port,
        help="the port on 127.0.0.1, or 0 for any free one (default: one that depends on DIR)",
    )


def _add_new_command(subparsers: Subparsers) -> None:
    examples = "running_mean", "hw2 --from solution.ipynb --tests tests"
    new = _add_command(
        subparsers,
        "new",
        "start a problem of your own, or import homework",
        examples,
        problems_help="the directory to write it in (default: $GRADER_PROBLEMS, then ./problems)",
    )
    new.add_argument("id", metavar="ID", help="its name, which is also its file's")
    new.add_argument(
        "--from",
        dest="source",
        metavar="FILE",
        type=expand_single_path,
        help="make it from this .py file or notebook, which holds your solution",
    )
    new.add_argument(
        "--tests",
        metavar="PATH",
        nargs="+",
        action=ExpandPathsAction,
        default=[],
        help="with --from, the files or directories of its tests (default: those in FILE and beside it)",
    )


def _add_verify_command(subparsers: Subparsers) -> None:
    examples = "--problems problems", "running_mean --problems problems"
    verify = _add_command(subparsers, "verify", "prove that a problem's cases catch wrong code", examples)
    verify.add_argument("ids", metavar="ID", nargs="*", help="the problems to verify (default: all)")
    verify.add_argument("--add-cases", action="store_true", help="add the suggested cases to the problem files")
    _add_format_option(verify, ("text", "json"))
    _add_seed_option(verify)


def _add_schema_command(subparsers: Subparsers) -> None:
    schema = _add_command(subparsers, "schema", "print a problem file's JSON Schema, for your editor", runs_code=False)
    schema.add_argument("--assignment", action="store_true", help="print an assignment file's instead")


def _add_publish_command(subparsers: Subparsers) -> None:
    examples = "--problems problems --out handout", "--problems problems --out site --web"
    publish = _add_command(
        subparsers, "publish", "copy problems for learners, without references or hidden cases", examples
    )
    publish.add_argument("--out", metavar="DIR", type=expand_home_directory, required=True, help="the output directory")
    _add_repeatable_option(publish, "--problem", "ID", "publish only this problem")
    publish.add_argument(
        "--assignment",
        metavar="FILE",
        type=expand_single_path,
        help="publish only this assignment's problems. With --gradescope, its points apply",
    )
    _add_seed_option(publish)
    target_group = publish.add_mutually_exclusive_group()
    target_group.add_argument(
        "--web", action="store_true", help="write a static site, where learners practise in a browser"
    )
    target_group.add_argument(
        "--notebook", action="store_true", help="add a notebook for each problem, or one for the assignment"
    )
    target_group.add_argument(
        "--gradescope",
        action="store_true",
        help="write Gradescope's autograder zip instead. It HOLDS THE HIDDEN CASES: keep it from learners",
    )


def _add_doctor_command(subparsers: Subparsers) -> None:
    _add_command(subparsers, "doctor", "say which sandbox this machine gets, and test it")


def _add_command(
    subparsers: Subparsers,
    name: str,
    summary: str,
    examples: tuple[str, ...] = (),
    *,
    runs_code: bool = True,
    problems_help: str = "",
) -> ArgumentParser:
    """Add the command `name` with the common options, and return its parser.

    Each of `examples` is the arguments of a sample invocation. `runs_code` adds `--sandbox`, and `problems_help`
    replaces the help text of `--problems`.
    """
    example_lines = [f"  grader {name} {example}".rstrip() for example in examples]
    command = subparsers.add_parser(
        name,
        help=summary,
        description=f"{summary[0].upper()}{summary[1:]}.",
        epilog="\n".join(["examples:", *example_lines]) if example_lines else None,
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    command.set_defaults(command=name, sandbox="auto", seed=None)
    # Any other default would overwrite a --problems that precedes the command name.
    _add_problems_option(command, default=SUPPRESS, help_text=problems_help)
    if runs_code:
        command.add_argument(
            "--sandbox",
            choices=("auto", "linux", "wasm"),
            help="the sandbox that runs the code (default: auto, which is linux if available, and otherwise wasm)",
        )
    return command


def _add_problems_option(container: OptionContainer, *, default: str | None, help_text: str = "") -> None:
    default_help = "a directory of problems, or a published copy (default: $GRADER_PROBLEMS, then the bundled problems)"
    container.add_argument(
        "--problems", metavar="DIR", type=expand_home_directory, default=default, help=help_text or default_help
    )


def _add_feedback_options(command: ArgumentParser) -> None:
    _add_problem_option(command)
    command.add_argument("-v", "--verbose", action="store_true", help="show every failure in full")
    fix_group = command.add_mutually_exclusive_group()
    _add_no_fix_option(fix_group)
    fix_group.add_argument(
        "--reveal", action="store_true", help="show the change that fixes the code, not only its line"
    )


def _add_problem_option(container: OptionContainer) -> None:
    _add_repeatable_option(
        container,
        "--problem",
        "ID",
        "grade against this problem, and not the one that a file's name or its functions point to",
    )


def _add_no_fix_option(container: OptionContainer) -> None:
    container.add_argument("--no-fix", action="store_true", help="skip the search for a fix to incorrect code")


def _add_format_option(container: OptionContainer, formats: tuple[str, ...]) -> None:
    container.add_argument(
        "--format",
        metavar="FORMAT",
        choices=formats,
        default="text",
        help="what is printed: %(choices)s (default: text)",
    )


def _add_seed_option(container: OptionContainer) -> None:
    container.add_argument("--seed", type=int, metavar="N", help="generate the problems' random cases from this seed")


def _add_repeatable_option(container: OptionContainer, flag: str, metavar: str, help_text: str) -> None:
    container.add_argument(flag, metavar=metavar, action="append", default=[], help=f"{help_text} (repeatable)")


def _parse_port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise ArgumentTypeError(f"{text!r} is not a port from 0 to 65535")
    return int(text)


def _parse_positive_integer(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"{text!r} is not a positive integer")
    return int(text)
