// Displays the items' progress, whether everything is saved, and the edits that were rejected.

import { byId, createElement } from "../../site/static/dom.js";
import { course } from "./course.js";
import { discardEdit, edits, retryEdit } from "./edits.js";
import { formatCount, formatName, formatPoints } from "./format.js";
import { settings } from "./settings.js";
import { createButton } from "./toast.js";

const MAX_LISTED_CONFLICTS = 3;
const renderedKeys = new WeakMap();

/** Replaces the children of `element` only if `data` has changed, so that it keeps its focus and is not read again. */
export function renderIfChanged(element, data, createChildren) {
  const key = JSON.stringify(data);
  if (renderedKeys.get(element) === key) return;
  renderedKeys.set(element, key);
  element.replaceChildren(...createChildren());
}

export const setText = (element, text) => renderIfChanged(element, text, () => [text]);

export function renderItemTabs(showItem) {
  setText(byId("title"), course.title || "Review");
  const tabs = byId("items");
  const titles = course.items.map(({ id, title }) => [id, title]);
  renderIfChanged(tabs, titles, () =>
    titles.map(([id, title]) =>
      createButton("", [createElement("b", title), createElement("small"), createElement("i")], () => showItem(id)),
    ),
  );
  course.items.forEach(({ id, isManual }, index) => {
    const tab = tabs.children[index];
    const { pendingCount, reviewedCount } = course.progress[id];
    const total = pendingCount + reviewedCount;
    const counts = `${reviewedCount.toLocaleString("en")} of ${total.toLocaleString("en")}`;
    const progress = total ? `${counts} ${isManual ? "graded" : "reviewed"}` : "nothing to review";
    setText(tab.querySelector("small"), pendingCount ? progress : `✓ ${progress}`);
    if (id === course.item.id && tab.ariaCurrent !== "true") tab.scrollIntoView({ block: "nearest" });
    tab.ariaCurrent = String(id === course.item.id);
    tab.classList.toggle("complete", !pendingCount);
    tab.style.setProperty("--progress", `${total ? (100 * reviewedCount) / total : 100}%`);
  });
}

export function renderSaveStatus(hasDraft) {
  const { pending, rejected, connectionError } = edits;
  const unsavedCount = rejected.length + (connectionError ? pending.length : 0);
  let [text, color] = ["✓ Saved", "green"];
  if (unsavedCount) [text, color] = [`${formatCount(unsavedCount, "edit")} not saved`, "red"];
  else if (connectionError) [text, color] = ["Not connected", "red"];
  else if (pending.length || hasDraft) [text, color] = ["Not saved yet…", "yellow"];
  setText(byId("save-status"), text);
  byId("save-status").className = color;
  byId("connection").hidden = !connectionError;
  const advice = pending.length ? " Keep this tab open: it will then save its edits." : "";
  setText(byId("connection"), connectionError.replaceAll("`", "") + advice);
  byId("undo").disabled = !edits.undoSteps.length;
  const container = byId("rejected-edits");
  renderIfChanged(container, [rejected, settings.hideNames], () => rejected.map(createRejectionNotice));
  if (course.outputs) renderFileStatus(course.outputs);
}

function renderFileStatus({ isCurrent, warnings, error }) {
  let text = isCurrent ? "Files up to date" : "Updating files…";
  if (warnings.length) text += ` · ${formatCount(warnings.length, "note")}`;
  setText(byId("file-status"), error ? "Files cannot be written" : text);
  byId("file-status").className = error ? "red" : "dim";
  const messages = error ? [error] : warnings;
  renderIfChanged(byId("file-messages"), messages, () => messages.map((text) => createElement("p.notice", text)));
}

function describeConflict(row) {
  const points = row.points === null ? "no points" : formatCount(Number(formatPoints(row.points)), "point");
  const comment = row.comment ? ` and the comment “${row.comment}”` : "";
  return `${formatName(row)} now has ${points}${comment}${row.author ? `, from ${row.author}` : ""}.`;
}

function createRejectionNotice(edit) {
  const { request, changedRows = [], isResubmitted, isConflict } = edit;
  const rows = changedRows.slice(0, MAX_LISTED_CONFLICTS);
  let reason = rows.map(describeConflict).join(" ") || edit.message;
  if (isResubmitted) reason = `The submission of ${rows.map(formatName).join(", ")} has changed. Read it again.`;
  const comment = request.comment || edit.lineComment?.text;
  const canRetry = !isConflict || (rows.length > 0 && !isResubmitted);
  return createElement(
    "div.notice.error",
    createElement(
      "p",
      createElement("b", `Not saved in ${request.item}: ${edit.label}`),
      comment && ` (“${comment}”)`,
      `. ${reason}`,
    ),
    canRetry && createButton(".control", isConflict ? "Save mine instead" : "Try again", () => retryEdit(edit)),
    createButton(".control", "Discard mine", () => discardEdit(edit)),
  );
}
