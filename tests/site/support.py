"""Support for the site's tests: a static file server, a Playwright page object and a problem with XSS payloads."""

import json
import os
import shutil
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest

from tests.support import ROOT

# Any other file, including WebAssembly, is served as application/octet-stream.
MIME_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}

XSS_PAYLOAD = """</template></script>"'><img class=planted src=x onerror="window.planted=1"> $import_map"""
SECRET_STRINGS = ("only_in_the_reference", "only_in_a_mistake", "secret case", "86753.09")
HOSTILE_PROBLEM = json.dumps(
    {
        "title": XSS_PAYLOAD,
        "topic": XSS_PAYLOAD,
        "function": "double",
        "statement": f"{XSS_PAYLOAD}\n\n[link](javascript:window.planted=1) ![image](x.png)\n\n"
        r"$\href{javascript:window.planted=1}{x} \includegraphics{x.png}$ and $<img class=planted>$",
        "hints": [XSS_PAYLOAD],
        "starter": f"# {XSS_PAYLOAD}\ndef double(x):\n    ...\n",
        "reference": "def double(x):\n    only_in_the_reference = 2\n    return only_in_the_reference * x\n",
        "limits": {"cpu_seconds": 0.4},
        "cases": [
            {"name": XSS_PAYLOAD, "args": {"x": 1}},
            {"name": "seven", "args": {"x": 7}},
            {"name": "secret case", "args": {"x": 86753.09}, "hidden": True},
        ],
        "mistakes": [{"id": "triples", "message": XSS_PAYLOAD, "edit": {"= 2": "= only_in_a_mistake = 3"}}],
    }
)


CHROMIUM_FLAGS = [
    # These stop Chromium from making network requests of its own.
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-pings",
    # Emulating a GPU and rendering the address bar's popups would double the time that a new page takes.
    "--disable-gpu",
    "--disable-software-rasterizer",
    # This replaces Playwright's list, which has the last two.
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,PaintHolding,RenderDocument",
    # Fewer processes exchange fewer messages.
    "--in-process-gpu",
    "--enable-features=NetworkServiceInProcess2",
    "--process-per-site",
    # No page lives long enough for optimized code to pay off. For Pyodide it would take 2 s of CPU time on every load.
    "--js-flags=--liftoff-only --no-opt --no-maglev --single-threaded-gc",
]


def copy_bundled_bank(directory):
    """Copies the bundled bank to `directory`. Its problem files are symbolic links, which share their cached keys."""
    shutil.copytree(ROOT / "solutions", directory / "solutions")
    shutil.copytree(ROOT / "problems", directory / "problems", ignore=shutil.ignore_patterns("*.yaml"))
    for path in (ROOT / "problems").glob("*.yaml"):
        (directory / "problems" / path.name).symlink_to(path)


def find_browser(*names):
    """Returns the path of the first of `names` on PATH. If there is none, skips the test, or fails it in Linux CI."""
    executable = next(filter(None, map(shutil.which, names)), None)
    if not executable:
        is_required = os.environ.get("CI") == "true" and sys.platform == "linux"
        (pytest.fail if is_required else pytest.skip)(f"{names[0]} is not on PATH")
    return executable


def find_chromium():
    """Prefers the headless shell, which opens a page in half the time."""
    return find_browser("chromium-headless-shell", "chromium", "chromium-browser")


class StaticFileServer(ThreadingHTTPServer):
    """Serves `directory` under every /courses/NAME/, with no header that the site could depend on.

    A request whose path contains `missing_path` gets status 404.
    """

    def __init__(self, directory, missing_path=None):
        super().__init__(("127.0.0.1", 0), _StaticFileHandler)
        self.directory, self.missing_path, self.requested_paths = directory, missing_path, []
        self.origin = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def server_close(self):
        self.shutdown()
        super().server_close()


class _StaticFileHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requested_paths.append(self.path)
        name = unquote(self.path).split("/", 3)[-1] or "index.html"
        path = server.directory / name
        is_withheld = server.missing_path and server.missing_path in name
        if is_withheld or not (self.path.startswith("/courses/") and path.is_file()):
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Type", MIME_TYPES.get(path.suffix, "application/octet-stream"))
        if path.suffix in (".js", ".css", ".woff2") and "pyodide" not in name:
            self.send_header("Cache-Control", "max-age=3600")
        self.end_headers()
        with suppress(ConnectionError):  # A worker cancels the downloads that it does not need.
            self.wfile.write(path.read_bytes())

    def log_message(self, *_):
        pass


class SiteDriver:
    """A page object for the site. It records the page's uncaught errors and the URLs that it requests."""

    def __init__(self, page, server):
        self.page, self.server = page, server
        self.errors, self.request_urls = [], []
        page.set_default_timeout(60_000)
        # Without a GPU, drawing the loading animation takes as much CPU time as loading Pyodide.
        page.emulate_media(reduced_motion="reduce")
        page.on("pageerror", lambda error: self.errors.append(error))
        page.context.on("request", lambda request: self.request_urls.append(request.url))

    def get_external_requests(self):
        return [url for url in self.request_urls if not url.startswith(("blob:", f"{self.server.origin}/courses/"))]

    def navigate(self, problem="", course="rl 101"):
        """Opens `problem`, or the list if it is empty, and returns the page."""
        self.page.goto(f"{self.server.origin}/courses/{course}/#/{problem}")
        self.page.wait_for_selector(f"#problem:visible #filename:text-is('{problem}.py')" if problem else "#list")
        return self.page

    def clear_storage(self):
        """Leaves the site first, so that it cannot save anything afterwards."""
        self.page.goto(f"{self.server.origin}/not-found")
        self.page.evaluate("localStorage.clear()")

    def get_editor_code(self):
        return "\n".join(self.page.locator("#editor .cm-line").all_text_contents())

    def set_editor_code(self, code, editor_selector="#editor"):
        self.page.press(f"{editor_selector} .cm-content:visible", "ControlOrMeta+a")
        self.page.keyboard.press("Delete")
        self.page.keyboard.insert_text(code)

    def start_run(self, code):
        self.set_editor_code(code)
        self.page.keyboard.press("ControlOrMeta+Enter")

    def wait_for_report(self):
        return self.page.inner_text("#report[aria-busy=false]")

    def wait_until_idle(self):
        """Run is disabled while the page runs the previous solution as a program, which follows its report."""
        self.page.wait_for_selector("#run:not([aria-disabled=true])", state="attached")

    def run_solution(self, code):
        self.wait_until_idle()
        self.start_run(code)
        return self.wait_for_report()

    def run_custom_input(self, script):
        self.wait_until_idle()
        self.page.click("#custom-input-tab")
        self.set_editor_code(script, "#custom-input-editor")
        self.page.keyboard.press("ControlOrMeta+Enter")
        return self.page.inner_text("#custom-output[aria-busy=false]")

    def get_texts(self, selector):
        return self.page.locator(selector).all_text_contents()
