// The editor for the learner's custom input: autosave, copying a case into it, and synchronization between tabs.

import { byId } from "./dom.js";
import { createEditor } from "./editor.js";
import { saveProblemRecord } from "./solution-editor.js";
import { loadRecord } from "./storage.js";

/** Dispatches "change" whenever the input changes, in this tab or in another. */
export const inputEvents = new EventTarget();
export const inputEditor = createEditor(byId("custom-input-editor"), "Your input", handleEdit);
let currentProblem;
let lastCopy; // { learnerText, editorText }, as the last call of copyCaseToInput left them.

const loadSavedInput = () => loadRecord(currentProblem.id).script ?? currentProblem.exampleCall;

/** Loads the saved input of `problem`, which is undefined while the list is shown. */
export function openCustomInput(problem) {
  currentProblem = problem;
  lastCopy = undefined;
  if (problem) inputEditor.loadCode(loadSavedInput());
}

function handleEdit() {
  const script = inputEditor.getCode();
  saveProblemRecord({ script: script === currentProblem.exampleCall ? undefined : script });
  inputEvents.dispatchEvent(new Event("change"));
}

/** Returns the editor's content without an unedited example call or copied case. */
function getLearnerText() {
  const editorText = inputEditor.getCode();
  if (editorText === lastCopy?.editorText) return lastCopy.learnerText;
  if (editorText === currentProblem.exampleCall) return "";
  return editorText.trimEnd();
}

/**
 * Appends `caseCode` to the learner's own lines, unless they already end with it.
 * Returns `caseCode` after enough blank lines that its line numbers match the editor's.
 */
export function copyCaseToInput(caseCode) {
  const learnerText = getLearnerText();
  const endsWithCase = `\n\n${learnerText}`.endsWith(`\n\n${caseCode}`);
  const editorText = endsWithCase ? learnerText : [learnerText, caseCode].filter(Boolean).join("\n\n");
  lastCopy = { learnerText, editorText };
  inputEditor.replaceCode(editorText);
  inputEditor.goToLine(Number.POSITIVE_INFINITY);
  const blankLines = editorText.slice(0, editorText.length - caseCode.length).replace(/[^\n]/g, "");
  return blankLines + caseCode;
}

/** Loads the input that another tab saved, so that the next keystroke in this tab does not overwrite it. */
function syncFromStorage() {
  if (!currentProblem || !loadRecord(currentProblem.id).version) return;
  if (loadSavedInput() === inputEditor.getCode()) return;
  inputEditor.loadCode(loadSavedInput());
  inputEvents.dispatchEvent(new Event("change"));
}
addEventListener("storage", syncFromStorage);
addEventListener("pageshow", syncFromStorage);
