// Starts Pyodide in a realm: from the image's snapshot or, if there is none yet, from scratch in order to create one.
// It is not a security boundary. It evaluates to a function whose result is completed by the realm's microtasks.

(host, listing, loadPyodide, createModule) => {
  const PAGE_BYTES = 65536;
  const STACK_OVERFLOW_STATUS = 135; // Must match process.py.
  const INTERPRETER_TIME_FRAME = 0x49; // Must match frames.py.
  const STEPS_PER_POLL = 250; // Python's own interval, 50, would slow a tight loop by 40%.
  const MAX_QUICK_GAP_MS = 4;
  const REPORT_INTERVAL_MS = 25;
  const INTERPRETER = "pyodide.wasm";

  const fileSizes = new Map(JSON.parse(listing));
  const findPath = (pattern) => [...fileSizes.keys()].find((path) => pattern.test(path));
  const hasSnapshot = fileSizes.has("snapshot");
  const python = { log: "" };

  function readImageFile(name) {
    const bytes = new Uint8Array(fileSizes.get(name));
    host.copyFile(name, bytes);
    return bytes;
  }

  const readImageJson = (name) => JSON.parse(String.fromCharCode(...readImageFile(name)));

  // The host compiles each library once for all realms. Emscripten passes only bytes, so the size identifies it.
  function delegateCompilationToHost() {
    const libraries = new Map(
      [...fileSizes].filter(([name]) => name.endsWith(".so")).map(([name, size]) => [size, name]),
    );
    libraries.set(0, INTERPRETER);
    const modules = new WeakSet();
    function Module(bytes) {
      const module = libraries.has(bytes.length)
        ? host.getLibrary(libraries.get(bytes.length))
        : host.compileAdapter(bytes);
      modules.add(module);
      return module;
    }
    Object.defineProperty(Module, Symbol.hasInstance, { value: (value) => modules.has(value) });
    WebAssembly.Module = Object.assign(Module, WebAssembly.Module);
    WebAssembly.compile = async (bytes) => Module(bytes);
    WebAssembly.instantiate = async (code, imports) => {
      if (code instanceof Module) return new WebAssembly.Instance(code, imports);
      const module = Module(code);
      return { module, instance: new WebAssembly.Instance(module, imports) };
    };
  }

  // Few of the files are ever read, so each is copied from the host on first access.
  function installFiles({ FS, PATH }) {
    const directories = new Map();
    function getOrCreateDirectory(path) {
      if (!directories.has(path)) {
        FS.mkdirTree(path);
        directories.set(path, FS.lookupPath(path).node);
      }
      return directories.get(path);
    }
    FS.unlink(findPath(/^\/lib\/python\d+\.zip$/));
    for (const [path, size] of fileSizes) {
      if (!path.startsWith("/")) continue;
      const parent = getOrCreateDirectory(path.slice(0, path.lastIndexOf("/")));
      const file = parent.node_ops.mknod(parent, PATH.basename(path), 0o100666, 0);
      let bytes;
      file.usedBytes = size;
      Object.defineProperty(file, "contents", {
        get() {
          if (bytes === undefined) bytes = readImageFile(path);
          return bytes;
        },
        set: (newBytes) => (bytes = newBytes),
      });
    }
  }

  // The snapshot is Pyodide's header, and each page of memory that starting Python changed.
  function saveSnapshot(pyodide, initialMemory) {
    const memory = pyodide._module.HEAPU8;
    const fullSnapshot = pyodide.makeMemorySnapshot();
    host.saveFile("snapshot", fullSnapshot.subarray(0, fullSnapshot.length - memory.length));
    for (let offset = 0; offset < memory.length; offset += PAGE_BYTES) {
      const page = memory.subarray(offset, offset + PAGE_BYTES);
      const words = new Int32Array(memory.buffer, offset, PAGE_BYTES / 4);
      const isLastPage = offset + PAGE_BYTES === memory.length; // It records the size of the memory.
      const isModified = words.some((word, index) => word !== (initialMemory[offset / 4 + index] ?? 0));
      if (isLastPage || isModified) host.saveFile(`page ${offset}`, page);
    }
  }

  function restorePages(module) {
    const pages = [...fileSizes.keys()].filter((name) => name.startsWith("page "));
    const getAddress = (page) => Number(page.slice("page ".length));
    module.growMemory(getAddress(pages.at(-1)) + PAGE_BYTES);
    for (const page of pages) host.copyFile(page, module.HEAPU8.subarray(getAddress(page)));
  }

  function createChannelDevice({ FS }) {
    const device = FS.makedev(200, 0);
    const createView = (heap, start, size) => new Uint8Array(heap.buffer, start, size);
    FS.registerDevice(device, {
      read: (_, heap, start, size) => host.receive(createView(heap, start, size)),
      write: (_, heap, start, size) => host.send(createView(heap, start, size)),
    });
    FS.mkdev("/dev/channel", device);
  }

  // This turns an oversized allocation into a MemoryError. process.py enforces the real limit from outside.
  function limitMemory(memoryMb) {
    const grow = WebAssembly.Memory.prototype.grow;
    let remainingBytes = memoryMb * 2 ** 20;
    WebAssembly.Memory.prototype.grow = function (pages) {
      if (pages * PAGE_BYTES > remainingBytes) throw new RangeError("over the memory limit");
      const previousPageCount = grow.call(this, pages);
      remainingBytes -= pages * PAGE_BYTES;
      return previousPageCount;
    };
  }

  // Python reads its interrupt buffer whenever a counter of calls and loop iterations runs out. Long gaps between the
  // reads mean that it is in compiled code. The short ones are added up and reported.
  function reportInterpreterTime(pyodide) {
    const frame = Uint8Array.of(INTERPRETER_TIME_FRAME, 1, 0, 0, 0, REPORT_INTERVAL_MS);
    const counterIndex = pyodide._module.__Py_emscripten_signal_clock / 4;
    let [lastPollMs, lastGapMs, unreportedMs] = [0, Number.POSITIVE_INFINITY, 0];
    function poll() {
      pyodide._module.HEAP32[counterIndex] = STEPS_PER_POLL;
      const gapMs = host.now() - lastPollMs;
      if (gapMs < MAX_QUICK_GAP_MS) unreportedMs += gapMs;
      else if (lastGapMs < MAX_QUICK_GAP_MS) unreportedMs += lastGapMs; // One long gap may be a wait for a core.
      lastPollMs += gapMs;
      lastGapMs = gapMs;
      if (unreportedMs >= REPORT_INTERVAL_MS) {
        unreportedMs -= REPORT_INTERVAL_MS;
        host.send(frame);
      }
      return 0; // No signal.
    }
    pyodide.setInterruptBuffer(Object.defineProperty({}, 0, { get: poll, set() {} }));
  }

  // Runs `guest.serve` and returns an exit status. Throws if Python crashed.
  function runGuest(guest, memoryMb) {
    limitMemory(memoryMb);
    try {
      guest.serve();
    } catch (error) {
      if (error.name === "Exit") return error.status;
      if (error.name === "PythonError") return 1;
      if (error.message.includes("Maximum call stack size exceeded")) return STACK_OVERFLOW_STATUS;
      throw error;
    }
    return 1;
  }

  async function startPyodide() {
    const { packages, preloadedLibraries } = readImageJson("settings.json");
    let initialMemory;
    function onRuntimeInitialized() {
      installFiles(this);
      // A snapshot holds memory, not linked code. These libraries are linked first and in a fixed order, so they get
      // the same addresses when the snapshot is restored as when it was created.
      for (const path of preloadedLibraries) this.loadDynamicLibrary(path, { global: false, nodelete: true });
      if (hasSnapshot) restorePages(this);
      else initialMemory = this.HEAP32.slice();
    }
    const lockInfo = readImageJson("lock-info.json");
    const pyodide = await loadPyodide()({
      indexURL: "/",
      lockFileContents: { info: lockInfo, packages: {} }, // No package can be fetched.
      env: { LANG: "C.UTF-8", PYTHONHASHSEED: "0", PYTHONUTF8: "1", PYTHONDONTWRITEBYTECODE: "1" },
      stdin: () => null,
      _makeSnapshot: !hasSnapshot,
      _loadSnapshot: hasSnapshot && readImageFile("snapshot"),
      createPyodideModule: (settings) => createModule()({ ...settings, onRuntimeInitialized }),
    });
    if (!hasSnapshot) {
      pyodide.runPython(`from grader.sandbox.wasm import guest; guest.prepare_snapshot(${JSON.stringify(packages)})`);
      saveSnapshot(pyodide, initialMemory);
    }
    createChannelDevice(pyodide);
    if (hasSnapshot) reportInterpreterTime(pyodide);
    pyodide.setStdout({ write: (bytes) => bytes.length });
    pyodide.setStderr({ write: (bytes) => bytes.length });
    const guest = pyodide.pyimport("grader.sandbox.wasm.guest");
    Object.assign(python, { versions: guest.VERSIONS, serve: (memoryMb) => runGuest(guest, memoryMb) });
  }

  function log(...parts) {
    if (!python.serve) python.log += `${parts.join(" ")}\n`;
  }

  // With these, Pyodide detects the realm as a bare JavaScript shell. The two files that it reads are supplied above.
  Object.assign(globalThis, { read() {}, load() {}, readbuffer: () => new ArrayBuffer(0) });
  globalThis.console = { log, warn: log, error: log };
  delegateCompilationToHost();
  startPyodide().catch(log);
  return python;
};
