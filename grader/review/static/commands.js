// The commands that keys and buttons run.

import { byId, createElement } from "../../site/static/dom.js";
import { announceChange, course } from "./course.js";
import { queueGradeEdit, reverseLastStep, synchronize } from "./edits.js";
import { clearPoints, givePoints, resetPointsDraft } from "./grade-panel.js";
import { openGroupDialog } from "./groups.js";
import { describeSkippedGrades, showHistory } from "./history.js";
import { renderLearnerList } from "./learner-list.js";
import { selectLine } from "./line-comments.js";
import { commitDrafts, showAdjacentItem, showAdjacentLearner, showItem, showNextPending } from "./navigation.js";
import { ENTRY_KEYS, openEntryDialog, toggleEntry } from "./rubric.js";
import { changeSetting, settings } from "./settings.js";
import { showToast } from "./toast.js";

const COMMANDS = {
  showNextPending: { keys: ["Enter", "n"], help: "Next learner to review", run: showNextPending },
  showNext: { keys: ["j"], help: "Next learner", run: () => showAdjacentLearner(1) },
  showPrevious: { keys: ["k"], help: "Previous learner", run: () => showAdjacentLearner(-1) },
  focusPoints: { keys: ["p"], help: "Type points. Enter saves and moves on", run: () => byId("points").focus() },
  giveFullPoints: { keys: ["f"], help: "Full points", run: () => givePoints(course.item.maxPoints) },
  clearPoints: { keys: ["x"], help: "Clear the points", run: () => clearPoints() },
  toggleEntry: {
    keys: [...ENTRY_KEYS],
    keyLabels: ["1…9", "0"],
    help: "Give or remove a rubric entry",
    run: runEntryKey,
  },
  addEntry: { keys: ["a"], help: "Add a rubric entry", run: () => openEntryDialog() },
  focusComment: { keys: ["c"], help: "Comment. Ctrl+Enter moves on", run: () => byId("comment").focus() },
  selectLine: { keys: ["l"], help: "Comment on a line", run: selectLine },
  gradeGroup: { keys: ["g"], help: "Grade everyone with this mistake", run: () => openGroupDialog() },
  confirmGrade: { keys: ["o"], help: "Keep points after a resubmission", run: confirmGrade },
  undo: { keys: ["u"], help: "Undo", run: () => reverseStep("undoSteps", "redoSteps", "Undid") },
  redo: { keys: ["r"], help: "Redo", run: () => reverseStep("redoSteps", "undoSteps", "Redid") },
  showPreviousItem: { keys: ["["], help: "Previous item", run: () => showAdjacentItem(-1) },
  showNextItem: { keys: ["]"], help: "Next item", run: () => showAdjacentItem(1) },
  focusSearch: { keys: ["/"], help: "Search", run: () => byId("search").select() },
  toggleNames: { keys: ["h"], help: "Hide or show names", run: toggleNames },
  showHelp: { keys: ["?"], help: "This list", run: () => byId("help-dialog").showModal() },
  leaveField: { keys: ["Escape"], keyLabels: ["Esc"], help: "Leave a field", run: leaveField },
  showHistory: { keys: [], run: () => showHistory() },
  showFileStatus: { keys: [], run: () => byId("files-dialog").showModal() },
};
const REPEATABLE_KEYS = ["j", "k"];

function runEntryKey(key) {
  toggleEntry(ENTRY_KEYS.indexOf(key));
}

function confirmGrade() {
  if (course.rows.get(course.learner).status === "outdated") queueGradeEdit({ confirm: true }, "keeping the points");
}

function leaveField() {
  if (document.activeElement === byId("points")) resetPointsDraft();
  byId("main").focus();
  announceChange();
}

function toggleNames() {
  if (!commitDrafts()) return;
  changeSetting("hideNames", !settings.hideNames);
  byId("search").value = "";
  renderLearnerList();
  announceChange();
}

async function reverseStep(source, destination, verb) {
  commitDrafts();
  const result = await reverseLastStep(source, destination);
  if (!result) {
    showToast("There is nothing to reverse in this tab. History has everyone’s edits.");
    return;
  }
  const { label, item, learner } = result.reverse;
  await (learner ? showItem(item, learner) : synchronize());
  showToast(`${verb} ${label}.${describeSkippedGrades(result.skippedCount)}`);
}

async function runCommand(command, key) {
  if (!course.rows.has(course.learner) || byId("workspace").inert) return;
  try {
    await command.run(key);
  } catch (error) {
    showToast(error.message);
  }
}

/** Returns the command for `event`, unless the key belongs to the focused control or to the browser. */
function findCommand(event) {
  const { key, target } = event;
  if (event.isComposing || document.querySelector("dialog[open]")) return null;
  if (key === "Escape") return COMMANDS.leaveField;
  const hasModifier = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
  if (key === "Enter" && (hasModifier || target.id === "points")) return COMMANDS.showNextPending;
  if (hasModifier || !settings.useShortcuts || target.matches("input, textarea, select")) return null;
  if (key === "Enter" && target.matches("button, summary, a")) return null;
  return Object.values(COMMANDS).find(({ keys }) => keys.includes(key.length === 1 ? key.toLowerCase() : key));
}

export function bindCommands() {
  document.addEventListener("keydown", (event) => {
    const command = findCommand(event);
    if (!command) return;
    event.preventDefault();
    if (event.repeat && !REPEATABLE_KEYS.includes(event.key)) return;
    if (event.target.id === "comment" || event.target.closest("#learners")) byId("main").focus();
    runCommand(command, event.key);
  });
  // After a click with the mouse, Enter should move on and not press that button again.
  document.addEventListener(
    "click",
    ({ target, detail }) => {
      if (detail && target.closest("button:not(dialog *, .line-button, .line-comment)")) byId("main").focus();
    },
    { capture: true },
  );
  document.addEventListener("click", ({ target }) => {
    target.closest("[data-close]")?.closest("dialog").close();
    const name = target.closest("[data-command]")?.dataset.command;
    if (name) runCommand(COMMANDS[name]);
  });
  for (const { keys, keyLabels = keys, help } of Object.values(COMMANDS)) {
    const labels = keyLabels.map((label) => createElement("kbd", label.length === 1 ? label.toUpperCase() : label));
    if (help) byId("shortcuts").append(createElement("dt", labels), createElement("dd", help));
  }
}
