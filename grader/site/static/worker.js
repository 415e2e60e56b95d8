// The web worker: loads Pyodide, then passes each request from python-client.js to grader/site/browser/worker.py.

import { fetchZipEntries, writeEntries } from "./worker-files.js";
import { startPython } from "./worker-startup.js";

const MAX_HEAP_BYTES = 2 ** 29; // WebAssembly memory never shrinks, so the page restarts a worker that exceeds this.

function postError(error) {
  postMessage({ kind: "failed", message: String(error.message ?? error) });
}

// If Pyodide cannot fetch one of its files, an unhandled rejection is the only sign of it.
globalThis.onunhandledrejection = (event) => {
  event.preventDefault();
  postError(event.reason);
};

async function initializePython(image) {
  const { pyodide, newImage } = await startPython(image, postError);
  const versions = pyodide.runPython(
    "import sys, numpy; f'Python {sys.version.split()[0]} · NumPy {numpy.__version__}'",
  );
  const { handle_request: handleRequest } = pyodide.pyimport("grader.site.browser.worker");
  const postJson = (messageJson) => postMessage(JSON.parse(messageJson));
  const importedPackages = new Set();

  /** Fetches and imports the packages that a problem permits. The page's timer is not running yet. */
  async function importPackages(names) {
    for (const name of new Set(names.filter((name) => !importedPackages.has(name)))) {
      const entries = await fetchZipEntries(`packages/${name}.zip`);
      const packageImports = pyodide.pyimport("grader.sandbox.wasm.package_imports");
      writeEntries(pyodide, entries, packageImports.PACKAGES_DIRECTORY);
      packageImports.import_package(name);
      importedPackages.add(name);
    }
  }

  globalThis.onunhandledrejection = null;
  globalThis.onmessage = async ({ data }) => {
    try {
      const { card, shown_tests: visibleTests } = JSON.parse(data.answer_key);
      const runsTests = visibleTests && data.task !== "custom_input";
      await importPackages(runsTests ? [...card.packages, "pytest"] : card.packages);
      const response = JSON.parse(handleRequest(JSON.stringify(data), postJson));
      if (response.error) postError(response.error);
      else postMessage({ kind: "done", response, isOverHeapLimit: pyodide._module.HEAPU8.length > MAX_HEAP_BYTES });
    } catch (error) {
      postError(error);
    }
  };
  postMessage({ kind: "ready", versions, image: newImage }, newImage ? [newImage.snapshot.buffer] : []);
}

globalThis.onmessage = ({ data }) => initializePython(data.image).catch(postError);
