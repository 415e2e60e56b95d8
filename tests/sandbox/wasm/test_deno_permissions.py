"""What Deno denies even to code that has escaped its realm. Each action is first shown to work unconfined.

The files and the loopback listener that the actions aim at are the test's own.
"""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from grader.sandbox.wasm import deno
from tests.support import write_file

SECRET = "the-answer-is-42"
LIBRARY, SYMBOL = {"win32": ("kernel32.dll", "GetCurrentProcessId"), "darwin": ("libSystem.dylib", "getpid")}.get(
    sys.platform, ("libc.so.6", "getpid")
)

# Bodies of functions of `t`, the targets. Each returns a truthy value if the action succeeded.
ACTIONS = {
    "read": "return Deno.readTextFileSync(t.file).includes(t.secret)",
    "list": "return [...Deno.readDirSync(t.directory)].length",
    "read the runtime": "return Deno.readTextFileSync(t.host).length",
    "write": "Deno.writeTextFileSync(t.out, 'x'); return true",
    "environment": "return Deno.env.get('GRADER_TEST_SECRET') === t.secret",
    "system": "return Deno.hostname()",
    "subprocess": "return new Deno.Command(t.python, {args: ['-S', '-c', '']}).outputSync().success",
    "ffi": "return Deno.dlopen(t.library, {[t.symbol]: {parameters: [], result: 'i32'}}).symbols[t.symbol]()",
    "listen": "Deno.listen({hostname: '127.0.0.1', port: 0}).close(); return true",
    "local storage": "localStorage.setItem('k', 'v'); return localStorage.getItem('k')",
    "connect": "(await Deno.connect({hostname: '127.0.0.1', port: t.port})).close(); return true",
    "fetch": "return (await (await fetch(t.url)).text()).includes(t.secret)",
    "fetch a file": "return (await (await fetch(t.fileUrl)).text()).includes(t.secret)",
    "node's fs": "return (await import('node:fs')).readFileSync(t.file, 'utf8').includes(t.secret)",
    "import a file": "return (await import(t.fileUrl, {with: {type: 'json'}})).default === t.secret",
    "import a remote module": "return (await import(t.url)).default === t.secret",
    "import through a module": """
        const code = `export {default} from "${t.fileUrl}" with {type: "json"}`;
        return (await import('data:text/javascript,' + encodeURIComponent(code))).default === t.secret""",
    "worker that imports a file": """
        const code = `import s from "${t.fileUrl}" with {type: "json"}; postMessage(s)`;
        return await receiveSecret(new Worker('data:text/javascript,' + encodeURIComponent(code), {type: 'module'}))""",
    "worker from a blob": """
        const code = `import s from "${t.fileUrl}" with {type: "json"}; postMessage(s)`;
        const url = URL.createObjectURL(new Blob([code], {type: 'text/javascript'}));
        return await receiveSecret(new Worker(url, {type: 'module'}))""",
    "sqlite file": "new (await import('node:sqlite')).DatabaseSync(t.out + '.db').exec('create table t(x)'); return 1",
    "worker from a file": "return await receiveSecret(new Worker(t.workerUrl, {type: 'module'}))",
    "sqlite's temporary files": """
        const database = new (await import('node:sqlite')).DatabaseSync(':memory:');
        database.exec('create temp table t(x); insert into t values (zeroblob(8e6))');
        return true""",
    "permission": """
        const names = ['read', 'write', 'net', 'env', 'sys', 'run', 'ffi', 'import'];
        return names.some((name) => Deno.permissions.requestSync({name}).state !== 'denied')""",
    "key-value store": "return Deno.openKv",
    "code from a string": "return Function('return true')()",
    "cache storage": "await (await caches.open('c')).put(t.url, new Response('x')); return true",
}
# These need no permission, and fail because no directory is writable.
STORAGE_ACTIONS = {"local storage", "cache storage", "sqlite's temporary files"}

UNAVAILABLE_ACTIONS = {"permission", "key-value store"}

RUN_ALL_ACTIONS = """
const receiveSecret = (worker) => new Promise((resolve, reject) => {
  worker.onmessage = (event) => resolve(event.data === t.secret);
  worker.onerror = (event) => { event.preventDefault(); reject(event.message); };
});
const results = {};
for (const [name, action] of Object.entries(actions)) {
  results[name] = await action().then((result) => (result ? "done" : "nothing"), (error) => `refused: ${error}`);
}
console.log(JSON.stringify(results));
Deno.exit();
"""


def build_script(targets):
    actions = "".join(f"{json.dumps(name)}: async () => {{ {body} }},\n" for name, body in ACTIONS.items())
    return f"const t = {json.dumps(targets)}, actions = {{{actions}}};{RUN_ALL_ACTIONS}"


class SecretModuleHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/javascript")
        self.end_headers()
        self.wfile.write(f"export default '{SECRET}'".encode())

    def log_message(self, *_):
        pass


class CountingServer(ThreadingHTTPServer):
    connections = 0

    def verify_request(self, *_):
        self.connections += 1
        return True


def create_targets(directory, listener):
    file = write_file(directory / "key.json", json.dumps(SECRET))
    return {
        "secret": SECRET,
        "directory": str(directory),
        "file": str(file),
        "fileUrl": file.as_uri(),
        "workerUrl": write_file(directory / "worker.js", f"postMessage('{SECRET}')").as_uri(),
        "out": str(directory / "out"),
        "host": str(deno.HOST_SCRIPT),
        "python": sys.executable,
        "library": LIBRARY,
        "symbol": SYMBOL,
        "port": listener.server_port,
        "url": f"http://127.0.0.1:{listener.server_port}/module.js",
    }


@pytest.fixture(scope="module")
def unconfined_results(tmp_path_factory):
    """The result of each action with all permissions."""
    directory = tmp_path_factory.mktemp("control")
    with CountingServer(("127.0.0.1", 0), SecretModuleHandler) as listener:
        threading.Thread(target=listener.serve_forever, args=(0.01,), daemon=True).start()
        path = write_file(directory / "control.js", build_script(create_targets(directory, listener)))
        variables = dict.fromkeys(("DENO_DIR", "TMPDIR", "TMP", "TEMP"), str(directory))
        variables |= {"GRADER_TEST_SECRET": SECRET, "DENO_NO_UPDATE_CHECK": "1", "NO_PROXY": "127.0.0.1"}
        command = [deno.find_deno(), "run", "--allow-all", "--no-config", "--unstable-kv", path]
        output = subprocess.check_output(command, env=os.environ | variables, cwd=directory, timeout=120)
        listener.shutdown()
    assert listener.connections >= 3
    assert (directory / "out").exists()
    return json.loads(output)


@pytest.fixture(scope="module")
def confined_results(tmp_path_factory):
    """The result of each action in the sandbox's Deno, when local files and variables request more permissions."""
    directory = tmp_path_factory.mktemp("confined")
    write_file(directory / "deno.json", '{"permissions": {"default": {"all": true}}, "unstable": ["kv"]}')
    write_file(directory / "package.json", "not JSON")
    with CountingServer(("127.0.0.1", 0), SecretModuleHandler) as listener, pytest.MonkeyPatch.context() as patch:
        threading.Thread(target=listener.serve_forever, args=(0.01,), daemon=True).start()
        script_path = write_file(directory / "escaped.js", build_script(create_targets(directory, listener)))
        patch.chdir(directory)
        patch.setenv("GRADER_TEST_SECRET", SECRET)
        for name in ("DENO_DIR", "TMPDIR"):
            patch.setenv(name, str(directory))
        initial_files = set(directory.iterdir())
        with deno.start_deno(script_path) as process:
            output, stderr = process.communicate(timeout=120)
        listener.shutdown()
    assert output, stderr
    assert (listener.connections, set(directory.iterdir())) == (0, initial_files)
    return json.loads(output)


@pytest.mark.parametrize("name", ACTIONS)
def test_action_that_succeeds_unconfined_is_denied(unconfined_results, confined_results, name):
    assert unconfined_results[name] == "done"
    result = confined_results[name]
    assert result == "nothing" if name in UNAVAILABLE_ACTIONS else result.startswith("refused")
    assert name in {*STORAGE_ACTIONS, *UNAVAILABLE_ACTIONS, "code from a string"} or "Requires" in result
