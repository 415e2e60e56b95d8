// Lists everyone's last edits, each of which can be undone.

import { byId, createElement } from "../../site/static/dom.js";
import { postJson } from "./api.js";
import { course, runInOrder } from "./course.js";
import { reverseActions, synchronize } from "./edits.js";
import { formatCount, formatName, formatTime } from "./format.js";
import { createButton } from "./toast.js";

export function describeSkippedGrades(count) {
  return count ? ` It left ${formatCount(count, "grade")} that someone had changed since.` : "";
}

export async function showHistory(message = "") {
  const actions = await runInOrder(() => postJson("history", {}));
  const notice = message || (actions.length ? "" : "No one has made an edit yet.");
  byId("history").replaceChildren(...(notice ? [createElement("li.notice", notice)] : []), ...actions.map(createItem));
  if (!byId("history-dialog").open) byId("history-dialog").showModal();
}

function createItem({ id, author, time, description, learner }) {
  const row = course.rows.get(learner);
  return createElement(
    "li",
    createElement("span", row ? `${description}: ${formatName(row)}` : description),
    createElement("span.dim", `${author}, ${formatTime(time)}`),
    createButton(".link", "Undo", async () => {
      const message = await runInOrder(() => reverseActions({ actionIds: [id] })).then(
        ({ skippedCount }) => `Undone.${describeSkippedGrades(skippedCount)}`,
        (error) => error.message,
      );
      await synchronize();
      await showHistory(message);
    }),
  );
}
