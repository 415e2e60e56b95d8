// Starts Python in the web worker. A page's first worker starts it from scratch and, before any solution has run,
// creates an image: { wasmModule, files, snapshot, heapBytes }. Later workers restore that in far less time.

import createPyodideModule from "./lib/pyodide/pyodide.asm.js";
import { loadPyodide } from "./lib/pyodide/pyodide.js";
import { fetchAppFile, fetchBytes, fetchZipEntries, requireOkResponse, writeEntries } from "./worker-files.js";

async function fetchImageFiles() {
  const [preloadedLibraries, tzdata, ...archives] = await Promise.all([
    fetchAppFile("lib/pyodide/preloaded-libraries.json").then((response) => response.json()),
    fetchBytes("lib/pyodide/tzdata.zip"),
    fetchZipEntries("lib/pyodide/numpy.zip"),
    fetchZipEntries("grader.zip"),
  ]);
  // Pyodide cannot create a snapshot if it has found a distribution at start-up.
  const entries = archives.flat().filter(({ name }) => !name.includes(".dist-info/"));
  return { preloadedLibraries, tzdata, entries };
}

/** Resolves to { pyodide, wasmModule, files }. `onError` receives the errors that Pyodide would ignore. */
async function loadInterpreter(image, onError) {
  const filesPromise = image?.files ?? fetchImageFiles();
  let wasmModule = image?.wasmModule;
  let files;

  // The built-in instantiateStreaming rejects a file that is not served as application/wasm, and Pyodide then hangs.
  async function instantiateInterpreter(responsePromise, imports) {
    const response = await requireOkResponse(responsePromise);
    if (wasmModule) response.body.cancel();
    else wasmModule = await WebAssembly.compile(await response.arrayBuffer());
    const instance = await WebAssembly.instantiate(wasmModule, imports);
    files = await filesPromise;
    return { module: wasmModule, instance };
  }
  WebAssembly.instantiateStreaming = (...parameters) => instantiateInterpreter(...parameters).catch(onError);

  function onRuntimeInitialized() {
    const { sitePackages } = this.API;
    writeEntries(this, files.entries, sitePackages);
    // A snapshot holds memory, not linked code. Linking these libraries first gives them the same addresses each time.
    for (const path of files.preloadedLibraries) {
      this.loadDynamicLibrary(`${sitePackages}/${path}`, { global: false, nodelete: true });
    }
    if (image) this.growMemory(image.heapBytes);
  }

  const pyodide = await loadPyodide({
    indexURL: new URL("lib/pyodide/", import.meta.url).href,
    env: { PYTHONHASHSEED: "0" },
    stdin: () => null,
    _makeSnapshot: !image,
    _loadSnapshot: image?.snapshot,
    createPyodideModule: (settings) => createPyodideModule({ ...settings, onRuntimeInitialized }),
  });
  return { pyodide, wasmModule, files };
}

/** Starts Python with grader imported, from `image` if it is defined. Resolves to { pyodide, newImage }. */
export async function startPython(image, onError) {
  const { pyodide, wasmModule, files } = await loadInterpreter(image, onError);
  const environment = pyodide.pyimport("grader.sandbox.wasm.environment");
  pyodide.FS.writeFile(environment.TZDATA_PATH, new Uint8Array(files.tzdata));
  environment.make_directories_read_only();
  if (image) {
    pyodide.runPython("import random; random.seed()"); // Otherwise every restored worker would draw the same numbers.
    return { pyodide };
  }
  environment.configure_interpreter();
  pyodide.runPython("import numpy, grader.site.browser.worker");
  const snapshot = pyodide.makeMemorySnapshot();
  return { pyodide, newImage: { wasmModule, files, snapshot, heapBytes: pyodide._module.HEAPU8.length } };
}
