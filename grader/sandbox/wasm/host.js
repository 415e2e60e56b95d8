// Runs in Deno with no permissions, and creates a new realm for each solution in turn.
// A realm is a separate JavaScript global object that has the language's built-ins and none of Deno's APIs.
//
// This script never returns to the event loop, so nothing that a solution schedules ever runs.

const vm = process.getBuiltinModule("node:vm");
const { stdin, stdout, exit } = Deno;

// The report kinds and the exit status must match process.py.
const [READY, REPLY, WAITING, FINISHED] = [0, 1, 2, 3];
const CRASH_STATUS = 134;
const MAX_REPLY_BYTES = 2 ** 16;

const MAX_ADAPTER_BYTES = 1024;
const ATOMIC_OPCODE = 0xfe;

const decodeUtf8 = (bytes) => new TextDecoder().decode(bytes);
const encodeUtf8 = (text) => new TextEncoder().encode(text);
const encodeUint32 = (number) => new Uint8Array(Uint32Array.of(number).buffer);

function readBytes(size) {
  const bytes = new Uint8Array(size);
  let offset = 0;
  while (offset < size) {
    const readCount = stdin.readSync(bytes.subarray(offset));
    if (readCount === null) exit(1); // End of file: grader has exited.
    offset += readCount;
  }
  return bytes;
}

const readUint32 = () => new Uint32Array(readBytes(4).buffer)[0];
const readMessage = () => readBytes(readUint32());

function writeBytes(bytes) {
  let offset = 0;
  while (offset < bytes.length) offset += stdout.writeSync(bytes.subarray(offset));
}

function sendReport(kind, body = []) {
  const packet = new Uint8Array(5 + body.length);
  packet[0] = kind;
  packet.set(encodeUint32(body.length), 1);
  packet.set(body, 5);
  writeBytes(packet);
}

// image.py describes the archive format.
function readArchive() {
  return JSON.parse(decodeUtf8(readMessage())).map(([name, size]) => [name, readBytes(size)]);
}

function writeArchive(archive) {
  const listing = encodeUtf8(JSON.stringify(archive.map(([name, bytes]) => [name, bytes.length])));
  for (const bytes of [encodeUint32(listing.length), listing, ...archive.map(([, bytes]) => bytes)]) writeBytes(bytes);
}

const files = new Map([...readArchive(), ...readArchive()]);
const fileListing = JSON.stringify([...files].map(([name, bytes]) => [name, bytes.length]));
const scripts = ["realm.js", "python.js", "pyodide.js", "emscripten.js"].map(
  (filename) => new vm.Script(decodeUtf8(files.get(filename)), { filename }),
);
const drainMicrotasks = new vm.Script(""); // Running any script in a realm also runs its pending microtasks.
const compiledLibraries = new Map();
let lastRealm;

// A solution controls every value that comes from its realm. Handling one must not run the realm's code (a getter, a
// proxy trap or a conversion), which would receive host objects. The next two functions guarantee that.
function toHostBytes(view) {
  const getField = (name) => Reflect.get(Uint8Array.prototype, name, view);
  return new Uint8Array(getField("buffer"), getField("byteOffset"), getField("byteLength"));
}

function requireString(value) {
  if (typeof value !== "string") throw new TypeError("not a string");
  return value;
}

// A compiled module is the only host object that a realm receives. It has no prototype, and it is frozen.
function compileModule(bytes) {
  return Object.freeze(Object.setPrototypeOf(new WebAssembly.Module(bytes), null));
}

// The functions that every realm can call.
const SERVICES = {
  now: () => performance.now(),
  decode: (view, encoding) => new TextDecoder(requireString(encoding)).decode(toHostBytes(view)),
  encode: (text, view) => new TextEncoder().encodeInto(requireString(text), toHostBytes(view)).written,
  randomize: (view) => void crypto.getRandomValues(toHostBytes(view)),
  copyFile: (name, view) => toHostBytes(view).set(files.get(name)),
  getLibrary(name) {
    if (!compiledLibraries.has(name)) compiledLibraries.set(name, compileModule(files.get(name)));
    return compiledLibraries.get(name);
  },
  // Emscripten compiles tiny modules for calls between languages. A larger one could keep the compiler's threads busy
  // during the next solution, and an atomic instruction could block without being detected as sleep.
  compileAdapter(view) {
    const bytes = toHostBytes(view);
    if (bytes.length > MAX_ADAPTER_BYTES || bytes.includes(ATOMIC_OPCODE)) throw new Error("not an adapter");
    return compileModule(bytes);
  },
};

// Carries one solution's messages and replies. An empty message means end of file.
class Channel {
  isAtEof = false;
  isBroken = false;
  #unread = new Uint8Array();

  services = {
    receive: (view) => this.#guardTransfer(() => this.#receive(toHostBytes(view))),
    send: (view) => this.#guardTransfer(() => this.#send(toHostBytes(view))),
  };

  // A solution can overflow the stack in the middle of `transfer`. Its next bytes would then be parsed as a report.
  #guardTransfer(transfer) {
    if (this.isBroken) exit(CRASH_STATUS);
    this.isBroken = true;
    const size = transfer();
    this.isBroken = false;
    return size;
  }

  #receive(destination) {
    if (!this.#unread.length && !this.isAtEof) {
      sendReport(WAITING);
      this.#unread = readMessage();
      this.isAtEof = !this.#unread.length;
    }
    const chunk = this.#unread.subarray(0, destination.length);
    destination.set(chunk);
    this.#unread = this.#unread.subarray(chunk.length);
    return chunk.length;
  }

  #send(bytes) {
    for (let offset = 0; offset < bytes.length; offset += MAX_REPLY_BYTES) {
      sendReport(REPLY, bytes.subarray(offset, offset + MAX_REPLY_BYTES));
    }
    return bytes.length;
  }
}

// Creates a realm and returns the result of python.js. No untrusted code has run in the realm yet.
function startPython(extraServices) {
  const realm = vm.createContext(vm.constants.DONT_CONTEXTIFY, {
    codeGeneration: { strings: false, wasm: false },
    microtaskMode: "afterEvaluate", // The realm gets its own microtask queue, which is discarded with it.
  });
  lastRealm = new WeakRef(realm);
  const [setUpRealm, startPyodide, ...pyodide] = scripts.map((script) => script.runInContext(realm));
  const python = startPyodide(setUpRealm({ ...SERVICES, ...extraServices }), fileListing, ...pyodide);
  drainMicrotasks.runInContext(realm);
  if (!python.serve) throw new Error(`Python did not start: ${python.log}`);
  return python;
}

function serveOneSolution() {
  const channel = new Channel();
  const { serve, versions } = startPython(channel.services);
  sendReport(READY, encodeUtf8(versions));
  const memoryMb = readUint32();
  let status;
  try {
    status = serve(memoryMb);
  } catch {} // The solution controls the thrown value, so it is not inspected.
  if (typeof status !== "number" || channel.isBroken) exit(CRASH_STATUS);
  if (!channel.isAtEof) exit(status);
  sendReport(FINISHED);
}

function createSnapshot() {
  const snapshotFiles = [];
  startPython({ saveFile: (name, view) => void snapshotFiles.push([name, toHostBytes(view).slice()]) });
  writeArchive(snapshotFiles);
}

if (!files.has("snapshot")) {
  createSnapshot();
  exit(0);
}
for (;;) {
  serveOneSolution();
  // The process serves another solution only if the last realm has been garbage-collected.
  globalThis.gc();
  if (lastRealm.deref()) exit(0);
}
