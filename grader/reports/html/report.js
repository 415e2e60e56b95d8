// Adds search, filters, a theme switch and print support to the class report, and decompresses its large rows.
const learnerList = document.getElementById("learner-list");
const searchInput = document.getElementById("search");
const statusSelect = document.getElementById("status-filter");
const sortSelect = document.getElementById("sort-order");
const clearTagButton = document.getElementById("clear-tag-filter");
const toggleAllButton = document.getElementById("toggle-all");
const visibleCount = document.getElementById("visible-count");
const noMatchesMessage = document.getElementById("no-matches");
const themeButton = document.getElementById("theme");

const MAX_EXPANDED_ROWS = 200;
// Letters that Unicode normalization does not reduce to a base letter.
const LETTER_FOLDS = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ð: "d", þ: "th", ı: "i", ħ: "h", ς: "σ" };

const learners = [...learnerList.children].map((row) => ({ row, tags: row.dataset.tags.split(" ") }));
let visibleLearners = learners;
let selectedTagButton = null; // The histogram bar, mistake or concern that filters the list.

/** Lowercase `text`, remove its accents and apostrophes, and replace other punctuation with spaces. */
function normalizeText(text) {
  return text
    .replace(/['‘’‛ʼʻʹ`´′＇]/g, "")
    .normalize("NFKD")
    .toLowerCase()
    .replace(/\p{M}/gu, "")
    .replace(/./gu, (letter) => LETTER_FOLDS[letter] ?? letter)
    .replace(/[\s\p{P}]+/gu, " ")
    .trim();
}

/**
 * Return how well `learner` matches the search `terms`, or -1 for no match. From 0 (best) to 3, the terms are
 * the whole name, prefixes of its words, substrings of it, or substrings of the row's other text.
 */
function computeSearchRank(learner, terms) {
  const { row } = learner;
  learner.name ??= normalizeText(row.querySelector(".bold").textContent);
  learner.text ??= normalizeText(`${row.firstElementChild.textContent} ${row.dataset.searchText}`);
  const predicates = [
    () => learner.name === terms.join(" "),
    (term) => ` ${learner.name}`.includes(` ${term}`),
    (term) => learner.name.includes(term),
    (term) => learner.text.includes(term),
  ];
  return predicates.findIndex((predicate) => terms.every(predicate));
}

/** Hide and reorder the rows to match the controls. The DOM is changed only where it differs, to avoid layout. */
function applyFilters() {
  const terms = normalizeText(searchInput.value).split(" ").filter(Boolean);
  const requiredTags = [statusSelect.value, selectedTagButton?.dataset.tag].filter(Boolean);
  for (const learner of learners) {
    learner.rank = terms.length ? computeSearchRank(learner, terms) : 0;
    const isHidden = learner.rank < 0 || !requiredTags.every((tag) => learner.tags.includes(tag));
    if (learner.row.hidden !== isHidden) learner.row.hidden = isHidden;
  }
  visibleLearners = learners.filter(({ row }) => !row.hidden);
  visibleLearners.sort((a, b) => a.rank - b.rank || sortSelect.value * (a.row.dataset.score - b.row.dataset.score));
  const currentRows = [...learnerList.children].filter((row) => !row.hidden);
  const sortedRows = visibleLearners.map(({ row }) => row);
  if (sortedRows.some((row, index) => row !== currentRows[index])) learnerList.prepend(...sortedRows);
  updateControls();
}

function areAllRowsExpanded() {
  return visibleLearners.every(({ row }) => row.open);
}

function listActiveFilters() {
  const filters = [];
  const query = searchInput.value.trim();
  if (statusSelect.value) filters.push(statusSelect.selectedOptions[0].text.trim());
  if (selectedTagButton) filters.push(selectedTagButton.dataset.label);
  if (query) filters.push(`search for “${query}”`);
  return filters;
}

/** Update the row count, the buttons and the filter description to match `visibleLearners`. */
function updateControls() {
  visibleCount.value = `${visibleLearners.length.toLocaleString("en")} of ${learners.length.toLocaleString("en")}`;
  const filters = listActiveFilters();
  const description = filters.length ? `Showing ${visibleCount.value} learners. Filter: ${filters.join("; ")}.` : "";
  document.querySelector(".filters").textContent = description;
  noMatchesMessage.hidden = visibleLearners.length > 0;
  clearTagButton.hidden = !selectedTagButton;
  clearTagButton.textContent = `${selectedTagButton?.dataset.label} ×`;
  toggleAllButton.hidden = visibleLearners.length === 0 || visibleLearners.length > MAX_EXPANDED_ROWS;
  toggleAllButton.textContent = areAllRowsExpanded() ? "Close all" : "Open all";
}

/** Replace all filters with the tag of `button`, or clear them if `button` is null. */
function setTagFilter(button) {
  selectedTagButton = button;
  searchInput.value = "";
  statusSelect.value = "";
  applyFilters();
}

function saveFiltersInHistory() {
  const tag = selectedTagButton?.dataset.tag;
  history.replaceState({ tag, query: searchInput.value, status: statusSelect.value }, "");
}

function restoreFilters({ tag, query, status }) {
  selectedTagButton = document.querySelector(`[data-tag="${tag}"]`);
  searchInput.value = query;
  statusSelect.value = status;
  applyFilters();
}

async function decompressRowBody(row) {
  const body = row.querySelector(":scope > [data-compressed]");
  if (!body) return;
  const bytes = Uint8Array.from(atob(body.dataset.compressed), (character) => character.charCodeAt(0));
  delete body.dataset.compressed;
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  body.innerHTML = await new Response(stream).text(); // The template escaped this HTML before compression.
}

/** Expand and scroll to the learner row with `id`, if there is one. Filters that hide it are cleared. */
function showLearnerRow(id) {
  const row = document.getElementById(id);
  if (row?.parentElement !== learnerList) return;
  if (row.hidden) setTagFilter(null);
  row.open = true;
  row.scrollIntoView();
}

document.addEventListener(
  "toggle",
  ({ target }) => {
    if (target.open) decompressRowBody(target);
    if (target.parentElement === learnerList) updateControls();
  },
  { capture: true }, // The event does not bubble.
);
document.addEventListener("click", (event) => {
  const { target } = event;
  const tagButton = target.closest("[data-tag]");
  const link = target.closest("a");
  if (tagButton || link) saveFiltersInHistory();
  if (tagButton) {
    history.pushState(null, "", "#learners");
    setTagFilter(tagButton);
    saveFiltersInHistory();
    document.getElementById("learners").scrollIntoView();
  } else if (link && document.getElementById(link.hash.slice(1)).parentElement === learnerList) {
    event.preventDefault(); // The new entry must be pushed before the page scrolls, so that Back returns to the link.
    history.pushState(null, "", link.hash);
    showLearnerRow(link.hash.slice(1));
    saveFiltersInHistory();
  } else if (target.matches(".print-row")) {
    target.closest(".learner").classList.add("print-only");
    print();
  }
});
addEventListener("popstate", ({ state }) => {
  if (state) restoreFilters(state);
});
clearTagButton.addEventListener("click", () => {
  selectedTagButton = null;
  applyFilters();
});
searchInput.addEventListener("input", applyFilters);
statusSelect.addEventListener("change", applyFilters);
sortSelect.addEventListener("change", applyFilters);
toggleAllButton.addEventListener("click", () => {
  const shouldExpand = !areAllRowsExpanded();
  for (const { row } of visibleLearners) row.open = shouldExpand;
});
themeButton.addEventListener("click", () => {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
});

// For printing, expand everything except the learners, pairs and examples that the reader left collapsed.
let expandedForPrint = [];
addEventListener("beforeprint", () => {
  const collapsed = [...document.querySelectorAll("details:not([open], .learner, .pair, .example)")];
  expandedForPrint = collapsed.filter((details) => !details.closest(":is(.learner, .pair, .example):not([open])"));
  for (const details of expandedForPrint) details.open = true;
});
addEventListener("afterprint", () => {
  for (const details of expandedForPrint) details.open = false;
  document.querySelector(".print-only")?.classList.remove("print-only");
});

document.documentElement.classList.add("scripted");
for (const control of document.querySelectorAll(".tools, #theme, [data-tag]")) control.hidden = false;
for (const row of document.querySelectorAll("details[open]:has(> [data-compressed])")) decompressRowBody(row);
applyFilters();
showLearnerRow(location.hash.slice(1));
