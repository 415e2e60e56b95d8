// Renders the blocks of grader/reports/blocks.py as DOM nodes, with the same markup as the class report's blocks.html.

import { createElement, createSvgElement } from "./dom.js";
import { highlightPython } from "./editor.js";
import { renderFormula } from "./math.js";

export const renderBlocks = (blocks) => blocks.map((block) => BLOCK_RENDERERS[block.kind](block));

/** `role` is the section's class name. */
export const renderSection = (role, title, ...children) =>
  createElement(`section.block.${role}`, title && createElement("h3", title), createElement("div.detail", children));

/** Renders the "output" and "value" messages of one call, in order. Returns undefined if there are none. */
export function renderTranscript(messages) {
  return messages.length ? createElement("pre.printed", messages.map(renderTranscriptEntry)) : undefined;
}

function renderTranscriptEntry({ kind, label, text }) {
  if (kind === "output") return text;
  return createElement("span.value", label && createElement("small", label), createElement("samp", text));
}

const renderStatusIcon = () => createElement("span.sign");
const renderNestedBlocks = (blocks) => createElement("div.detail", renderBlocks(blocks));

const SPAN_RENDERERS = { text: (text) => text, code: (text) => createElement("code", text), math: renderFormula };

// The keys are the values of `get_block_kind`.
const BLOCK_RENDERERS = {
  text({ spans, role }) {
    const nodes = spans.map(([kind, text]) => SPAN_RENDERERS[kind](text));
    return createElement(`p.${role}`, nodes);
  },
  step: ({ text, is_correct }) =>
    createElement(is_correct ? "p.step.passed" : "p.step.wrong", renderStatusIcon(), createElement("code", text)),
  output: ({ text }) =>
    createElement("figure.prints", createElement("figcaption", "Printed"), createElement("pre.printed", text)),
  frame: ({ text, line }) => renderLineLink(line, "stack-frame", text),
  listing: ({ lines }) => createElement("div.listing", lines.map(renderListingLine)),
  section: ({ title, blocks, role }) => renderSection(role, title, renderBlocks(blocks)),
  collapsible: ({ title, blocks }) =>
    createElement("details.collapsible", createElement("summary", title), renderNestedBlocks(blocks)),
  casecount: renderCaseCountBlock,
  code: renderCodeBlock,
  values: renderValuesBlock,
  diff: renderDiffBlock,
  chart: renderChartBlock,
  case: renderCaseBlock,
};

function renderCaseCountBlock({ label, passed }) {
  const heading = createElement("div.heading", renderStatusIcon(), createElement("span.name", label));
  return createElement(passed ? "div.case.passed" : "div.case.wrong", heading);
}

function renderCodeBlock({ text, comment, is_runnable }) {
  const code = createElement("pre.call", highlightPython(comment ? `# ${comment}\n${text}` : text));
  if (!is_runnable) return code;
  const button = createElement("button.quiet", "Try this input");
  button.dataset.script = text;
  return createElement("div.input", code, button);
}

function renderValuesBlock({ label, expected, actual }) {
  const renderRow = (title, className, value) =>
    value ? [createElement("dt", title), createElement(`dd.${className}`, value)] : [];
  return createElement("dl.values", renderRow(label, "expected", expected), renderRow("got", "got", actual));
}

function renderDiffBlock({ diff: { rows, before, after } }) {
  const headings = ["entry", "expected", "got"].map((heading) => createElement("th", heading));
  return createElement(
    "table.diff",
    createElement("thead", createElement("tr", headings)),
    createElement(
      "tbody",
      renderOmittedRows(before, "before"),
      rows.map(renderDiffRow),
      renderOmittedRows(after, "more"),
    ),
  );
}

function renderDiffRow({ index, expected, got, wrong }) {
  const cells = [createElement("td", index), createElement("td.expected", expected), createElement("td.got", got)];
  return createElement(wrong ? "tr.wrong" : "tr", cells);
}

/** Returns a row such as "3 more", or undefined if `rowCount` is 0. */
function renderOmittedRows(rowCount, label) {
  if (!rowCount) return undefined;
  const cell = createElement("td", `${rowCount} ${label}`);
  cell.colSpan = 3;
  return createElement("tr.gap", cell);
}

function renderChartBlock({ box, description, paths, labels }) {
  const svg = createSvgElement(
    "svg",
    { viewBox: box, role: "img", "aria-label": description },
    Object.entries(paths).map(([className, pathData]) => createSvgElement("path", { class: className, d: pathData })),
    labels.map(([text, x, y, anchor]) => createSvgElement("text", { x, y, "text-anchor": anchor }, text)),
  );
  const seriesNames = ["expected", "got", "differs"].filter((name) => paths[name]);
  const legend = seriesNames.map((name) => createElement(`span.${name}`, name));
  return createElement("figure.plot", svg, createElement("figcaption", legend));
}

/** The nested `blocks` are rendered only when the case is first expanded. */
function renderCaseBlock({ name, status, status_label, summary, blocks, is_open }) {
  const heading = [
    renderStatusIcon(),
    createElement("span.name", name),
    createElement("span.case-summary", summary),
    createElement("span.outcome", status_label),
  ];
  if (!blocks.length) return createElement(`div.case.${status}`, createElement("div.heading", heading));
  const details = createElement(`details.case.${status}`, createElement("summary.heading", heading));
  const renderBodyOnce = () => {
    if (details.children.length === 1) details.append(renderNestedBlocks(blocks));
  };
  details.ontoggle = renderBodyOnce;
  details.open = is_open;
  if (is_open) renderBodyOnce();
  return details;
}

function renderListingLine({ label, text, start, end, highlight, line, hanging_indent }) {
  const sliceText = (from, to) => [...text].slice(from, to).join(""); // Python's offsets count code points.
  const content =
    end > start ? [sliceText(0, start), createElement("mark", sliceText(start, end)), sliceText(end)] : text;
  const code = createElement("code", content);
  code.style.setProperty("--hang", `${hanging_indent}ch`);
  return renderLineLink(line, highlight || "plain", createElement("span", label), code);
}

/** Returns a button that moves the editor's cursor to `lineNumber`, or a plain `div` if `lineNumber` is null. */
function renderLineLink(lineNumber, className, ...children) {
  if (!lineNumber) return createElement(`div.${className}`, children);
  const button = createElement(`button.${className}`, children);
  button.dataset.line = lineNumber;
  button.title = "Go to this line";
  return button;
}
