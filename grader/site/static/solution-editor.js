// The editor for the learner's solution: autosave, Reset, History, Undo, Download and synchronization between tabs.

import { byId, createElement } from "./dom.js";
import { createEditor } from "./editor.js";
import { loadRecord, updateRecord } from "./storage.js";
import { clearUndoEntry, getUndoEntry, saveUndoEntry, saveVersion, showVersionsDialog } from "./versions.js";

const NO_BACKUP_PROMPT = "This browser will not keep a copy of your code. Replace it all the same?";

/** Dispatches "change" whenever the code changes, in this tab or in another. */
export const solutionEvents = new EventTarget();
export const solutionEditor = createEditor(byId("editor"), "Your code", handleEdit);
let currentProblem;
let wasEditedInThisTab = false;

const loadSavedCode = () => loadRecord(currentProblem.id).code ?? currentProblem.starter;

/** Loads the saved code of `problem`, which is undefined while the list is shown. */
export function openSolution(problem) {
  currentProblem = problem;
  byId("versions").close();
  if (!problem) return;
  byId("filename").textContent = `${problem.id}.py`;
  showSaveStatus("");
  reloadEditor();
}

/** Merges `changes` into the current problem's record, and shows whether they were saved. */
export function saveProblemRecord(changes) {
  if (updateRecord(currentProblem.id, changes)) showSaveStatus("Saved");
  else showSaveStatus("Not saved in this browser. Download your code to keep it.", { isWarning: true });
}

function showSaveStatus(message, { isWarning = false } = {}) {
  const status = byId("save-status");
  if (status.textContent !== message) status.textContent = message;
  status.classList.toggle("warning", isWarning);
}

function reloadEditor() {
  solutionEditor.loadCode(loadSavedCode());
  wasEditedInThisTab = false;
  notifyCodeChanged();
}

/** `deletedCode` is the code before the edit if the learner deleted most of it, and otherwise undefined. */
function handleEdit(deletedCode) {
  if (deletedCode) saveVersion(currentProblem, deletedCode, "deletion");
  const code = solutionEditor.getCode();
  saveProblemRecord({ code: code === currentProblem.starter ? undefined : code });
  wasEditedInThisTab = true;
  notifyCodeChanged();
}

function notifyCodeChanged() {
  updateUndoBar();
  solutionEvents.dispatchEvent(new Event("change"));
}

function updateUndoBar() {
  const undoEntry = getUndoEntry(currentProblem, solutionEditor.getCode());
  byId("undo-bar").hidden = !undoEntry;
  byId("undo-message").textContent = undoEntry?.message ?? "";
}

/** Saves the code in the history under `reason`, replaces it, and shows `message` in the undo bar. */
function replaceCodeWithUndo(replacement, reason, message) {
  const code = solutionEditor.getCode();
  if (code === replacement) return;
  const isBackedUp = saveVersion(currentProblem, code, reason);
  if (!isBackedUp && !confirm(NO_BACKUP_PROMPT)) return;
  saveUndoEntry(currentProblem, { message, code, replacement });
  solutionEditor.replaceCode(replacement);
}

byId("reset").onclick = () => replaceCodeWithUndo(currentProblem.starter, "reset", "Back to the starter.");

byId("history").onclick = () => {
  const restoreVersion = (code) => replaceCodeWithUndo(code, "restore", "An earlier version is restored.");
  showVersionsDialog(currentProblem, solutionEditor.getCode(), restoreVersion);
};

byId("undo").onclick = () => {
  const undoEntry = getUndoEntry(currentProblem, solutionEditor.getCode());
  clearUndoEntry(currentProblem);
  if (undoEntry) solutionEditor.replaceCode(undoEntry.code);
  updateUndoBar();
};

byId("download").onclick = () => {
  const href = URL.createObjectURL(new Blob([solutionEditor.getCode()], { type: "text/x-python" }));
  Object.assign(createElement("a"), { href, download: `${currentProblem.id}.py` }).click();
  URL.revokeObjectURL(href);
};

/**
 * Loads the code that another tab saved, so that the next keystroke in this tab does not overwrite it.
 * If the record was deleted, the editor holds the only copy, and is left unchanged.
 */
function syncFromStorage() {
  if (!currentProblem) return;
  const hasRecord = Boolean(loadRecord(currentProblem.id).version);
  if (hasRecord && loadSavedCode().replace(/\r\n?/g, "\n") !== solutionEditor.getCode()) {
    if (wasEditedInThisTab) saveVersion(currentProblem, solutionEditor.getCode(), "tab");
    showSaveStatus("Changed in another tab");
    reloadEditor();
  }
  updateUndoBar();
}
addEventListener("storage", syncFromStorage);
addEventListener("pageshow", syncFromStorage); // A page in the back/forward cache receives no storage events.
