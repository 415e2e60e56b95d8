"""Measures the CPU time of a repair search that finds nothing, on each problem of a bank."""

from statistics import median

from benchmarks.measure import get_process_tree_cpu_seconds
from grader import Grader

# The search does not edit a string, so it cannot undo this. Every number in every result is wrong.
_DISTORTION = """
def distort_value(value):
    if isinstance(value, dict):
        return {key: distort_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(distort_value, value))
    return None if value is None else value * 1.37 + 0.37

def distort_results(definition):
    if not isinstance(definition, type):
        return lambda *args, **kwargs: distort_value(definition(*args, **kwargs))
    for name, method in list(vars(definition).items()):
        if callable(method) and not name.startswith("_"):
            setattr(definition, name, distort_results(method))
    return definition
"""
_DECORATOR_DEFINITION = f"distort_results = exec({_DISTORTION!r}, scope := {{}}) or scope['distort_results']"


def measure_exhaustive_searches(grader: Grader) -> None:
    """Prints the CPU seconds of grader and its sandbox, for grading and the search."""
    seconds_by_id = {}
    for problem_id in grader.bank.problem_ids:
        problem = grader.bank.load_problem(problem_id)
        source = f"{_DECORATOR_DEFINITION}\n{problem.reference}"
        for name in problem.defines:
            for keyword in ("def", "class"):
                source = source.replace(f"\n{keyword} {name}", f"\n@distort_results\n{keyword} {name}")
        grader.grade_source(source, problem_id, fix=False)  # Builds the answer key and starts the zygote.
        initial_seconds = get_process_tree_cpu_seconds()
        result = grader.grade_source(source, problem_id)
        seconds_by_id[problem_id] = get_process_tree_cpu_seconds() - initial_seconds
        if result["fix"] or not grader.get_problem_grader(problem_id).should_search_for_fix(result):
            raise RuntimeError(f"The distorted reference of {problem_id} did not cause an exhaustive search.")
        print(f"{problem_id}: {seconds_by_id[problem_id]:.1f}", flush=True)
    print(f"CPU seconds: median {median(seconds_by_id.values()):.1f}, maximum {max(seconds_by_id.values()):.1f}")
