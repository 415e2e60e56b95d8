// Connects the two editors, the Run and Stop buttons, the Python workers and the result panels.

import { renderBlocks, renderSection } from "./blocks.js";
import { copyCaseToInput, inputEditor, inputEvents, openCustomInput } from "./custom-input.js";
import { byId, createElement } from "./dom.js";
import { mapLineNumber } from "./line-mapping.js";
import { findNextProblem, renderProgress } from "./progress.js";
import { PythonClient } from "./python-client.js";
import { renderCustomInputResult, renderGradingReport, renderPlaceholder } from "./report.js";
import { openSolution, saveProblemRecord, solutionEditor, solutionEvents } from "./solution-editor.js";
import { showTabPanel } from "./tabs.js";
import { saveVersion } from "./versions.js";

const MODIFIER_KEY = /Mac|iPhone|iPad/.test(navigator.platform) ? "⌘" : "Ctrl";
const reportPanel = byId("report");
const customOutput = byId("custom-output");
const mainClient = new PythonClient((state, label) => {
  byId("python").className = state;
  byId("python").textContent = label;
});
let searchClient; // A second worker, started on first use, so that a repair search never delays a run.
let currentProblem;
let isRunning = false;
// { gradedCode, customRunCode, customRunKey }: what the displayed results were computed from.
// Each navigation creates a new object.
let displayedInputs = {};

/** Stops any running job, and opens `problem` unless it is undefined. */
export function openWorkspace(problem) {
  mainClient.stopJob();
  searchClient?.cancelJob();
  currentProblem = problem;
  displayedInputs = {};
  openSolution(problem);
  openCustomInput(problem);
  if (!problem) return;
  reportPanel.replaceChildren(renderPlaceholder(`${MODIFIER_KEY} + Enter`));
  customOutput.replaceChildren();
  showTabPanel(reportPanel);
}

/** Returns a string that changes whenever the solution or the custom input does. */
const getCustomRunKey = () => JSON.stringify([solutionEditor.getCode(), inputEditor.getCode()]);

/** Marks each result panel as stale if its result was computed from other code than the editors now hold. */
function updateStaleMarkers() {
  const { gradedCode, customRunKey } = displayedInputs;
  const isReportStale = gradedCode !== undefined && gradedCode !== solutionEditor.getCode();
  reportPanel.classList.toggle("stale", isReportStale);
  if (isReportStale) announceToScreenReader([]);
  customOutput.classList.toggle("stale", customRunKey !== undefined && customRunKey !== getCustomRunKey());
}

function setRunning(value) {
  isRunning = value;
  byId("run").ariaDisabled = String(value);
  byId("run-custom-input").ariaDisabled = String(value);
  byId("stop").ariaDisabled = String(!value);
}

/**
 * Runs `request` in the main worker, and marks `busyPanel`, if given, as busy meanwhile.
 * Resolves to the job's result, or to undefined if the learner has navigated away.
 */
async function runMainJob(request, busyPanel) {
  const inputsAtStart = displayedInputs;
  setRunning(true);
  if (busyPanel) busyPanel.ariaBusy = "true";
  const jobResult = await mainClient.runJob(currentProblem.id, request);
  setRunning(false);
  if (busyPanel) busyPanel.ariaBusy = "false";
  return displayedInputs === inputsAtStart ? jobResult : undefined;
}

async function gradeSolution() {
  if (isRunning || !currentProblem) return;
  const code = solutionEditor.getCode();
  const startTime = performance.now();
  searchClient?.cancelJob();
  solutionEditor.highlightSuspectLines([]);
  announceToScreenReader([]);
  showTabPanel(reportPanel);
  reportPanel.scrollTop = 0;
  const jobResult = await runMainJob({ task: "grade", code }, reportPanel);
  if (!jobResult) return;
  const response = jobResult.response ?? {};
  saveVersion(currentProblem, code, response.passed ? "passed" : "run");
  if (response.passed) {
    saveProblemRecord({ solved: true });
    renderProgress();
  }
  const report = renderGradingReport(jobResult, findNextProblem());
  reportPanel.replaceChildren(report);
  displayedInputs.gradedCode = code;
  announceToScreenReader(report.querySelectorAll(".verdict :is(h2, p), .finding, p.error"));
  updateStaleMarkers();
  report.querySelector(".verdict").scrollIntoView({ block: "nearest" });
  performance.measure("run", { start: startTime });
  if (response.result_json) searchForFix(report, code, response.result_json);
  if (response.has_demo_code) runDemoCode(report, code);
}

/** Replaces the text of the live region with that of `elements`. */
function announceToScreenReader(elements) {
  byId("live-region").textContent = [...elements].map((element) => element.textContent).join(". ");
}

/** Inserts `section` into `report`, after the feedback messages and before the other sections. Returns `section`. */
const insertSection = (report, section) => report.insertBefore(section, report.querySelector(":scope > .block"));

/** Runs the repair search on `code`, whose failing result is `resultJson`, and adds any fix to `report`. */
async function searchForFix(report, code, resultJson) {
  const pendingSection = insertSection(report, renderSection("searching", "Looking for the line to change…"));
  searchClient ??= new PythonClient(() => {});
  const request = { task: "search", code, result_json: resultJson };
  const { response, message } = await searchClient.runJob(currentProblem.id, request);
  if (message) console.warn(`The repair search failed: ${message}`); // The verdict does not depend on the search.
  const fixNodes = renderBlocks(response?.blocks ?? []);
  pendingSection.replaceWith(...fixNodes);
  if (fixNodes.length && report.isConnected && code === solutionEditor.getCode()) {
    solutionEditor.highlightSuspectLines(response.suspect_lines);
    announceToScreenReader(fixNodes[0].querySelectorAll("p"));
  }
}

/** Runs `code` as `__main__`, and adds its output to `report`. */
async function runDemoCode(report, code) {
  const section = renderSection("demo-output", "Your file, run as a program", createElement("p.note", "Running…"));
  insertSection(report, section);
  const jobResult = await runMainJob({ task: "custom_input", code, script: "" });
  if (jobResult) section.lastChild.replaceWith(createElement("div.detail", renderCustomInputResult(jobResult)));
}

async function runCustomInput(script = inputEditor.getCode().trimEnd()) {
  if (isRunning || !currentProblem) return;
  const customRunKey = getCustomRunKey();
  const code = solutionEditor.getCode();
  const jobResult = await runMainJob({ task: "custom_input", code, script }, customOutput);
  if (!jobResult) return;
  customOutput.replaceChildren(createElement("div.blocks", renderCustomInputResult(jobResult)));
  Object.assign(displayedInputs, { customRunCode: code, customRunKey });
  announceToScreenReader([customOutput]);
  updateStaleMarkers();
  customOutput.scrollIntoView({ block: "nearest" });
}

/** Handles the buttons that blocks.js renders: links to a line of `reportedCode`, and "Try this input". */
function handleResultClick({ target }, reportedCode) {
  const { line, script } = target.closest("[data-line], [data-script]")?.dataset ?? {};
  if (line) solutionEditor.goToLine(mapLineNumber(reportedCode, solutionEditor.getCode(), Number(line)));
  if (script) {
    showTabPanel(byId("custom-input"));
    runCustomInput(copyCaseToInput(script.trimEnd()));
  }
}

function handleRunShortcut(event) {
  if (!currentProblem || event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  event.stopPropagation();
  if (byId("custom-input").contains(event.target)) runCustomInput();
  else gradeSolution();
}

solutionEvents.addEventListener("change", updateStaleMarkers);
inputEvents.addEventListener("change", updateStaleMarkers);
byId("run").onclick = gradeSolution;
byId("run").querySelector("kbd").textContent = `${MODIFIER_KEY} Enter`;
byId("run-custom-input").onclick = () => runCustomInput();
byId("stop").onclick = () => mainClient.stopJob();
byId("skip").onclick = solutionEditor.focus;
reportPanel.onclick = (event) => handleResultClick(event, displayedInputs.gradedCode);
customOutput.onclick = (event) => handleResultClick(event, displayedInputs.customRunCode);
addEventListener("keydown", handleRunShortcut, { capture: true }); // CodeMirror binds these keys too.
