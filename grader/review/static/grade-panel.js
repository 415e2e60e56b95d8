// The points and the comment of the displayed learner. A field that is being typed in is never overwritten.

import { byId } from "../../site/static/dom.js";
import { announceChange, course } from "./course.js";
import { getDisplayedRow, queueGradeEdit } from "./edits.js";
import { formatCount, formatPoints, formatTime, parsePoints } from "./format.js";
import { setText } from "./status.js";

const AUTOSAVE_DELAY_MS = 600;
const pointsInput = byId("points");
const commentInput = byId("comment");
// What each field showed before the user typed in it.
let basePointsText = "";
let baseComment = "";
let autosaveTimer;

const hasPointsDraft = () => pointsInput.value.trim() !== basePointsText;
const hasCommentDraft = () => commentInput.value.trim() !== baseComment;
export const hasPanelDraft = () => hasPointsDraft() || hasCommentDraft();

/** Returns whether `row` has outdated points. It takes no comment until they are kept, changed or cleared. */
export const awaitsConfirmation = (row) => row.status === "outdated" && row.needsReview;

const getPointsText = (row) => (awaitsConfirmation(row) ? "" : formatPoints(row.points));

export function renderGradePanel() {
  const row = getDisplayedRow();
  if (!hasPointsDraft() && getPointsText(row) !== basePointsText) {
    basePointsText = getPointsText(row);
    pointsInput.value = basePointsText;
    if (document.activeElement === pointsInput) pointsInput.select();
  }
  if (!hasCommentDraft() && row.comment !== baseComment) {
    baseComment = row.comment;
    commentInput.value = baseComment;
  }
  commentInput.readOnly = awaitsConfirmation(row);
  setText(byId("max-points"), `of ${formatPoints(course.item.maxPoints)}`);
  const origins = [
    row.automaticPoints !== null && `Automatic: ${formatPoints(row.automaticPoints)}`,
    row.author && `By ${row.author}, ${formatTime(row.time)}`,
    row.status === "graded" && !row.author && "From the assignment’s overrides",
    row.status === "ungraded" && "Not graded yet",
  ];
  setText(byId("grade-origin"), origins.filter(Boolean).join(" · "));
  byId("outdated").hidden = row.status !== "outdated";
  setText(
    byId("outdated-note"),
    `${row.outdatedNote} They do not count until you keep them. Keep, change or clear them before you comment.`,
  );
}

/** Empties the fields, for another learner. */
export function resetGradePanel() {
  basePointsText = baseComment = pointsInput.value = commentInput.value = "";
  showPointsError("");
}

function showPointsError(message) {
  setText(byId("points-error"), message);
  pointsInput.ariaInvalid = String(Boolean(message));
}

export function givePoints(points, options) {
  resetPointsDraft();
  queueGradeEdit({ points }, formatCount(points, "point"), options);
}

export function clearPoints(options) {
  resetPointsDraft();
  queueGradeEdit({ clearPoints: true }, "clearing the points", options);
}

export function resetPointsDraft() {
  pointsInput.value = basePointsText;
  showPointsError("");
}

/** Saves the typed points. Returns false, and says why, if they are invalid. */
export function commitPoints() {
  if (!hasPointsDraft()) {
    showPointsError("");
    return true;
  }
  const options = { isStale: getPointsText(getDisplayedRow()) !== basePointsText && getDisplayedRow().revision > 0 };
  const points = parsePoints(pointsInput.value, 0, course.item.maxPoints);
  if (points !== null) {
    givePoints(points, options);
  } else if (!pointsInput.value.trim()) {
    clearPoints(options);
  } else {
    showPointsError(`Not saved. Enter a number from 0 to ${formatPoints(course.item.maxPoints)}.`);
    return false;
  }
  return true;
}

export function commitComment() {
  clearTimeout(autosaveTimer);
  if (!hasCommentDraft()) return;
  const isStale = getDisplayedRow().comment !== baseComment;
  baseComment = commentInput.value.trim();
  const mergeKey = `comment ${course.item.id} ${course.learner}`;
  queueGradeEdit({ comment: baseComment }, "the comment", { mergeKey, isStale });
}

pointsInput.addEventListener("focus", () => pointsInput.select());
pointsInput.addEventListener("input", () => announceChange());
pointsInput.addEventListener("blur", commitPoints);
commentInput.addEventListener("blur", commitComment);
commentInput.addEventListener("input", () => {
  clearTimeout(autosaveTimer);
  autosaveTimer = setTimeout(commitComment, AUTOSAVE_DELAY_MS);
  announceChange();
});
