// The preferences that this browser remembers.

const STORAGE_KEY = "settings";
const DEFAULTS = { author: "", theme: "", hideNames: false, useShortcuts: true };

export const settings = { ...DEFAULTS, ...JSON.parse(localStorage.getItem(STORAGE_KEY)) };

export function changeSetting(name, value) {
  settings[name] = value;
  localStorage.setItem(
    STORAGE_KEY,
    JSON.stringify({ ...JSON.parse(localStorage.getItem(STORAGE_KEY)), [name]: value }),
  );
}

export const getAuthor = () => settings.author.trim() || document.documentElement.dataset.user;
