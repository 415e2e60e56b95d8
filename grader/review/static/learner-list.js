// The searchable list of learners. A learner stays listed until the filter changes, so that nothing moves.

import { byId, createElement } from "../../site/static/dom.js";
import { course, listGroupsBySize } from "./course.js";
import { getDisplayedRow } from "./edits.js";
import { formatName, formatPoints } from "./format.js";
import { settings } from "./settings.js";
import { setText } from "./status.js";

const FILTERS = {
  all: { label: "Everyone", matches: () => true },
  pending: { label: "To review", matches: (row) => row.needsReview },
  reviewed: { label: "Reviewed", matches: (row) => !row.needsReview && (row.status === "graded" || row.revision > 0) },
  outdated: { label: "Changed since graded", matches: (row) => row.status === "outdated" },
};

const ROW_HEIGHT_PX = 29;
const OVERSCAN_ROWS = 10;

// Only the rows near the viewport have elements, so that a large class is as quick as a small one.
const viewport = byId("learner-viewport");
const itemsByIndex = new Map();
let listedLearners = [];

export const getListedLearners = () => listedLearners;

const foldText = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

export function renderFilterOptions() {
  const select = byId("filter");
  const previousValue = select.value;
  select.replaceChildren(
    ...Object.entries(FILTERS).map(([value, { label }]) => new Option(label, value)),
    ...listGroupsBySize().map(
      ({ key, title, learners }) => new Option(`${title} (${learners.length})`, `group ${key}`),
    ),
  );
  select.value = previousValue;
  if (!select.value) select.value = "all";
}

export function renderLearnerList() {
  const filter = byId("filter").value;
  const terms = foldText(byId("search").value).split(/\s+/);
  const rows = [...course.rows.values()]
    .filter((row) => FILTERS[filter]?.matches(row) ?? filter === `group ${row.group}`)
    .filter((row) => terms.every((term) => !term || foldText(formatName(row)).includes(term)));
  if (settings.hideNames) rows.sort((a, b) => a.alias - b.alias);
  listedLearners = rows.map((row) => row.learner);
  itemsByIndex.clear();
  byId("learners").replaceChildren();
  byId("learners").style.height = `${rows.length * ROW_HEIGHT_PX}px`;
  byId("no-matches").hidden = rows.length > 0;
  scrollToCurrentLearner();
  renderVisibleLearners();
}

export function renderVisibleLearners() {
  const start = Math.max(Math.floor(viewport.scrollTop / ROW_HEIGHT_PX) - OVERSCAN_ROWS, 0);
  const end = Math.min(start + Math.ceil(innerHeight / ROW_HEIGHT_PX) + 2 * OVERSCAN_ROWS, listedLearners.length);
  for (const [index, item] of itemsByIndex) {
    if (index >= start && index < end) continue;
    item.remove();
    itemsByIndex.delete(index);
  }
  for (let index = end - 1; index >= start; index--) {
    if (!itemsByIndex.has(index)) {
      itemsByIndex.set(index, createItem(index));
      byId("learners").insertBefore(itemsByIndex.get(index), itemsByIndex.get(index + 1) ?? null);
    }
    renderButton(itemsByIndex.get(index).firstChild, listedLearners[index]);
  }
}

function createItem(index) {
  const name = formatName(course.rows.get(listedLearners[index]));
  const button = createElement("button", createElement("span", name), createElement("span"));
  button.value = index;
  const item = Object.assign(createElement("li", button), {
    ariaPosInSet: index + 1,
    ariaSetSize: listedLearners.length,
  });
  Object.assign(item.style, { top: `${index * ROW_HEIGHT_PX}px`, height: `${ROW_HEIGHT_PX}px` });
  return item;
}

function renderButton(button, learner) {
  const { status, points, needsReview, revision } = getDisplayedRow(learner);
  const isCurrent = learner === course.learner;
  button.classList.toggle("pending", needsReview);
  button.classList.toggle("reviewed", !needsReview && (status === "graded" || revision > 0));
  button.ariaCurrent = isCurrent ? "true" : null;
  button.tabIndex = isCurrent ? 0 : -1;
  setText(button.lastChild, status === "outdated" ? "changed" : formatPoints(points) || (needsReview ? "–" : "…"));
}

export function scrollToCurrentLearner() {
  const top = listedLearners.indexOf(course.learner) * ROW_HEIGHT_PX;
  const { scrollTop, clientHeight } = viewport;
  if (top < scrollTop || top + 2 * ROW_HEIGHT_PX > scrollTop + clientHeight)
    viewport.scrollTop = top - clientHeight / 3;
}

viewport.addEventListener("scroll", renderVisibleLearners);

export function clearListFilters() {
  byId("search").value = "";
  byId("filter").value = "all";
}
