// Shows a problem's lesson: its statement, examples, theory and hints.

import { byId } from "./dom.js";
import { highlightPython } from "./editor.js";
import { addScrollHints, typesetMath } from "./math.js";
import { loadRecord, updateRecord } from "./storage.js";

export function showLesson(problem) {
  const lesson = byId("lesson");
  lesson.replaceChildren(problem.lessonFragment.cloneNode(true));
  lesson.scrollTop = 0;
  typesetMath(lesson);
  addScrollHints(lesson);
  for (const code of lesson.querySelectorAll("code.language-python, pre > code:not([class])")) {
    code.replaceChildren(...highlightPython(code.textContent));
  }
  const hintButton = lesson.querySelector("button.hint");
  if (hintButton) setUpHints(problem.id, [...lesson.querySelector(".hints").children], hintButton);
}

/** Shows the `hints` that the learner has already revealed, and makes `button` reveal the next one. */
function setUpHints(problemId, hints, button) {
  const getRevealedCount = () => Math.min(loadRecord(problemId).hints ?? 0, hints.length);
  const showRevealedHints = () => {
    const revealedCount = getRevealedCount();
    for (const hint of hints.slice(0, revealedCount)) hint.hidden = false;
    button.hidden = revealedCount === hints.length;
    button.textContent = `Show hint ${revealedCount + 1} of ${hints.length}`;
  };
  button.onclick = () => {
    updateRecord(problemId, { hints: getRevealedCount() + 1 });
    showRevealedHints();
    hints[getRevealedCount() - 1].focus();
    button.scrollIntoView({ block: "nearest" });
  };
  showRevealedHints();
}
