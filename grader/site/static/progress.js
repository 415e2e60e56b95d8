// The site's problems, and the learner's progress on them.

import { byId } from "./dom.js";
import { typesetMath } from "./math.js";
import { loadRecord } from "./storage.js";

/** Each has the fields that index_page.py serializes, and the content of its `<template>` as `lessonFragment`. */
export const problems = [...document.querySelectorAll("template[data-problem-json]")].map((template) => ({
  ...JSON.parse(template.dataset.problemJson),
  lessonFragment: template.content,
}));

const STATE_LABELS = { solved: "Solved", started: "Started", new: "Not started" };

/** Returns a key of STATE_LABELS. */
function getProblemState(problemId) {
  const { solved, code } = loadRecord(problemId);
  if (solved) return "solved";
  return code === undefined ? "new" : "started";
}

const isSolved = (problemId) => getProblemState(problemId) === "solved";

/** Returns an unsolved problem, if any: preferably a started one, then one whose prerequisites are solved. */
export function findNextProblem() {
  const unsolvedProblems = problems.filter(({ id }) => !isSolved(id));
  return (
    unsolvedProblems.find(({ id }) => getProblemState(id) === "started") ??
    unsolvedProblems.find(({ prerequisites }) => prerequisites.every(isSolved)) ??
    unsolvedProblems[0]
  );
}

/** Updates the state icons, the solved counts, the progress bar and the link to the next problem. */
export function renderProgress() {
  for (const link of document.querySelectorAll("[data-problem]")) {
    const state = getProblemState(link.dataset.problem);
    link.firstChild.className = `state ${state}`;
    link.firstChild.ariaLabel = STATE_LABELS[state];
  }
  for (const topic of document.querySelectorAll(".topic")) {
    const countMatches = (selector) => topic.querySelectorAll(selector).length;
    topic.querySelector(".solved-count").textContent = `${countMatches(".solved")} of ${countMatches("li")}`;
  }
  const solvedCount = problems.filter(({ id }) => isSolved(id)).length;
  Object.assign(byId("progress"), { max: problems.length, value: solvedCount });
  byId("solved-count").textContent = `${solvedCount} of ${problems.length} solved`;
  renderResumeLink(findNextProblem(), solvedCount);
}

function renderResumeLink(nextProblem, solvedCount) {
  const link = byId("resume");
  link.hidden = !nextProblem;
  if (!nextProblem) return;
  link.href = nextProblem.url;
  const unstartedLabel = solvedCount ? "Up next" : "Start here";
  const isStarted = getProblemState(nextProblem.id) === "started";
  link.querySelector("small").textContent = isStarted ? "Carry on with" : unstartedLabel;
  const title = nextProblem.lessonFragment.querySelector("h1").cloneNode(true);
  typesetMath(title);
  link.querySelector("strong").replaceChildren(...title.childNodes);
}
