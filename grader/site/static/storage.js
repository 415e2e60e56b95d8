// Reads and writes the records in localStorage. Their keys and field names are a stored format.
//
// A record's key is "grader:<site path>:<name>", and every record has a `version`. The names are:
//   "<problem id>"          { code, hints, solved, script }
//   "<problem id>/earlier"  { versions, undo }, described in versions.js
//   "/settings"             { theme }

const FORMAT_VERSION = 1;
const KEY_PREFIX = `grader:${new URL("..", import.meta.url).pathname}:`;
const unsavedRecords = new Map(); // Records that could not be written. They last until the page closes.

function readStoredRecord(name) {
  try {
    return JSON.parse(localStorage.getItem(KEY_PREFIX + name)) ?? {};
  } catch {
    return {};
  }
}

/** Returns the record `name`, or `{}` if it is missing, corrupt or of another format version. */
export function loadRecord(name) {
  if (unsavedRecords.has(name)) return unsavedRecords.get(name);
  const record = readStoredRecord(name);
  return record.version === FORMAT_VERSION ? record : {};
}

/** Merges `changes` into the record `name`, and returns whether it was saved. Never overwrites a later format. */
export function updateRecord(name, changes) {
  const record = { ...loadRecord(name), ...changes, version: FORMAT_VERSION };
  unsavedRecords.set(name, record);
  if (readStoredRecord(name).version > FORMAT_VERSION) return false;
  try {
    localStorage.setItem(KEY_PREFIX + name, JSON.stringify(record));
  } catch {
    return false;
  }
  unsavedRecords.delete(name);
  return true;
}
