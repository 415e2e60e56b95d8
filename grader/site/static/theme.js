// Applies the saved colour scheme, and handles the button that toggles it.

import { byId } from "./dom.js";
import { loadRecord, updateRecord } from "./storage.js";

const SETTINGS_RECORD = "/settings"; // A problem id never contains a slash.
const rootStyle = document.documentElement.style;

rootStyle.colorScheme = loadRecord(SETTINGS_RECORD).theme ?? "";

byId("theme").onclick = () => {
  const systemScheme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const currentScheme = rootStyle.colorScheme || systemScheme;
  const newScheme = currentScheme === "dark" ? "light" : "dark";
  rootStyle.colorScheme = newScheme === systemScheme ? "" : newScheme;
  updateRecord(SETTINGS_RECORD, { theme: rootStyle.colorScheme });
};
