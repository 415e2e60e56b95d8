// Starts the app, and renders it after each change.

import { byId } from "../../site/static/dom.js";
import { storeTokenFromUrl } from "./api.js";
import { loadAttachments } from "./attachments.js";
import { bindCommands } from "./commands.js";
import { course, courseEvents } from "./course.js";
import { edits, synchronize } from "./edits.js";
import { formatName } from "./format.js";
import { hasPanelDraft, renderGradePanel, resetGradePanel } from "./grade-panel.js";
import { renderGroups } from "./groups.js";
import { getListedLearners, renderFilterOptions, renderLearnerList, renderVisibleLearners } from "./learner-list.js";
import { hasLineDraft, prepareLines, renderLineComments } from "./line-comments.js";
import { commitDrafts, findFirstPending, readLastLocation, showItem, showLearner } from "./navigation.js";
import { renderRubric } from "./rubric.js";
import { changeSetting, settings } from "./settings.js";
import { renderItemTabs, renderSaveStatus, setText } from "./status.js";
import { showSubmission } from "./submission.js";

const POLL_INTERVAL_MS = 1500;
let renderedPrompt = null;

const hasDraft = () => hasPanelDraft() || hasLineDraft();

function renderPage() {
  if (course.rows.has(course.learner)) {
    renderVisibleLearners();
    renderItemTabs(showItem);
    renderHeading();
    renderGradePanel();
    renderRubric();
    renderGroups();
    showSubmission(byId("submission"), course.learner).then((isNew) => isNew && prepareLines());
    renderLineComments();
  }
  renderSaveStatus(hasDraft());
}

function renderHeading() {
  const row = course.rows.get(course.learner);
  const learners = getListedLearners();
  const index = learners.indexOf(row.learner);
  const details = [
    index >= 0 && `${(index + 1).toLocaleString("en")} of ${learners.length.toLocaleString("en")}`,
    row.team && (settings.hideNames ? "in a team" : `in ${row.team}`),
  ];
  setText(byId("learner"), formatName(row));
  setText(byId("position"), details.filter(Boolean).join(" · "));
  byId("hide-names").ariaPressed = String(settings.hideNames);
  document.title = `${course.item.title} · ${course.title || "Review"}`;
  if (course.item.promptHtml !== renderedPrompt) {
    renderedPrompt = course.item.promptHtml;
    byId("prompt").hidden = !renderedPrompt;
    byId("prompt-text").innerHTML = renderedPrompt;
    loadAttachments(byId("prompt-text"));
  }
}

function reloadPage() {
  byId("workspace").hidden = false;
  renderFilterOptions();
  renderLearnerList();
  if (course.rows.has(course.learner)) return;
  resetGradePanel();
  const { item, alias } = readLastLocation();
  const lastRow = item === course.item.id && course.rows.values().find((row) => row.alias === alias);
  showLearner(lastRow?.learner ?? findFirstPending());
  byId("main").focus();
}

function applyListFilters() {
  renderLearnerList();
  const learners = getListedLearners();
  showLearner(learners.length && !learners.includes(course.learner) ? learners[0] : course.learner);
}

function bindLearnerList() {
  byId("search").addEventListener("input", applyListFilters);
  byId("search").addEventListener("keydown", ({ key }) => key === "Enter" && byId("main").focus());
  byId("filter").addEventListener("change", applyListFilters);
  byId("learners").addEventListener("click", ({ target }) => {
    const button = target.closest("button");
    if (button) showLearner(getListedLearners()[button.value]);
  });
}

function bindSettings() {
  for (const [id, name] of Object.entries({ author: "author", theme: "theme", "use-shortcuts": "useShortcuts" })) {
    const control = byId(id);
    const property = control.type === "checkbox" ? "checked" : "value";
    control[property] = settings[name];
    control.addEventListener("input", () => {
      changeSetting(name, control[property]);
      document.documentElement.dataset.theme = settings.theme;
    });
  }
  byId("author").placeholder = document.documentElement.dataset.user;
  document.documentElement.dataset.theme = settings.theme;
}

async function pollServer() {
  try {
    await synchronize(course.item ? undefined : readLastLocation().item);
  } finally {
    setTimeout(pollServer, POLL_INTERVAL_MS);
  }
}

courseEvents.addEventListener("change", renderPage);
courseEvents.addEventListener("beforesubmissionchange", commitDrafts); // They belong to the submission that was displayed.
courseEvents.addEventListener("reload", reloadPage);
addEventListener("hashchange", () => storeTokenFromUrl() && synchronize());
addEventListener("beforeunload", (event) => {
  commitDrafts();
  if (edits.pending.length || edits.rejected.length || hasDraft()) event.preventDefault();
});
byId("points-form").addEventListener("submit", (event) => event.preventDefault());
storeTokenFromUrl();
bindCommands();
bindLearnerList();
bindSettings();
pollServer();
