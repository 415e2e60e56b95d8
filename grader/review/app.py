"""The routes of the app: its page, its static files and its JSON API."""

from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

import msgspec
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from grader.course.grade_editor import EditConflictError, GradeEdit
from grader.course.manual_records import Action
from grader.course.review_store import GradeTarget, ItemSummary, ReviewStore
from grader.reports.html_renderer import get_template_environment, read_page_css
from grader.review import request_bodies
from grader.review.access import API_PREFIX, AccessMiddleware
from grader.review.answer_markdown import render_answer_markdown
from grader.review.item_index import ItemIndex
from grader.review.libraries import load_library
from grader.review.output_updater import OutputUpdater
from grader.review.submission_html import render_submission
from grader.utils.errors import GraderError

MAX_REQUEST_BYTES = 2**23

_MAX_LISTED_ACTIONS = 100
_MEDIA_TYPES = {".js": "text/javascript", ".mjs": "text/javascript", ".css": "text/css", ".wasm": "application/wasm"}
_BINARY_MEDIA_TYPE = "application/octet-stream"


def create_app(store: ReviewStore, updater: OutputUpdater, *, token: str, course_id: str, user_name: str) -> Starlette:
    """`course_id` keeps apart what a browser stores for different courses. `user_name` is the default author."""
    api = _Api(store, updater)
    page = get_template_environment(__package__).get_template("index.html")
    routes = [
        Route("/", lambda _: HTMLResponse(page.render(course_id=course_id, user_name=user_name))),
        Route("/page.css", lambda _: Response(read_page_css(), media_type="text/css")),
        Route("/lib/katex/{path:path}", lambda request: _get_library_file("katex", request)),
        Route("/lib/pdfjs/{path:path}", lambda request: _get_library_file("pdfjs", request)),
        # The URLs mirror the packages, so that a relative import works in both.
        Mount("/review/static", StaticFiles(packages=[("grader.review", "static")])),
        Mount("/site/static", StaticFiles(packages=[("grader.site", "static")])),
        _create_json_route("update", request_bodies.UpdateRequest, api.get_update),
        _create_json_route("submission", request_bodies.SubmissionRequest, api.get_submission),
        _create_json_route("edit", request_bodies.EditRequest, api.apply_edit),
        _create_json_route("history", request_bodies.HistoryRequest, api.list_history),
        Route(f"{API_PREFIX}attachments/{{digest}}", api.get_attachment),
    ]
    return Starlette(
        routes=routes,
        middleware=[Middleware(AccessMiddleware, token=token)],
        exception_handlers={GraderError: _report_error, msgspec.DecodeError: _report_error},
        max_body_size=MAX_REQUEST_BYTES,
    )


def _create_json_route(name: str, body_type: Any, handler: Callable[[Any], object]) -> Route:
    async def respond(request: Request) -> Response:
        body = msgspec.json.decode(await request.body(), type=body_type)
        return Response(msgspec.json.encode(await run_in_threadpool(handler, body)), media_type="application/json")

    return Route(API_PREFIX + name, respond, methods=["POST"])


def _report_error(request: Request, error: Exception) -> Response:
    return JSONResponse({"error": str(error)}, 409 if isinstance(error, EditConflictError) else 400)


def _get_library_file(name: str, request: Request) -> Response:
    path = request.path_params["path"]
    content = load_library(name).get(path)
    media_type = _MEDIA_TYPES.get(PurePosixPath(path).suffix, _BINARY_MEDIA_TYPE)
    return Response(content, 404 if content is None else 200, media_type=media_type)


class _Api:
    def __init__(self, store: ReviewStore, updater: OutputUpdater) -> None:
        self._store = store
        self._updater = updater
        self._index = ItemIndex(store)

    def get_update(self, request: request_bodies.UpdateRequest) -> object:
        update, outputs = self._index.get_update(request.item, request.since), self._updater.status
        return msgspec.to_builtins(update) | {
            "items": [_serialize_item(item, update.item) for item in update.items],
            "outputs": {
                "isCurrent": outputs.revision == update.revision,
                "warnings": outputs.warnings,
                "error": outputs.error,
            },
        }

    def get_submission(self, request: request_bodies.SubmissionRequest) -> object:
        submission, _ = self._store.get_submission(request.item, request.learner)
        with self._store.read_results() as results:
            problem = results.calculator.state.course.problems.get(request.item)
        defined_names = problem.defines if problem else ()
        html = render_submission(submission, defined_names, self._store.get_attachment, hide_names=request.hide_names)
        return {"html": html}

    def get_attachment(self, request: Request) -> Response:
        """The declared type is never used, so that no browser would display the content as a document."""
        content = self._store.get_attachment(request.path_params["digest"])
        if content is None:
            raise GraderError("That attachment is not stored.")
        return Response(content, media_type=_BINARY_MEDIA_TYPE, headers={"Content-Disposition": "attachment"})

    def list_history(self, request: request_bodies.HistoryRequest) -> object:
        return [
            {
                "id": action.id,
                "author": action.author,
                "time": action.time,
                "description": action.description,
                "learner": action.grades[0].learner if len(action.grades) == 1 else None,
            }
            for action in self._store.list_actions(_MAX_LISTED_ACTIONS)
        ]

    def apply_edit(self, request: request_bodies.EditRequest) -> object:
        """Return the id of the action, and the old and new revision of each grade that it changed."""
        store, item, author = self._store, request.item, request.author
        action: Action | None = None
        details: dict[str, object] = {}
        match request:
            case request_bodies.EditGrades():
                targets = [GradeTarget(target.learner, target.digest, target.revision) for target in request.targets]
                edit = GradeEdit(**{name: getattr(request, name) for name in GradeEdit._fields})
                action = store.edit_grades(item, targets, edit, author)
            case request_bodies.CreateEntry():
                action, entry = store.create_entry(item, request.text, request.points, author)
                details["entryId"] = entry.id
            case request_bodies.UpdateEntry(entry_id=entry_id, revision=revision):
                action = store.update_entry(item, entry_id, revision, request.text, request.points, author)
            case request_bodies.DeleteEntry():
                action = store.delete_entry(item, request.entry_id, request.revision, author)
            case request_bodies.SetRubricStart():
                action = store.set_rubric_start(item, author, starts_at_zero=request.start == "zero")
            case request_bodies.Undo():
                action, skipped_learners = store.undo(request.action_id, author)
                details["skippedCount"] = len(skipped_learners)
        revisions = [
            [change.learner, *(grade.revision if grade else 0 for grade in (change.before, change.after))]
            for change in (action.grades if action else ())
        ]
        return {"actionId": action.id if action else None, "revisions": revisions, **details}


def _serialize_item(item: ItemSummary, current_item: str) -> object:
    return {
        "id": item.id,
        "title": item.title,
        "isManual": item.is_manual,
        "maxPoints": item.max_points,
        "promptHtml": str(render_answer_markdown(item.prompt)) if item.id == current_item else "",
        "rubric": item.rubric,
        "rubricStart": item.rubric_start,
    }
