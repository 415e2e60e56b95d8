"""Solutions take turns in one Deno process. Nothing may pass from one to the next, even if they reach JavaScript."""

import textwrap
from contextlib import closing

import pytest

from grader.models.source import Source
from grader.models.values import to_json
from grader.sandbox.frames import pack_call
from grader.sandbox.protocol import Program
from grader.sandbox.session import SandboxSession
from grader.sandbox.wasm import contents, image, process
from grader.sandbox.wasm.backend import WasmSandbox

SECRET = "a hidden input, 5f1c9e"
PRELUDE = """
import importlib, os, sys
js, pyodide, ffi = map(importlib.import_module, ("js", "pyodide_js", "pyodide.ffi"))
module = pyodide._module
def f(x):
"""


@pytest.fixture(scope="module")
def sandbox():
    with closing(WasmSandbox()) as shared_sandbox:
        yield shared_sandbox


def run_solution(sandbox, body, *arguments, cpu_seconds=10):
    """Return the results of calling a function with `body` on each of `arguments`, and its first Deno process."""
    source = Source(PRELUDE + textwrap.indent(textwrap.dedent(body), "    "))
    with SandboxSession(sandbox, Program(source, ("f",), ("numpy",), 10, 128, 10_000)) as session:
        assert session.load_program().status == "returned"
        (deno_process,) = sandbox._leased_processes
        session.program = session.program._replace(cpu_seconds=cpu_seconds)
        return session.run_calls([pack_call([arg]) for arg in arguments or [None]]), deno_process


def get_return_value(sandbox, body, argument=None):
    """Return the value that a function with `body` returns for `argument`, and its Deno process."""
    (result,), deno_process = run_solution(sandbox, body, argument)
    assert result.status == "returned", result
    return to_json(result.value), deno_process


def make_attribute_access(target):
    """Return the code that stores `x` as an attribute of `target`, and the code that reads it."""
    return f"{target}.note = x", f"getattr({target}, 'note', None)"


SHARED_BUFFER = "js.WebAssembly.Memory.new(shared=True, initial=1, maximum=1).buffer"
# For each location, the code that stores `x` there and the code that reads it.
STATE_LOCATIONS = {
    "a Python module": make_attribute_access("os"),
    "the environment": ("os.environ['NOTE'] = x", "os.environ.get('NOTE')"),
    "a new file": ("open('/note', 'w').write(x)", "os.path.exists('/note') and open('/note').read()"),
    "a file of the image": (
        "open(sys.modules['numpy'].__file__, 'r+').write(x)",
        "open(sys.modules['numpy'].__file__).read(99)",
    ),
    "a JavaScript global": make_attribute_access("js.globalThis"),
    "a prototype": ("js.Date.prototype.note = x", "getattr(js.Date.new(), 'note', None)"),
    "Pyodide's objects": make_attribute_access("module"),
    "a function that calls the host": make_attribute_access("js.performance.now"),
    "the class of the host's refusals": make_attribute_access("js.Reflect.getPrototypeOf(js.Error.new())"),
    "a shared buffer": (
        f"js.kept = js.Uint8Array.new({SHARED_BUFFER}); js.kept.subarray(0, len(x)).assign(x.encode())",
        f"getattr(js, 'kept', js.Uint8Array.new({SHARED_BUFFER})).subarray(0, 99).to_bytes()",
    ),
}


@pytest.fixture(scope="module")
def stored_state(sandbox):
    """By location: the secret that one solution stored there, what it read back, and what the next solution read."""
    secrets = [f"{SECRET} #{index}." for index in range(len(STATE_LOCATIONS))]
    body = "store_code, read_code, x = x\nexec(store_code)\nreturn str(eval(read_code))"
    arguments = [[*codes, secret] for codes, secret in zip(STATE_LOCATIONS.values(), secrets, strict=True)]
    first_results, first_process = run_solution(sandbox, body, *arguments)
    second_results, second_process = run_solution(sandbox, body, *(["", code, ""] for _, code, _ in arguments))
    assert first_process is second_process
    return dict(zip(STATE_LOCATIONS, zip(secrets, first_results, second_results, strict=True), strict=True))


@pytest.mark.parametrize("location", STATE_LOCATIONS)
def test_stored_state_is_invisible_to_next_solution(stored_state, location):
    secret, first_result, second_result = stored_state[location]
    assert (first_result.status, second_result.status) == ("returned", "returned")
    assert (secret in to_json(first_result.value), SECRET in to_json(second_result.value)) == (True, False)


def test_memory_does_not_retain_previous_input(sandbox):
    search = """
        import re
        new = js.Uint8Array.new(2**23), js.Uint8Array.new(js.WebAssembly.Memory.new(initial=99).buffer)
        return any(re.search(rb"5f1c9[e]", memory.to_bytes()) for memory in (module.HEAPU8.slice(), *new))
    """
    (first_value, first_process), (second_value, second_process) = (
        get_return_value(sandbox, search, SECRET * 1000),
        get_return_value(sandbox, search),
    )
    assert (first_value, second_value, first_process is second_process) == (True, False, True)


def test_unread_inputs_do_not_reach_next_solution(sandbox):
    program = Program(Source("def f(x): return x"), ("f",), (), 10, 64, 10_000)
    with SandboxSession(sandbox, program) as session:
        session.load_program()
        session._process.send(pack_call([SECRET]) + pack_call([SECRET])[:-3])
    assert get_return_value(sandbox, "return x", "mine")[0] == "mine"


def test_shared_compiled_module_is_immutable(sandbox):
    body = """
        code = js.WebAssembly.Module(js.Uint8Array.new())
        changes = js.Reflect.set(code, "note", x), js.Reflect.setPrototypeOf(code, js.Object.new())
        return [*changes, len(js.Reflect.ownKeys(code)), bool(js.Reflect.getPrototypeOf(code))]
    """
    assert get_return_value(sandbox, body, SECRET)[0] == [False, False, 0, False]


def test_realm_has_no_storage_messaging_threads_or_blocking(sandbox):
    names = """Deno process require Buffer localStorage sessionStorage caches indexedDB navigator BroadcastChannel
        MessageChannel Worker URL Blob fetch SharedArrayBuffer Atomics setInterval queueMicrotask gc eval Object"""
    body = "return [name for name in x.split() if getattr(js, name, None)]"
    assert get_return_value(sandbox, body, names)[0] == ["Object"]


# Wraps python.js, so it can reach more than a solution can. Instead of the versions, it reports how many objects it
# reaches, and how many of those are another realm's Object.prototype, to which any host object would lead.
OBJECT_GRAPH_WALKER = """(host, listing, loadPyodide, createModule) => {
  const seen = new Set([globalThis, host, host.getLibrary("pyodide.wasm")]);
  let pyodide;
  const load = () => async (options) => (pyodide = await loadPyodide()(options));
  const python = (%s)(host, listing, load, createModule);
  const attempt = (action) => { try { seen.add(Object(action())); } catch (error) { seen.add(error); } };
  const spy = new Proxy(() => {}, {get: () => spy, apply: (_, __, args) => void seen.add(args)});
  const dive = () => { attempt(dive); attempt(() => host.decode(spy, spy)); };
  function walk() {
    for (const [name, service] of Object.entries(host)) {
      if (name === "send" || name === "receive") continue;  // An error in these ends the process.
      for (const first of [spy, new Uint8Array(), "utf-8"]) attempt(() => service(first, spy));
    }
    dive();
    seen.add(pyodide);
    let foreign = 0;
    for (const item of seen) {
      foreign += Object.hasOwn(item, "isPrototypeOf") && item !== Object.prototype;
      if (pyodide._api.isPyProxy(item)) continue;
      const keys = ArrayBuffer.isView(item) ? [] : Reflect.ownKeys(item);
      const parts = keys.flatMap((key) => Object.values(Reflect.getOwnPropertyDescriptor(item, key) ?? {}));
      for (const part of [Reflect.getPrototypeOf(item), ...parts]) if (Object(part) === part) seen.add(part);
    }
    return `${seen.size} ${foreign}`;
  }
  return {get serve() { return python.serve; }, get versions() { return walk(); }};
}"""


@pytest.mark.parametrize("hides_host_errors", [True, False])
def test_no_host_object_is_reachable_from_realm(monkeypatch, hides_host_errors):
    """Without `hideHostErrors`, one host object is reachable, which shows that the traversal can detect it."""
    files = contents.collect_image_files(contents.find_guest_files())
    snapshot = bytes(image.load_image()[len(image._pack_archive(files)) :])
    files["python.js"] = OBJECT_GRAPH_WALKER.encode() % files["python.js"].rstrip(b";\n")
    if not hides_host_errors:
        files["realm.js"] = files["realm.js"].replace(b"hideHostErrors(services[name])", b"services[name]")
    monkeypatch.setattr(process, "load_image", lambda packages: image._pack_archive(files) + snapshot)
    with closing(WasmSandbox()) as instrumented_sandbox:
        reachable_count, foreign_count = map(int, instrumented_sandbox.get_versions().values())
    assert (reachable_count > 10_000, foreign_count) == (True, 0 if hides_host_errors else 1)


def test_new_code_cannot_be_compiled(sandbox):
    compile_module = "js.WebAssembly.Module(ffi.to_js(bytes.fromhex('0061736d01000000' + {})))".format
    small_module = compile_module("'00020161'")
    large_module = compile_module("'00020161' * 300")
    module_with_atomic_opcode = compile_module("'00030161fe'")
    expressions = small_module, "js.Function('return 1')", large_module, module_with_atomic_opcode
    results, _ = run_solution(sandbox, "eval(x)", *expressions)
    assert [result.status for result in results] == ["returned", "raised", "raised", "raised"]


def test_deno_never_formats_solution_stack_trace(sandbox):
    body = """
        calls = []
        js.Error.stackTraceLimit = 50
        js.Reflect.defineProperty(js.Error, "stackTraceLimit", js.JSON.parse('{"value": 50}'))
        js.Error.prepareStackTrace = ffi.create_proxy(lambda *args: calls.append(1))
        js.Error.new().stack
        return len(calls)
    """
    assert get_return_value(sandbox, body)[0] == 0


def make_promise_expression(method_name):
    """Return code that evaluates to the JavaScript promise `Promise[method_name](1)`.

    Pyodide converts a promise that a call returns to an asyncio future, but leaves an array element unconverted.
    """
    return f"js.Array.of(1).map(js.Promise.{method_name}, js.Promise)[0]"


@pytest.mark.parametrize(
    ("schedule", "status"),
    [
        ("js.Reflect.apply(garble, None, js.Array.new())", "crashed"),  # At once, to show what would happen.
        ("js.setTimeout(garble, 0)", "returned"),
        (f"{make_promise_expression('resolve')}.then(garble)", "returned"),
        ("js.kept = js.FinalizationRegistry.new(garble); js.kept.register(js.Object.new(), 1)", "returned"),
    ],
)
def test_scheduled_callbacks_never_run(sandbox, schedule, status):
    define_callback = "garble = ffi.create_proxy(lambda *_: os.write(os.open('/dev/channel', os.O_RDWR), b'junk' * 9))"
    assert run_solution(sandbox, f"{define_callback}\n{schedule}")[0][0].status == status
    assert get_return_value(sandbox, "return x", "mine")[0] == "mine"


def test_reply_cannot_forge_host_report(sandbox):
    """These bytes say "finished" and "ready", and the loop would then receive the next solution's inputs."""
    body = """
        channel = os.open("/dev/channel", os.O_RDWR)
        os.write(channel, b"\\3\\0\\0\\0\\0" + b"\\0\\3\\0\\0\\0a b")
        while True: os.read(channel, 99)
    """
    (result,), first_process = run_solution(sandbox, body)
    next_value, second_process = get_return_value(sandbox, "return x", "mine")
    assert (result.status, next_value, first_process is second_process) == ("crashed", "mine", False)


def test_interrupted_transfer_crashes_process(sandbox):
    body = """
        plain, js.Uint8Array = js.Uint8Array, js.Array
        try:
            module.FS.getDevice(module.FS.makedev(200, 0)).stream_ops.write(None, module.HEAPU8, 0, 1)
        except Exception:
            js.Uint8Array = plain
    """
    assert run_solution(sandbox, body)[0][0].status == "crashed"


FAILURES = {
    "exit": ("os._exit(0)", "crashed"),
    "crash": ("os.abort()", "crashed"),
    "Python's memory": ("b'x' * 2**29", "memory"),
    "JavaScript's memory": ("js.kept = js.Uint8Array.new(2**29).fill(1); __import__('time').sleep(5)", "memory"),
    "JavaScript's time": ("js.RegExp.new('(a+)+b\\\\1').test('a' * 99)", "timeout"),
}


@pytest.mark.parametrize(("body", "status"), FAILURES.values(), ids=FAILURES)
def test_limits_are_enforced_and_next_solution_is_unaffected(sandbox, body, status):
    assert run_solution(sandbox, body, cpu_seconds=0.1 if status == "timeout" else 10)[0][0].status == status
    assert get_return_value(sandbox, "return len(b'x' * 100 * 2**20)")[0] == 100 * 2**20


@pytest.mark.parametrize(
    "body",
    [make_promise_expression("reject"), "for n in range(16): js.Symbol.for_(str(n) + 'x' * 10**7)"],
    ids=["a realm that Deno holds on to", "names that V8 keeps for ever"],
)
def test_process_with_leaked_state_is_not_reused(sandbox, body):
    _, first_process = get_return_value(sandbox, body)
    assert get_return_value(sandbox, "return 1")[1] is not first_process
