// A short message at the bottom of the page, with an optional button.

import { byId, createElement } from "../../site/static/dom.js";

const DURATION_MS = 8000;
let timer;

export function createButton(selector, label, onClick) {
  const button = createElement(`button${selector}`, label);
  button.type = "button";
  button.addEventListener("click", onClick);
  return button;
}

export function showToast(message, button = null) {
  byId("toast").replaceChildren(createElement("p", message, button));
  clearTimeout(timer);
  timer = setTimeout(() => byId("toast").replaceChildren(), DURATION_MS);
}
