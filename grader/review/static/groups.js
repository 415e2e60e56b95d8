// Grades the learners who have the same wrong behaviour, or the same answer, in one action.

import { byId, createElement } from "../../site/static/dom.js";
import { course, listGroupsBySize } from "./course.js";
import { getDisplayedRow, getTarget, queueEdit } from "./edits.js";
import { formatCount, formatName, formatPoints, formatSignedPoints, parsePoints } from "./format.js";
import { settings } from "./settings.js";
import { renderIfChanged, setText } from "./status.js";
import { showSubmission } from "./submission.js";
import { createButton, showToast } from "./toast.js";

const dialog = byId("group-dialog");
const pointsInput = byId("group-points");
let members = []; // Each has a checkbox, and the row as it was when the dialog opened.
let previewIndex = 0;

export function renderGroups() {
  const groups = listGroupsBySize();
  const list = byId("groups");
  byId("groups-section").hidden = !groups.length;
  renderIfChanged(list, [course.item.id, groups.map(({ key }) => key)], () =>
    groups.map(({ key, title }) => {
      const label = [createElement("span", title), createElement("kbd", "G"), createElement("span.dim")];
      return createElement(
        "li",
        createButton("", label, () => openGroupDialog(key)),
      );
    }),
  );
  groups.forEach(({ key, learners }, index) => {
    const button = list.children[index].firstChild;
    const pendingCount = learners.filter((learner) => course.rows.get(learner).needsReview).length;
    const size = learners.length.toLocaleString("en");
    setText(button.lastChild, pendingCount ? `${pendingCount.toLocaleString("en")} of ${size} left` : `✓ ${size}`);
    button.ariaCurrent = String(key === course.rows.get(course.learner).group);
  });
}

export function openGroupDialog(key = course.rows.get(course.learner).group) {
  const group = course.groups.get(key);
  if (!group) {
    showToast(course.item.isManual ? "No one else gave this answer." : "No one else is known to fail in this way.");
    return;
  }
  const rows = group.learners.map((learner) => getDisplayedRow(learner));
  if (settings.hideNames) rows.sort((a, b) => a.alias - b.alias);
  members = rows.map((row) => ({ row, checkbox: Object.assign(createElement("input"), { type: "checkbox" }) }));
  byId("group-members").replaceChildren(...members.map(createMemberItem));
  byId("group-title").textContent = `${group.title} · ${formatCount(rows.length, "learner")}`;
  byId("group-description").textContent = group.description;
  byId("group-points-label").textContent = `Points for each, of ${formatPoints(course.item.maxPoints)}`;
  const options = course.item.rubric.map(
    ({ id, text, points }) => new Option(`${formatSignedPoints(points)} ${text}`, id),
  );
  byId("group-entry").replaceChildren(new Option("None", ""), ...options);
  byId("group-entry").parentElement.hidden = !options.length;
  pointsInput.value = byId("group-comment").value = "";
  renderEffect();
  dialog.showModal();
  previewMember(
    Math.max(
      rows.findIndex((row) => row.learner === course.learner),
      0,
    ),
  );
  pointsInput.focus();
}

function createMemberItem({ row, checkbox }, index) {
  const isGraded = row.status === "graded" || row.revision > 0;
  checkbox.checked = !isGraded || row.status === "outdated"; // Someone's own judgement is replaced only on request.
  checkbox.ariaLabel = `Include ${formatName(row)}`;
  const summary = `${isGraded ? "reviewed: " : ""}${formatPoints(row.points) || "–"}`;
  const label = [createElement("span", formatName(row)), createElement("span.dim", summary)];
  const button = createButton("", label, () => previewMember(index));
  button.tabIndex = -1;
  checkbox.tabIndex = -1;
  return createElement("li", checkbox, button);
}

function previewMember(index) {
  if (!members[index]) return;
  const previous = members[previewIndex]?.checkbox;
  if (previous) previous.tabIndex = -1;
  previous?.parentElement.removeAttribute("aria-current");
  previewIndex = index;
  const { checkbox, row } = members[index];
  checkbox.tabIndex = 0;
  checkbox.parentElement.ariaCurrent = "true";
  checkbox.scrollIntoView({ block: "nearest" });
  if (document.activeElement === previous) checkbox.focus();
  showSubmission(byId("group-preview"), row.learner);
}

const listSelectedRows = () => members.filter(({ checkbox }) => checkbox.checked).map(({ row }) => row);

function readFields() {
  const fields = {};
  if (pointsInput.value.trim()) fields.points = parsePoints(pointsInput.value, 0, course.item.maxPoints);
  if (byId("group-entry").value) fields.addEntries = [byId("group-entry").value];
  if (byId("group-comment").value.trim()) fields.comment = byId("group-comment").value.trim();
  return fields;
}

function renderEffect() {
  const rows = listSelectedRows();
  const fields = readFields();
  pointsInput.setCustomValidity(fields.points === null ? `Enter a number from 0 to ${course.item.maxPoints}.` : "");
  const loweredCount = rows.filter((row) => row.points > (fields.points ?? Infinity)).length;
  const replacedCount = fields.comment ? rows.filter((row) => row.comment).length : 0;
  const warnings = [
    loweredCount && `This lowers ${formatCount(loweredCount, "grade")}.`,
    replacedCount && `This replaces ${formatCount(replacedCount, "comment")}.`,
  ];
  setText(byId("group-effect"), warnings.filter(Boolean).join(" "));
  byId("group-apply").textContent = `Apply to ${formatCount(rows.length, "learner")}`;
  byId("group-apply").disabled = !(rows.length && Object.keys(fields).length);
  byId("group-all").checked = rows.length === members.length;
}

byId("group-form").addEventListener("input", ({ target }) => {
  if (target.id === "group-all") for (const { checkbox } of members) checkbox.checked = target.checked;
  renderEffect();
});

byId("group-form").addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step || !event.target.matches("input, button")) return;
  event.preventDefault();
  previewMember(previewIndex + step);
});

byId("group-form").addEventListener("submit", (event) => {
  event.preventDefault();
  const targets = listSelectedRows().map(getTarget);
  const count = formatCount(targets.length, "learner");
  queueEdit({ kind: "grade", targets, ...readFields() }, `the grade of ${count}`);
  dialog.close();
  const undoButton = createButton(".control", ["Undo ", createElement("kbd", "U")], () => {});
  undoButton.dataset.command = "undo";
  showToast(`Applied to ${count}.`, undoButton);
});
