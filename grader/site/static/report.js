// Renders the result of a job from python-client.js: a verdict header, followed by the blocks that Python built.

import { renderBlocks, renderSection, renderTranscript } from "./blocks.js";
import { createElement } from "./dom.js";

const INTERRUPTION_TITLES = { timeout: "Out of time", stopped: "Stopped", crashed: "Python crashed" };
const SLOW_NUMPY_NOTE =
  "If your code works on large NumPy arrays, this is no verdict: a browser is far slower at that.";

/** The report panel's content before the first run. `shortcut` names the keys that run the code. */
export function renderPlaceholder(shortcut) {
  const shortcutHint = createElement("span.shortcut", ", or ", createElement("kbd", shortcut), ",");
  return createElement(
    "div.placeholder",
    createElement("p", "Press Run", shortcutHint, " to check your code."),
    createElement("small", "This is for practice: nothing is handed in, and marks come from your instructor."),
  );
}

/** Renders a "grade" job. report.css shows the stale notice instead of the verdict once the code has changed. */
export function renderGradingReport(jobResult, nextProblem) {
  const staleNotice = renderVerdict(
    "halted",
    "The code has changed",
    "It has not been run yet. What follows is about the old code.",
  );
  staleNotice.classList.replace("verdict", "stale-notice");
  if (jobResult.kind !== "done") return createElement("div.blocks", staleNotice, renderInterruptedJob(jobResult));
  const { response } = jobResult;
  const verdict = response.passed ? renderPassingVerdict(response, nextProblem) : renderFailingVerdict(response);
  return createElement("div.blocks", staleNotice, verdict, renderBlocks(response.blocks));
}

/** Renders a "custom_input" job, as an array of nodes. */
export function renderCustomInputResult(jobResult) {
  if (jobResult.kind !== "done") return renderInterruptedJob(jobResult);
  const transcript = renderTranscript(jobResult.transcript);
  const errorNodes = renderBlocks(jobResult.response.blocks);
  // The error comes first, because the output before it can have thousands of lines.
  if (errorNodes.length)
    return transcript ? [...errorNodes, renderSection("aside", "Printed", transcript)] : errorNodes;
  return [transcript ?? createElement("p.note", "It ran, but printed nothing and gave no value other than None.")];
}

/** Renders a job that has no response, because it failed, timed out, crashed or was stopped. */
function renderInterruptedJob({ kind, call, transcript, message }) {
  if (kind === "failed") {
    return [
      renderVerdict("halted", "Your code could not be checked", "This is no verdict on it. Try Run again."),
      renderSection("aside", "What went wrong", createElement("pre.printed", message)),
    ];
  }
  const state = kind === "stopped" ? "halted" : "failed";
  const subtitle = call ? `Your code was ended ${call.description}.` : "";
  const nodes = [renderVerdict(state, INTERRUPTION_TITLES[kind], subtitle)];
  if (kind === "timeout") nodes.push(...renderBlocks(call.timeout_blocks));
  if (call?.loopBlocks) nodes.push(...renderBlocks(call.loopBlocks));
  if (kind === "timeout") nodes.push(createElement("p.note", SLOW_NUMPY_NOTE));
  if (kind === "crashed") nodes.push(createElement("p", message));
  if (call?.input_blocks.length) nodes.push(renderSection("aside", "Its input", renderBlocks(call.input_blocks)));
  if (transcript.length) nodes.push(renderSection("aside", "Printed", renderTranscript(transcript)));
  return nodes;
}

/** `state` selects the icon: "solved", "failed" or "halted". */
function renderVerdict(state, title, subtitle, ...extraNodes) {
  const text = createElement("div", createElement("h2", title), subtitle && createElement("p", subtitle));
  return createElement("header.verdict", createElement(`span.state.${state}`), text, extraNodes);
}

function renderPassingVerdict({ statuses }, nextProblem) {
  const linkText = nextProblem ? `Go on to ${nextProblem.title}` : "All problems";
  const link = createElement("a.button.primary", createElement("span", linkText));
  link.href = nextProblem?.url ?? "#/";
  const subtitle = `${statuses.length} of ${statuses.length}. Your instructor’s grading may use more.`;
  return renderVerdict("solved", "The cases here pass", subtitle, link);
}

function renderFailingVerdict({ loaded, statuses }) {
  if (!loaded) return renderVerdict("failed", "No case could run");
  const passedCount = statuses.filter((status) => status === "passed").length;
  let subtitle = `${passedCount} of ${statuses.length} cases pass`;
  if (passedCount === statuses.length) subtitle += ", but a requirement is not met";
  const statusBars = statuses.map((status) => createElement(`i.${status}`));
  return renderVerdict("failed", "Not yet", subtitle, createElement("span.case-statuses", statusBars));
}
