// Sends edits in order. Each stays in this tab's storage until the server has stored it, or the user discards it.

import { ConnectionError, postJson, RequestError } from "./api.js";
import { announceChange, course, runInOrder, updateCourse } from "./course.js";
import { getAuthor } from "./settings.js";

const STORAGE_KEY = `edits ${document.documentElement.dataset.course}`;
const STALE_REVISION = -1;
const MAX_UNDO_STEPS = 100;

export const edits = {
  pending: [],
  rejected: [],
  undoSteps: [], // Each has the ids of the actions that are undone together.
  redoSteps: [],
  ...JSON.parse(sessionStorage.getItem(STORAGE_KEY)),
  connectionError: "",
};
let editInFlight = null;

function storeAndAnnounce() {
  sessionStorage.setItem(STORAGE_KEY, JSON.stringify(edits));
  announceChange();
}

const listLearners = (edit) => edit.request.targets?.map((target) => target.learner) ?? [];

export const getTarget = ({ learner, digest, revision }) => ({ learner, digest, revision });

export function replaceLineComment(comments, { part, line, text }) {
  const others = comments.filter((comment) => (comment.part ?? 0) !== part || comment.line !== line);
  return text ? [...others, { part, line, text }] : others;
}

/** Returns `row` as it will be after `request`, apart from the points that the server calculates. */
function applyRequest(row, request) {
  const entries = new Set(request.clearPoints ? [] : row.entries)
    .union(new Set(request.addEntries))
    .difference(new Set(request.removeEntries));
  return {
    ...row,
    entries: [...entries],
    points: request.points ?? (request.clearPoints ? row.automaticPoints : row.points),
    needsReview: row.needsReview && request.points === undefined && !request.addEntries?.length && !request.confirm,
    comment: request.comment ?? row.comment,
    lineComments: request.lineComments ?? row.lineComments,
  };
}

/** Returns the row of `learner` with the pending edits applied. */
export function getDisplayedRow(learner = course.learner) {
  return edits.pending
    .filter((edit) => edit.request.item === course.item.id && listLearners(edit).includes(learner))
    .reduce((row, edit) => applyRequest(row, edit.request), course.rows.get(learner));
}

/**
 * Queues `request` for the current item. `label` describes it to the user. Consecutive edits with one `mergeKey` are
 * undone together. `lineComment` is the one that it changes, and `targetForEntry` gets the entry that it creates.
 */
export function queueEdit(request, label, options = {}) {
  const edit = { request: { author: getAuthor(), item: course.item.id, ...request }, label, ...options };
  const last = edits.pending.at(-1);
  if (edit.mergeKey && last?.mergeKey === edit.mergeKey && last !== editInFlight && !last.wasSent) {
    edit.request.targets = edits.pending.pop().request.targets;
  }
  edits.pending.push(edit);
  storeAndAnnounce();
  synchronize();
}

/** Queues an edit of the displayed grade. If it `isStale`, the field changed while it was typed, so it conflicts. */
export function queueGradeEdit(fields, label, { isStale, ...options } = {}) {
  const target = getTarget(course.rows.get(course.learner));
  if (isStale) target.revision = STALE_REVISION;
  queueEdit({ kind: "grade", targets: [target], ...fields }, label, options);
}

/** Sends the pending edits, and fetches what has changed or the rows of `itemId`. Returns whether that succeeded. */
export function synchronize(itemId = undefined) {
  return runInOrder(async () => {
    try {
      while (edits.pending.length && course.item) await sendFirstEdit();
      await updateCourse(itemId);
      edits.connectionError = "";
    } catch (error) {
      if (!(error instanceof ConnectionError || error instanceof RequestError)) throw error;
      edits.connectionError = error.message;
    } finally {
      editInFlight = null;
    }
    announceChange();
    return !edits.connectionError;
  });
}

async function sendFirstEdit() {
  const edit = edits.pending[0];
  editInFlight = edit;
  const isRepeat = edit.wasSent; // The server may have stored it and died before it replied.
  edit.wasSent = true;
  let reply;
  try {
    reply = (isRepeat && (await findStoredEntry(edit))) || (await postJson("edit", edit.request));
  } catch (error) {
    if (!(error instanceof RequestError)) throw error;
    reply = await handleRejection(edit, error);
  }
  advanceRevisions(edit.request.item, reply.revisions);
  if (reply.actionId) recordUndoStep(edit, reply.actionId);
  if (reply.entryId && edit.targetForEntry) {
    const { author, item } = edit.request;
    const request = { kind: "grade", author, item, targets: [edit.targetForEntry], addEntries: [reply.entryId] };
    edits.pending.splice(1, 0, { request, label: edit.label, mergeKey: edit.mergeKey });
  }
  try {
    await updateCourse();
  } catch (error) {
    // The edit is stored, so it stays on display until the server is back.
    const learners = reply.actionId && edit.request.item === course.item.id ? listLearners(edit) : [];
    for (const learner of learners) course.rows.set(learner, applyRequest(course.rows.get(learner), edit.request));
    throw error;
  } finally {
    edits.pending.shift();
    storeAndAnnounce();
  }
}

/** Returns a reply for `edit` if it creates a rubric entry that exists already. */
async function findStoredEntry({ request }) {
  if (request.kind !== "createEntry") return null;
  const { items } = await postJson("update", { item: request.item });
  const { rubric = [] } = items.find(({ id }) => id === request.item) ?? {};
  const entry = rubric.find(({ text, points }) => text === request.text && points === request.points);
  return entry && { entryId: entry.id, revisions: [] };
}

/** Lists `edit` as rejected, unless the stored grades are already what it would make them. Returns a reply for it. */
async function handleRejection(edit, error) {
  const { request } = edit;
  if (!(error.isConflict && request.targets)) {
    edits.rejected.push({ ...edit, message: error.message, isConflict: error.isConflict });
    return { revisions: [] };
  }
  const update = await postJson("update", { item: request.item });
  const rowsByLearner = new Map(update.rows.map((row) => [row.learner, row]));
  const rows = request.targets.map((target) => rowsByLearner.get(target.learner));
  const isResubmitted = rows.some((row, index) => row.digest !== request.targets[index].digest);
  const changedRows = rows.filter(
    (row, index) => JSON.stringify(getTarget(row)) !== JSON.stringify(request.targets[index]),
  );
  if (!isResubmitted && rows.every((row) => isAlreadyApplied(row, request))) {
    return { revisions: rows.map((row, index) => [row.learner, request.targets[index].revision, row.revision]) };
  }
  edits.rejected.push({ ...edit, message: error.message, isConflict: true, isResubmitted, rows, changedRows });
  return { revisions: [] };
}

/** Returns whether `row` already is as `request` would make it. */
function isAlreadyApplied(row, request) {
  const serialize = ({ points, entries, comment, lineComments }) =>
    JSON.stringify([points, entries, comment.trim(), lineComments.map((c) => [c.part ?? 0, c.line, c.text]).sort()]);
  const needsPoints = request.points !== undefined || request.confirm;
  return (row.status === "graded" || !needsPoints) && serialize(applyRequest(row, request)) === serialize(row);
}

/** Bases the later edits of this tab on the grades that an earlier one wrote. */
function advanceRevisions(item, revisions) {
  const changes = new Map(revisions.map(([learner, before, after]) => [learner, { before, after }]));
  const targets = edits.pending
    .filter((edit) => edit.request.item === item)
    .flatMap((edit) => edit.request.targets ?? edit.targetForEntry ?? []);
  const rows = item === course.item.id ? revisions.map(([learner]) => course.rows.get(learner)) : [];
  for (const target of [...targets, ...rows]) {
    const change = changes.get(target?.learner);
    if (change && target.revision === change.before) target.revision = change.after;
  }
}

function recordUndoStep(edit, actionId) {
  const { label, mergeKey, request } = edit;
  const last = edits.undoSteps.at(-1);
  const learners = listLearners(edit);
  if (mergeKey && last?.mergeKey === mergeKey) {
    last.actionIds.push(actionId);
  } else {
    const learner = learners.length === 1 ? learners[0] : null;
    edits.undoSteps.push({ actionIds: [actionId], label, mergeKey, item: request.item, learner });
    edits.undoSteps.splice(0, edits.undoSteps.length - MAX_UNDO_STEPS);
  }
  edits.redoSteps = [];
}

export function discardEdit(edit) {
  edits.rejected.splice(edits.rejected.indexOf(edit), 1);
  storeAndAnnounce();
}

/** Sends the rejected `edit` again, based on the grades that it conflicted with. */
export function retryEdit(edit) {
  const { request, label, rows, lineComment, targetForEntry } = edit;
  if (rows) request.targets = rows.map(getTarget);
  if (rows && lineComment) request.lineComments = replaceLineComment(rows[0].lineComments, lineComment);
  queueEdit(request, label, { lineComment, targetForEntry });
  discardEdit(edit);
}

/** Reverses the actions of `step`, last first. Returns the reverse step, and how many grades were left as they are. */
export async function reverseActions(step) {
  const reverse = { ...step, mergeKey: null, actionIds: [] };
  let skippedCount = 0;
  for (const actionId of step.actionIds.toReversed()) {
    const reply = await postJson("edit", { kind: "undo", author: getAuthor(), item: "", actionId });
    advanceRevisions(step.item, reply.revisions);
    reverse.actionIds.push(reply.actionId);
    skippedCount = Math.max(skippedCount, reply.skippedCount);
  }
  return { reverse, skippedCount };
}

/** Moves the last step from the list `source` of `edits` to `destination`, reversing it. Returns null if none. */
export function reverseLastStep(source, destination) {
  return runInOrder(async () => {
    if (edits.pending.length) throw new ConnectionError("The last edit has not been saved yet.");
    const step = edits[source].pop();
    if (!step) return null;
    try {
      const result = await reverseActions(step);
      edits[destination].push(result.reverse);
      return result;
    } catch (error) {
      if (error instanceof ConnectionError) edits[source].push(step);
      throw error;
    } finally {
      storeAndAnnounce();
    }
  });
}
