// The two tabs below the editor, and the button that scrolls between the lesson and the editor on a narrow screen.

import { byId } from "./dom.js";

const tabs = [...document.querySelectorAll("[role=tab]")];
const getPanel = (tab) => byId(tab.getAttribute("aria-controls"));

export function showTabPanel(panel) {
  for (const tab of tabs) {
    const isSelected = getPanel(tab) === panel;
    tab.ariaSelected = String(isSelected);
    getPanel(tab).hidden = !isSelected;
  }
}

for (const [index, tab] of tabs.entries()) {
  const otherTab = tabs[1 - index];
  tab.onclick = () => showTabPanel(getPanel(tab));
  tab.onkeydown = ({ key }) => {
    if (key !== "ArrowLeft" && key !== "ArrowRight") return;
    otherTab.focus();
    otherTab.click();
  };
}

let isEditorVisible = false;
let lessonScrollY = 0;

const workspaceObserver = new IntersectionObserver(
  (entries) => {
    isEditorVisible = entries.at(-1).isIntersecting;
    byId("pane-toggle").textContent = isEditorVisible ? "Lesson" : "Editor";
  },
  { rootMargin: "0px 0px -50% 0px" },
);
workspaceObserver.observe(byId("workspace"));

byId("pane-toggle").onclick = () => {
  if (isEditorVisible) {
    scrollTo(0, lessonScrollY);
  } else {
    lessonScrollY = scrollY;
    byId("workspace").scrollIntoView();
  }
};
addEventListener("hashchange", () => {
  lessonScrollY = 0;
});
