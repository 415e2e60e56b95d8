"""Compiles a problem to an answer key, by running its reference and its known mistakes on its inputs."""

from collections.abc import Iterable, Sequence

from grader.judge.cases import TestCase
from grader.judge.requirements import RESULT_TYPE_DESCRIPTIONS
from grader.models.answer_key import (
    ANSWER_KEY_VERSION,
    CHECKER_ENTRY_POINT,
    AnswerKey,
    GradingConfig,
    ProblemStatement,
    TestCaseData,
)
from grader.problems import schema
from grader.problems.author_code import AuthorCodeRunner
from grader.problems.derived_inputs import derive_inputs
from grader.problems.inputs import GeneratedInput, InputGenerator
from grader.problems.intermediate_values import compile_intermediate_values
from grader.problems.loader import LoadedProblem
from grader.problems.mistakes import compile_mistake_pairs, compile_mistakes
from grader.problems.reference import ReferenceRunner, has_usable_expected_value
from grader.problems.reference_validation import (
    get_declared_expected_tolerance,
    validate_declared_expected,
    validate_reference_result,
)
from grader.problems.script_suggestions import (
    format_default_call,
    suggest_exception_script,
    suggest_output_capture_script,
)
from grader.sandbox.execution_result import ExecutionResult
from grader.sandbox.protocol import Sandbox
from grader.utils.packages import explain_missing_package, find_missing_packages, list_extra_packages
from grader.utils.text import escape_to_one_line, join_with_and
lazy from grader.problems.suites.compiler import SuiteCompiler

_DEFAULT_ABSOLUTE_TOLERANCE = 1e-5
_DEFAULT_RELATIVE_TOLERANCE = 1e-5


def compile_answer_key(problem: LoadedProblem, sandbox: Sandbox, seed: int) -> AnswerKey:
    with AuthorCodeRunner(problem, sandbox) as runner:
        return compile_reference(runner, seed).answer_key


def compile_reference(runner: AuthorCodeRunner, seed: int) -> ReferenceRunner:
    """Returns a ReferenceRunner whose `answer_key` is complete. `seed` determines the generated cases."""
    problem = runner.problem
    _validate_imports(problem, runner.sandbox.name)
    runner.validate_support_modules()
    answer_key = _create_empty_answer_key(problem, seed)
    config = answer_key["rules"]
    reference = ReferenceRunner(runner, answer_key)
    if problem.spec.cases:
        _compile_cases(reference, seed)
    else:
        config["absolute"], config["relative"] = _get_tolerances(problem.spec)
    answer_key["lesson"]["requirements"] += _describe_enforced_requirements(problem.spec, answer_key)

    if problem.spec.mistakes:
        visible_cases = [TestCase(answer_key, data) for data in [*answer_key["shown"], *answer_key["ladder"]]]
        answer_key["mistakes"] = compile_mistakes(reference, visible_cases)
        answer_key["pairs"] = compile_mistake_pairs(reference, visible_cases) if visible_cases else []
    if problem.spec.tests:
        SuiteCompiler(problem, runner.sandbox, answer_key).add_tests()
    return reference


def _compile_cases(reference: ReferenceRunner, seed: int) -> None:
    """Adds the scored, the small, the complexity and the derived cases to the answer key of `reference`."""
    runner, problem, answer_key = reference.runner, reference.problem, reference.answer_key
    generator = InputGenerator(runner)
    scored_inputs = list(generator.iter_scored_inputs(seed))
    small_inputs = generator.generate_small_inputs() or generator.generate_scaled_down_inputs()
    scored_count = len(scored_inputs)
    executions = reference.run_initial_pass(scored_inputs + small_inputs)
    _require_reference_values(reference, scored_inputs, executions[:scored_count])

    config = answer_key["rules"]
    config["absolute"], config["relative"] = _get_tolerances(problem.spec)
    case_data = reference.build_case_data(scored_inputs + small_inputs, executions)
    _add_scored_cases(runner, answer_key, scored_inputs, list(filter(None, case_data[:scored_count])))
    answer_key["ladder"] = [case.data for case in select_usable_cases(runner, answer_key, case_data[scored_count:])]
    answer_key["probes"] = [
        {**reference.build_case_input(case_input), "size": size}
        for size, case_input in generator.generate_complexity_inputs().items()
    ]
    if config["fix"] and (derived_inputs := derive_inputs(problem, scored_inputs)):
        derived_cases = select_usable_cases(runner, answer_key, reference.build_case_data(derived_inputs))
        answer_key["derived"] = [case.data for case in derived_cases]
    if config["fix"] and (intermediates := compile_intermediate_values(reference)):
        answer_key["intermediates"] = intermediates


def select_usable_cases(
    runner: AuthorCodeRunner, answer_key: AnswerKey, case_data: Iterable[TestCaseData | None]
) -> list[TestCase]:
    """Returns the unscored cases in `case_data` whose expected value is usable and passes the case's checker."""
    cases = [TestCase(answer_key, data) for data in case_data if data and has_usable_expected_value(data)]
    rejections = runner.checker.check_expected_values(cases)
    return [case for case, rejection in zip(cases, rejections, strict=True) if not rejection]


def _validate_imports(problem: LoadedProblem, sandbox_name: str) -> None:
    """Raises ProblemError if a package in `imports` is not available in the sandbox."""
    for index, module in enumerate(problem.spec.imports):
        if missing_packages := find_missing_packages(list_extra_packages([module]), sandbox_name):
            raise problem.create_error(("imports", index), explain_missing_package(missing_packages[0], sandbox_name))


def _create_empty_answer_key(problem: LoadedProblem, seed: int) -> AnswerKey:
    """Returns an answer key with every field that does not depend on running code."""
    spec = problem.spec
    statement: ProblemStatement = {
        "statement": spec.statement,
        "theory": spec.theory,
        "requirements": list(spec.requirements),
        "constraints": spec.constraints,
        "hints": spec.hints,
        "starter": problem.starter_text,
        "signatures": {name: problem.starter.format_signature(name) for name in problem.defines},
    }
    if isinstance(spec.starter, dict):
        statement["starter_files"] = spec.starter
    config: GradingConfig = {
        "parameters": problem.parameters,
        "arrivals": problem.argument_types,
        "modifiable": [],
        "returns": spec.returns,
        "absolute": _DEFAULT_ABSOLUTE_TOLERANCE,
        "relative": _DEFAULT_RELATIVE_TOLERANCE,
        "tolerance_is_stated": spec.tolerance != schema.ToleranceEntry(),
        "decimals": spec.round,
        "imports": spec.imports,
        "forbid": ["numpy" + name.removeprefix("np") if name.startswith("np.") else name for name in spec.forbid],
        "cpu_seconds": spec.limits.cpu_seconds,
        "memory_mb": spec.limits.memory_mb,
        "fix": spec.fix,
    }
    if spec.cell_seed is not None:
        config["cell_seed"] = spec.cell_seed
    if checkpoint := spec.checkpoint:
        config["checkpoint"] = {"name": checkpoint.name} if checkpoint.name else {"code": checkpoint.code or ""}
    return {
        "version": ANSWER_KEY_VERSION,
        "problem_sha256": problem.sha256,
        "seed": seed,
        "packages": "",
        "card": problem.metadata,
        "lesson": statement,
        "rules": config,
        "files": problem.support_files,
        "scripts": {},
        "checks": {},
        "shown": [],
        "hidden": [],
        "ladder": [],
        "probes": [],
        "mistakes": [],
        "pairs": [],
    }


def _require_reference_values(
    reference: ReferenceRunner, inputs: Sequence[GeneratedInput], executions: Sequence[ExecutionResult]
) -> None:
    """Raises ProblemError if the reference fails or only prints on one of `inputs`, or returns None on all of them."""
    problem = reference.problem
    for case_input, execution in zip(inputs, executions, strict=True):
        key_path = ("cases", case_input.entry_index)
        script = problem.scripts[case_input.entry_index]
        if execution.status != "returned":
            statements = script.text if script else format_default_call(problem, case_input.args)
            advice = suggest_exception_script(execution, statements, is_script=bool(script))
            reference.runner.require_returned(execution, problem.reference, key_path, "the reference", script, advice)
        elif script and execution.output and not reference.has_judged_value(case_input, execution):
            advice = suggest_output_capture_script(script.text, "the case")
            raise problem.create_error(key_path, f"the script shows nothing here: the reference only prints. {advice}")
    if all(execution.value is None for execution in executions):
        advice = "Does it have a `return`?"
        if any(execution.output for execution in executions):
            advice = suggest_output_capture_script(format_default_call(problem, inputs[0].args), "the problem")
        raise problem.create_error(("reference",), f"the reference returned None for every case. {advice}")


def _add_scored_cases(
    runner: AuthorCodeRunner, answer_key: AnswerKey, inputs: Sequence[GeneratedInput], case_data: Sequence[TestCaseData]
) -> None:
    """Validates each of `case_data`, and appends it to the visible or the hidden cases of `answer_key`."""
    problem = runner.problem
    cases = [TestCase(answer_key, data) for data in case_data]
    for case_input, case in zip(inputs, cases, strict=True):
        validate_reference_result(problem, case_input.entry_index, case)
    _require_checkers_to_load(runner)
    declared_tolerance = get_declared_expected_tolerance(problem, cases)
    rejections = runner.checker.check_expected_values(cases)
    for case_input, case, rejection in zip(inputs, cases, rejections, strict=True):
        if rejection:
            message = f'it rejects the reference, in case "{case_input.name}": {rejection}'
            raise problem.create_error(problem.get_key_path(case_input.entry_index, "check"), message)
        validate_declared_expected(problem, case_input.entry_index, case, runner.checker, declared_tolerance)
        entry = problem.spec.cases[case_input.entry_index]
        destination = answer_key["hidden"] if entry.hidden else answer_key["shown"]
        destination.append(
            {
                **case.data,
                "name": escape_to_one_line(case_input.name),
                "weight": entry.weight,
                "generated": entry.generate is not None,
            }
        )


def _require_checkers_to_load(runner: AuthorCodeRunner) -> None:
    """Loads each distinct checker once, and raises ProblemError if any of its top-level statements fails."""
    entry_index_by_source = {source: index for index, source in enumerate(runner.problem.checks) if source}
    for source, entry_index in entry_index_by_source.items():
        key_path = runner.problem.get_key_path(entry_index, "check")
        runner.run_source(source, [], key_path, defines=(CHECKER_ENTRY_POINT,), require_all_statements=True)


def _get_tolerances(spec: schema.Problem) -> tuple[float, float]:
    """Returns the absolute and the relative tolerance."""
    if not isinstance(spec.tolerance, schema.ToleranceEntry):
        return spec.tolerance, spec.tolerance
    absolute, relative = _DEFAULT_ABSOLUTE_TOLERANCE, _DEFAULT_RELATIVE_TOLERANCE
    if spec.round is not None:  # The defaults could accept an incorrect last decimal.
        absolute, relative = min(absolute, 0.1 * 10.0**-spec.round), relative / 10
    return (
        absolute if spec.tolerance.absolute is None else spec.tolerance.absolute,
        relative if spec.tolerance.relative is None else spec.tolerance.relative,
    )


def _describe_enforced_requirements(spec: schema.Problem, answer_key: AnswerKey) -> list[str]:
    """Returns a sentence for each requirement that grading enforces, so that the statement cannot disagree with it."""
    is_in_place = any(script["in_place"] for script in answer_key["scripts"].values())
    has_default_call = any(not case["script"] for case in answer_key["shown"] + answer_key["hidden"])
    modifiable = join_with_and(_wrap_in_backticks(answer_key["rules"]["modifiable"]))
    requirements = []
    if spec.returns != "any" and not is_in_place:
        requirements.append(f"Return {RESULT_TYPE_DESCRIPTIONS[spec.returns]}.")
    if spec.round is not None:
        requirements.append(f"Round the result to {spec.round} decimals.")
    if spec.one_pass:
        requirements.append(f"Use one pass: the work must grow linearly with {spec.one_pass}.")
    if is_in_place:
        requirements.append(f"Change {modifiable} in place. What you return is not used.")
    if is_in_place or has_default_call:
        exception = f", other than {modifiable}" if modifiable else ""
        requirements.append(f"Do not modify the arguments{exception}.")
    if spec.forbid:
        requirements.append(f"Do without {join_with_and(_wrap_in_backticks(spec.forbid))}.")
    requirements.append(f"Import only {join_with_and([*_wrap_in_backticks(spec.imports), 'the standard library'])}.")
    if answer_key["files"]:
        top_level_names = dict.fromkeys(path.split("/")[0] for path in answer_key["files"])
        requirements.append(f"You are given {join_with_and(_wrap_in_backticks(top_level_names))}.")
    return requirements


def _wrap_in_backticks(names: Iterable[str]) -> list[str]:
    return [f"`{name}`" for name in names]
