// The page's copy of the course, for one item at a time.

import { postJson } from "./api.js";

export const course = {
  revision: null,
  title: "",
  items: [],
  progress: {},
  item: null,
  rows: new Map(), // By learner.
  groups: new Map(), // By key.
  outputs: null,
  learner: null, // The one who is displayed.
};

// Its events are "reload" when all rows are replaced, "beforesubmissionchange" if that replaces the displayed
// submission, and "change" after any change.
export const courseEvents = new EventTarget();

export function announceChange() {
  courseEvents.dispatchEvent(new Event("change"));
}

let lastTask = Promise.resolve();

/** Runs `task` after all earlier ones, so that an update never overtakes an edit. */
export function runInOrder(task) {
  lastTask = lastTask.then(task, task);
  return lastTask;
}

/** Fetches what has changed, or all rows if `itemId` is another item. Call it inside `runInOrder`. */
export async function updateCourse(itemId = course.item?.id ?? "") {
  const update = await postJson("update", { item: itemId, since: itemId === course.item?.id ? course.revision : null });
  const { revision, title, items, progress, outputs } = update;
  const isReload = update.groups !== null;
  const getDigest = (rows) => rows.find((row) => row.learner === course.learner)?.digest;
  if (isReload && getDigest(update.rows) !== getDigest(course.rows.values())) {
    courseEvents.dispatchEvent(new Event("beforesubmissionchange"));
  }
  Object.assign(course, { revision, title, items, progress, outputs });
  course.item = items.find(({ id }) => id === update.item);
  if (isReload) {
    course.rows = new Map();
    course.groups = new Map(update.groups.map(([key, title, description]) => [key, { key, title, description }]));
  }
  for (const row of update.rows) course.rows.set(row.learner, row);
  if (isReload) {
    const rowsByGroup = Map.groupBy(update.rows, (row) => row.group);
    for (const group of course.groups.values()) group.learners = rowsByGroup.get(group.key).map((row) => row.learner);
    courseEvents.dispatchEvent(new Event("reload"));
  }
  announceChange();
}

export const listGroupsBySize = () => [...course.groups.values()].sort((a, b) => b.learners.length - a.learners.length);
