// Fetches files for the web worker, and writes them to Pyodide's file system.

import { readZipEntries } from "./zip.js";

export async function requireOkResponse(responsePromise) {
  const response = await responsePromise;
  if (!response.ok) throw new Error(`${response.url} gave status ${response.status}.`);
  return response;
}

/** Resolves to the response for `path`, which is relative to this script. */
export const fetchAppFile = (path) => requireOkResponse(fetch(new URL(path, import.meta.url)));

export const fetchBytes = async (path) => (await fetchAppFile(path)).arrayBuffer();

export const fetchZipEntries = async (path) => readZipEntries(await fetchBytes(path));

/** Writes the zip `entries` under `directory` in Pyodide's file system. */
export function writeEntries({ FS, PATH }, entries, directory) {
  for (const { name, bytes } of entries) {
    FS.mkdirTree(PATH.dirname(`${directory}/${name}`));
    FS.writeFile(`${directory}/${name}`, bytes, { canOwn: true });
  }
}
