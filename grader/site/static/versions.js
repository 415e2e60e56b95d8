// The version history of a problem's code, and the undo entry for Reset and Restore.
//
// Both are in the record "<problem id>/earlier", whose field names are a stored format:
//   versions  [{ code, why, at }], newest first. `why` is a key of REASON_LABELS, and `at` is from Date.now().
//   undo      { words, code, replacement }: the undo bar's message, and the code before and after the replacement.

import { byId, createElement } from "./dom.js";
import { highlightPython } from "./editor.js";
import { loadRecord, updateRecord } from "./storage.js";

const REASON_LABELS = {
  reset: "Before Reset",
  restore: "Before another version was restored",
  deletion: "Before a large deletion",
  tab: "Before another tab changed it",
  passed: "Passed",
  run: "Run",
};
// Counted by reason, so that many runs cannot evict the version from before a Reset.
const NEWEST_VERSIONS_PER_REASON = 5;
const LARGEST_VERSIONS_PER_REASON = 3;
const MAX_TOTAL_CHARACTERS = 60_000; // localStorage holds a few megabytes, and the current code must always fit.

const getRecordName = (problem) => `${problem.id}/earlier`;
const loadVersions = (problem) => loadRecord(getRecordName(problem)).versions ?? [];

/** Adds `code` to the history. Returns false if that failed. The starter and blank code are not recorded. */
export function saveVersion(problem, code, reason) {
  if (code === problem.starter || !code.trim()) return true;
  const otherVersions = loadVersions(problem).filter((version) => version.code !== code || version.why !== reason);
  const versions = pruneVersions([{ code, why: reason, at: Date.now() }, ...otherVersions], problem.starter);
  return updateRecord(getRecordName(problem), { versions });
}

/**
 * Returns those of `versions` that fit the limits: for each reason, the newest ones, and those that add most to
 * `starter`, so that small edits cannot evict a solution. The first of both kinds is retained whatever its size.
 */
function pruneVersions(versions, starter) {
  const required = [];
  const optional = [];
  for (const reason of new Set(versions.map((version) => version.why))) {
    const newest = versions.filter((version) => version.why === reason);
    const addedLengths = new Map(newest.map((version) => [version, getAddedLength(version.code, starter)]));
    const largest = newest.toSorted((first, second) => addedLengths.get(second) - addedLengths.get(first));
    required.push(newest[0], largest[0]);
    optional.push(...newest.slice(0, NEWEST_VERSIONS_PER_REASON), ...largest.slice(0, LARGEST_VERSIONS_PER_REASON));
  }
  let totalCharacters = 0;
  return versions.filter((version) => {
    if (!optional.includes(version)) return false;
    totalCharacters += version.code.length;
    return totalCharacters <= MAX_TOTAL_CHARACTERS || required.includes(version);
  });
}

/** Returns the total length of the tokens in `code` that remain when those of `starter` are removed, once each. */
function getAddedLength(code, starter) {
  const splitTokens = (text) => text.match(/\w+|\S/g) ?? [];
  const tokens = splitTokens(code);
  for (const token of splitTokens(starter)) {
    const index = tokens.indexOf(token);
    if (index >= 0) tokens.splice(index, 1);
  }
  return tokens.join("").length;
}

export function saveUndoEntry(problem, { message, code, replacement }) {
  updateRecord(getRecordName(problem), { undo: { words: message, code, replacement } });
}

export function clearUndoEntry(problem) {
  updateRecord(getRecordName(problem), { undo: undefined });
}

/** Returns `{ message, code }` if `currentCode` is still the undo entry's replacement, and otherwise undefined. */
export function getUndoEntry(problem, currentCode) {
  const { undo } = loadRecord(getRecordName(problem));
  return undo?.replacement === currentCode ? { message: undo.words, code: undo.code } : undefined;
}

/** Opens the history dialog. `onRestore` is called with the code of the version that the learner chooses. */
export function showVersionsDialog(problem, currentCode, onRestore) {
  const dialog = byId("versions");
  const renderVersion = ({ code, why: reason, at: timestamp }) => {
    const button = createElement("button", code === currentCode ? "In the editor" : "Restore");
    button.disabled = code === currentCode;
    button.onclick = () => {
      dialog.close();
      onRestore(code);
    };
    const time = new Date(timestamp).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
    const header = createElement(
      "header",
      createElement("b", REASON_LABELS[reason]),
      createElement("small", time),
      button,
    );
    return createElement("li", header, createElement("pre", highlightPython(code)));
  };
  dialog.querySelector("ol").replaceChildren(...loadVersions(problem).map(renderVersion));
  dialog.showModal();
}

byId("close-versions").onclick = () => byId("versions").close();
