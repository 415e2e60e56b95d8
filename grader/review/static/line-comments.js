// Comments on a line of code, or on a paragraph.

import { byId, createElement } from "../../site/static/dom.js";
import { course } from "./course.js";
import { getDisplayedRow, queueGradeEdit, replaceLineComment } from "./edits.js";
import { awaitsConfirmation } from "./grade-panel.js";
import { createButton, showToast } from "./toast.js";

const container = byId("submission");
let renderedKey = null;
let openEditor = null; // The text area, and the line that it belongs to.

const listLineButtons = () => [...container.querySelectorAll(".line-button")];

function getLocation(element) {
  return { part: Number(element.closest("[data-part]").dataset.part), line: Number(element.dataset.line) };
}

const findLine = ({ part = 0, line }) => container.querySelector(`[data-part="${part}"] [data-line="${line}"]`);

/** Adds a button to each line of a newly displayed submission. */
export function prepareLines() {
  for (const listing of container.querySelectorAll("[data-lines]")) {
    const rows = listing.querySelector(".listing").children;
    listing.dataset.lines.split(" ").forEach((line, index) => {
      if (Number(line)) rows[index].dataset.line = line;
    });
  }
  for (const element of container.querySelectorAll("[data-part] [data-line]")) {
    const button = createButton(".line-button", "", () => editComment(element));
    Object.assign(button, { tabIndex: -1, ariaLabel: `Comment on line ${element.dataset.line}` });
    element.append(button);
  }
  renderedKey = null;
  renderLineComments();
}

export function renderLineComments() {
  const { lineComments } = getDisplayedRow();
  const key = JSON.stringify(lineComments);
  if (key === renderedKey || openEditor) return;
  renderedKey = key;
  for (const element of container.querySelectorAll(".line-comment")) element.remove();
  for (const comment of lineComments) {
    const element = findLine(comment);
    if (element)
      insertAfterLine(
        element,
        createButton(".line-comment", comment.text, () => editComment(element)),
      );
  }
}

function insertAfterLine(element, comment) {
  if (element.matches("li")) element.append(comment);
  else element.after(comment);
}

function editComment(element) {
  commitLineComment();
  if (awaitsConfirmation(getDisplayedRow())) {
    showToast("Keep, change or clear the earlier points before you comment.");
    return;
  }
  const location = getLocation(element);
  const existing = getDisplayedRow().lineComments.find((comment) => findLine(comment) === element);
  const input = createElement("textarea.line-comment");
  Object.assign(input, {
    value: existing?.text ?? "",
    maxLength: 10_000,
    ariaLabel: `Comment on line ${location.line}`,
    placeholder: "Enter saves, and Shift+Enter starts a new line. An empty comment is removed.",
  });
  (element.matches("li") ? element.lastElementChild : element.nextElementSibling)?.closest(".line-comment")?.remove();
  insertAfterLine(element, input);
  openEditor = { input, location, originalText: input.value };
  input.addEventListener("blur", commitLineComment);
  input.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    event.stopPropagation();
    byId("main").focus();
  });
  input.focus();
}

export const hasLineDraft = () => Boolean(openEditor && openEditor.input.value.trim() !== openEditor.originalText);

export function commitLineComment() {
  if (!openEditor) return;
  const { input, location, originalText } = openEditor;
  const isChanged = hasLineDraft();
  openEditor = null;
  renderedKey = null;
  if (isChanged) {
    const lineComment = { ...location, text: input.value.trim() };
    const { lineComments } = getDisplayedRow();
    const current = lineComments.find(({ part = 0, line }) => part === location.part && line === location.line);
    queueGradeEdit(
      { lineComments: replaceLineComment(lineComments, lineComment) },
      `the comment on line ${location.line}`,
      {
        lineComment,
        isStale: (current?.text ?? "") !== originalText,
      },
    );
  }
  if (course.rows.has(course.learner)) renderLineComments();
}

/** Focuses the first suspect line, or else the definition or the first line. The arrow keys then move, and Enter comments. */
export function selectLine() {
  const line = container.querySelector("[data-definition-line]")?.dataset.definitionLine;
  const element = container.querySelector(".marked[data-line]") ?? findLine({ line });
  const button = element?.querySelector(".line-button") ?? listLineButtons()[0];
  button?.focus();
  showToast(button ? "Choose a line with ↑ and ↓, and press Enter." : "This submission has no lines to comment on.");
}

container.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1 }[event.key];
  if (!step || !event.target.matches(".line-button")) return;
  event.preventDefault();
  event.stopPropagation();
  const buttons = listLineButtons();
  buttons[buttons.indexOf(event.target) + step]?.focus();
});
