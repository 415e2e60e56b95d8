// The entry point and router: shows the problem whose id follows "#/" in the URL, or else the list of problems.

import "./dividers.js";
import { byId } from "./dom.js";
import { showLesson } from "./lesson.js";
import { typesetMath } from "./math.js";
import { problems, renderProgress } from "./progress.js";
import { openWorkspace } from "./workspace.js";

/** Points `link` at `problem`, or disables it if `problem` is undefined. */
function setLinkTarget(link, problem) {
  if (problem) link.href = problem.url;
  else link.removeAttribute("href");
}

function getRequestedProblemId() {
  const encodedId = location.hash.replace(/^#\/?/, "");
  try {
    return decodeURIComponent(encodedId);
  } catch {
    return encodedId;
  }
}

function renderRoute() {
  const requestedId = getRequestedProblemId();
  const index = problems.findIndex(({ id }) => id === requestedId);
  const problem = problems[index];
  const notFound = byId("not-found");
  notFound.hidden = Boolean(problem) || !requestedId;
  notFound.textContent = `There is no problem “${requestedId}” on this site. It may have been renamed or withdrawn.`;
  byId("list").hidden = Boolean(problem);
  byId("problem").hidden = !problem;
  byId("problem-nav").hidden = !problem;
  document.title = problem ? `${problem.title} · Practice` : "Practice";
  if (problem) {
    setLinkTarget(byId("previous"), problems[index - 1]);
    setLinkTarget(byId("next"), problems[index + 1]);
    byId("position").textContent = `${index + 1} / ${problems.length}`;
    showLesson(problem);
  }
  openWorkspace(problem);
  renderProgress();
}

addEventListener("hashchange", () => {
  renderRoute();
  scrollTo(0, 0);
  document.querySelector("main:not([hidden]) h1").focus({ preventScroll: true });
});
addEventListener("storage", renderProgress);
typesetMath(byId("list"));
renderRoute();
