// Makes each divider draggable. It sets --split on its parent to the percentage that the preceding pane takes.

const MIN_PERCENT = 20;
const MAX_PERCENT = 80;
const PERCENT_CHANGE_BY_KEY = { ArrowLeft: -4, ArrowUp: -4, ArrowRight: 4, ArrowDown: 4 };

for (const divider of document.querySelectorAll(".divider")) {
  const parent = divider.parentElement;
  const isVertical = divider.getAttribute("aria-orientation") === "vertical";
  const getSplitPercent = () => Number(divider.getAttribute("aria-valuenow"));
  const setSplitPercent = (percent) => {
    const clampedPercent = Math.min(MAX_PERCENT, Math.max(MIN_PERCENT, percent));
    divider.setAttribute("aria-valuenow", Math.round(clampedPercent * 10) / 10);
    parent.style.setProperty("--split", `${getSplitPercent()}%`);
  };
  setSplitPercent(getSplitPercent());
  divider.onpointerdown = (event) => {
    event.preventDefault();
    divider.setPointerCapture(event.pointerId);
  };
  divider.onpointermove = (event) => {
    if (!divider.hasPointerCapture(event.pointerId)) return;
    const bounds = parent.getBoundingClientRect();
    const fraction = isVertical ? (event.x - bounds.x) / bounds.width : (event.y - bounds.y) / bounds.height;
    setSplitPercent(100 * fraction);
  };
  divider.onkeydown = (event) => {
    const percentChange = PERCENT_CHANGE_BY_KEY[event.key];
    if (percentChange) setSplitPercent(getSplitPercent() + percentChange);
  };
}
