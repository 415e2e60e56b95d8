// Moves between learners and items. Whatever was typed is saved first.

import { byId } from "../../site/static/dom.js";
import { announceChange, course } from "./course.js";
import { getDisplayedRow, synchronize } from "./edits.js";
import { commitComment, commitPoints, resetGradePanel } from "./grade-panel.js";
import { clearListFilters, getListedLearners, renderLearnerList, scrollToCurrentLearner } from "./learner-list.js";
import { commitLineComment } from "./line-comments.js";
import { loadSubmission } from "./submission.js";
import { showToast } from "./toast.js";

const LOCATION_KEY = `location ${document.documentElement.dataset.course}`;

/** Returns the item and the learner that this tab, or else this browser, displayed last. */
export const readLastLocation = () =>
  JSON.parse(sessionStorage.getItem(LOCATION_KEY) ?? localStorage.getItem(LOCATION_KEY)) ?? {};

/** Saves the fields. Returns false if the typed points are invalid. */
export function commitDrafts() {
  if (!course.rows.has(course.learner)) return true;
  commitLineComment();
  commitComment();
  return commitPoints();
}

export function showLearner(learner) {
  if (!commitDrafts()) {
    byId("points").focus();
    return;
  }
  course.learner = learner;
  resetGradePanel();
  scrollToCurrentLearner();
  announceChange();
  byId("main").scrollTop = 0;
  const location = JSON.stringify({ item: course.item.id, alias: course.rows.get(learner).alias });
  for (const storage of [sessionStorage, localStorage]) storage.setItem(LOCATION_KEY, location);
  const nextLearner = findNextPending();
  if (nextLearner) loadSubmission(nextLearner);
}

export function showAdjacentLearner(step) {
  const learners = getListedLearners();
  const learner = learners[learners.indexOf(course.learner) + step];
  if (learner) showLearner(learner);
}

/** Returns the next listed learner who needs review, wrapping around, or undefined if there is no other. */
function findNextPending() {
  const learners = getListedLearners();
  const index = learners.indexOf(course.learner);
  const candidates = [...learners.slice(index + 1), ...learners.slice(0, Math.max(index, 0))];
  return candidates.find((learner) => getDisplayedRow(learner).needsReview);
}

export function showNextPending() {
  if (!commitDrafts()) return;
  const learner = findNextPending();
  if (learner) {
    showLearner(learner);
  } else if (getDisplayedRow().needsReview) {
    showToast("This is the last one to review in this list.");
  } else {
    byId("main").focus();
    showToast("No one in this list is left to review. Press ] for the next item.");
  }
}

/** Displays the item `itemId`, at `learner` or else at the first learner who needs review. */
export async function showItem(itemId, learner = null) {
  if (!commitDrafts()) return;
  const isOtherItem = itemId !== course.item.id;
  byId("workspace").inert = isOtherItem; // A key that is pressed now would edit the item that is being left.
  const isLoaded = await synchronize(itemId);
  byId("workspace").inert = false;
  if (!isLoaded || !(isOtherItem || learner)) return;
  if (course.rows.has(learner) && !getListedLearners().includes(learner)) {
    clearListFilters();
    renderLearnerList();
  }
  showLearner(course.rows.has(learner) ? learner : findFirstPending());
  byId("main").focus();
}

export function findFirstPending() {
  const learners = getListedLearners();
  return learners.find((learner) => course.rows.get(learner).needsReview) ?? learners[0] ?? [...course.rows.keys()][0];
}

export function showAdjacentItem(step) {
  const index = course.items.indexOf(course.item) + step;
  return showItem(course.items.at(index % course.items.length).id);
}
