// Loads and displays what a learner submitted.

import { createElement } from "../../site/static/dom.js";
import { postJson } from "./api.js";
import { loadAttachments } from "./attachments.js";
import { course } from "./course.js";
import { settings } from "./settings.js";

const MAX_CACHED_SUBMISSIONS = 8;
const submissionsByKey = new Map();

/** Returns the key and the promised HTML of the work of `learner`. A grading run may change its feedback. */
export function loadSubmission(learner) {
  const request = { item: course.item.id, learner, hideNames: settings.hideNames };
  const key = JSON.stringify([request, course.revision[0]]);
  if (!submissionsByKey.has(key)) {
    const promise = postJson("submission", request);
    promise.catch(() => submissionsByKey.delete(key));
    submissionsByKey.set(key, promise);
    if (submissionsByKey.size > MAX_CACHED_SUBMISSIONS) submissionsByKey.delete(submissionsByKey.keys().next().value);
  }
  return { key, promise: submissionsByKey.get(key) };
}

/** Displays the work of `learner` in `container`. Returns whether the content was replaced by it. */
export async function showSubmission(container, learner) {
  const { key, promise } = loadSubmission(learner);
  if (container.dataset.key === key) return false;
  container.dataset.key = key;
  container.ariaBusy = "true";
  container.replaceChildren(); // The previous learner's work must never stand under this one's name.
  const submission = await promise.catch((error) => ({ error }));
  if (container.dataset.key !== key || container.ariaBusy !== "true") return false;
  container.ariaBusy = "false";
  if (submission.error) {
    delete container.dataset.key;
    container.replaceChildren(createElement("p.notice", "This submission cannot be loaded now."));
    return false;
  }
  container.innerHTML = submission.html; // The server has escaped all of the learner's text.
  loadAttachments(container);
  for (const change of container.querySelectorAll(".fix details")) change.open = true;
  scrollToDefinition(container.querySelector("[data-definition-line]"));
  return true;
}

/** Scrolls the `code` of a long file or a notebook to the function that the problem asks for. */
function scrollToDefinition(code) {
  const listing = code?.querySelector("[data-lines]");
  const index = listing?.dataset.lines.split(" ").indexOf(code.dataset.definitionLine);
  if (index > 0) code.scrollTop = listing.querySelector(".listing").children[index].offsetTop - 4;
}
