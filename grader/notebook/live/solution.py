"""The caller's objects, as the solution to one problem."""

from grader.models.answer_key import AnswerKey
from grader.notebook.live.object_graph import Namespace, ObjectGraph, get_variable
from grader.notebook.live.source import LiveSource
from grader.utils.errors import GraderError


class LiveSolution:
    def __init__(self, answer_key: AnswerKey, variables: Namespace, caller_globals: Namespace) -> None:
        """`variables` are the names in the caller's scope, including any object that it passed to `grader.check`."""
        tests, forbidden_names = answer_key.get("shown_tests"), answer_key["rules"]["forbid"]
        required_names = [*answer_key["card"]["defines"], *(tests["defines"] if tests else ())]
        definitions = {name: get_variable(variables, name) for name in required_names if name in variables}
        support_modules = {path.partition("/")[0].removesuffix(".py") for path in answer_key["files"]}
        self.variables = variables | definitions
        self.graph = ObjectGraph(definitions, caller_globals, support_modules)
        self.reconstruction = LiveSource(self.graph, forbidden_names)
        for function, definition, _ in self.graph.functions:
            if forbidden_names and not definition:
                raise GraderError(
                    f"`{answer_key['card']['id']}` forbids some names, but Python has no source for "
                    f"`{function.__qualname__}` in which to look for them. Define it in an ordinary cell or file."
                )
