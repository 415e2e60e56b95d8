// The rubric of the current item, and the dialog that adds or changes an entry.

import { byId, createElement } from "../../site/static/dom.js";
import { course } from "./course.js";
import { getDisplayedRow, getTarget, queueEdit, queueGradeEdit } from "./edits.js";
import { formatCount, formatPoints, formatSignedPoints, parsePoints } from "./format.js";
import { renderIfChanged, setText } from "./status.js";
import { createButton, showToast } from "./toast.js";

export const ENTRY_KEYS = "1234567890";
const dialog = byId("entry-dialog");
let editedEntry = null; // Null while an entry is being added.

const countHolders = (entry) => course.progress[course.item.id].holderCounts[entry.id] ?? 0;

export function renderRubric() {
  const { rubric, isManual, rubricStart } = course.item;
  const list = byId("rubric");
  renderIfChanged(list, [course.item.id, rubric], () => rubric.map(createEntryItem));
  const { entries, status } = getDisplayedRow();
  rubric.forEach((entry, index) => {
    const item = list.children[index];
    item.firstChild.ariaPressed = String(entries.includes(entry.id) && status !== "outdated");
    setText(item.querySelector("small"), `${countHolders(entry).toLocaleString("en")}×`);
  });
  byId("rubric-start").hidden = !(isManual && rubric.length);
  if (byId("rubric-start").value !== rubricStart) byId("rubric-start").value = rubricStart;
}

function createEntryItem(entry, index) {
  const label = [
    index < ENTRY_KEYS.length ? createElement("kbd", ENTRY_KEYS[index]) : createElement("span"),
    createElement("span", entry.text),
    createElement("b", formatSignedPoints(entry.points)),
  ];
  const editButton = createButton(".edit", [createElement("small.dim"), "Edit"], () => openEntryDialog(entry));
  return createElement(
    "li",
    createButton(".entry", label, () => toggleEntry(index)),
    editButton,
  );
}

export function toggleEntry(index) {
  const entry = course.item.rubric[index];
  if (!entry) return;
  const { entries, status } = getDisplayedRow();
  if (entries.includes(entry.id) && status !== "outdated") {
    queueGradeEdit({ removeEntries: [entry.id] }, `removing “${entry.text}”`);
  } else {
    queueGradeEdit({ addEntries: [entry.id] }, `giving “${entry.text}”`);
  }
}

function describeStart() {
  const { rubric, isManual, rubricStart, maxPoints } = course.item;
  if (isManual && !rubric.length && rubricStart === "full") return "";
  const start = { zero: "0", full: `the full ${formatPoints(maxPoints)}`, automatic: "the automatic points" };
  return `Entries are added to ${start[rubricStart]}.`;
}

export function openEntryDialog(entry = null) {
  editedEntry = entry;
  byId("entry-title").textContent = entry ? "Change this rubric entry" : "Add a rubric entry";
  byId("entry-text").value = entry?.text ?? "";
  byId("entry-points").value = entry ? formatPoints(entry.points) : "";
  byId("entry-points").setCustomValidity("");
  byId("entry-apply-label").hidden = Boolean(entry);
  byId("entry-delete").hidden = !entry;
  const effect = entry ? ` A change applies to the ${formatCount(countHolders(entry), "learner")} with it.` : "";
  byId("entry-effect").textContent = describeStart() + effect;
  dialog.showModal();
}

byId("entry-points").addEventListener("input", ({ target }) => {
  const { maxPoints } = course.item;
  const isValid = parsePoints(target.value, -maxPoints, maxPoints) !== null;
  target.setCustomValidity(isValid ? "" : `Enter a number from −${maxPoints} to ${maxPoints}.`);
});

byId("entry-form").addEventListener("submit", (event) => {
  event.preventDefault();
  const text = byId("entry-text").value.trim().replace(/\s+/g, " ");
  const points = parsePoints(byId("entry-points").value, -Infinity, Infinity);
  const label = `the entry “${text}”, ${formatSignedPoints(points)}`;
  if (editedEntry) {
    queueEdit({ kind: "updateEntry", entryId: editedEntry.id, revision: editedEntry.revision, text, points }, label);
  } else {
    const targetForEntry = byId("entry-apply").checked ? getTarget(course.rows.get(course.learner)) : null;
    queueEdit({ kind: "createEntry", text, points }, label, { targetForEntry, mergeKey: crypto.randomUUID() });
  }
  dialog.close();
});

byId("entry-delete").addEventListener("click", () => {
  const { id: entryId, revision, text } = editedEntry;
  showToast(`Deleting “${text}” from ${formatCount(countHolders(editedEntry), "learner")}. U undoes that.`);
  queueEdit({ kind: "deleteEntry", entryId, revision }, `deleting “${text}”`);
  dialog.close();
});

byId("rubric-start").addEventListener("change", ({ target }) => {
  queueEdit({ kind: "setRubricStart", start: target.value }, "the start of the rubric");
});
