// Typesets formulas with KaTeX, and shows a scroll hint under a formula or table that overflows its container.

import { createElement } from "./dom.js";

/** Replaces the LaTeX source in `element` with the typeset formula, and returns `element`. */
function typesetElement(element) {
  const displayMode = element.classList.contains("display");
  globalThis.katex.render(element.textContent, element, { displayMode, throwOnError: false, maxSize: 20 });
  return element;
}

export const renderFormula = (latex) => typesetElement(createElement("span.math", latex));

export function typesetMath(root) {
  root.querySelectorAll(".math").forEach(typesetElement);
}

const overflowObserver = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    const container = target.closest(".wide");
    const isOverflowing = container.scrollWidth > container.clientWidth + 2;
    container.classList.toggle("overflowing", isOverflowing);
    container.tabIndex = isOverflowing ? 0 : -1;
  }
});

/** Adds a hint after each `.wide` container in `root`. It is visible only while the container overflows. */
export function addScrollHints(root) {
  overflowObserver.disconnect();
  for (const container of root.querySelectorAll(".wide")) {
    container.after(createElement("span.scroll-hint", "Scroll sideways for the rest →"));
    overflowObserver.observe(container);
    // The content is observed too, because it grows when the fonts load.
    for (const content of container.querySelectorAll("table, .katex-html > *")) overflowObserver.observe(content);
  }
}
