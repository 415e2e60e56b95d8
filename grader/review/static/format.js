// Formats and parses the text of the page.

import { settings } from "./settings.js";

export const formatCount = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const formatPoints = (points) => (points === null ? "" : String(Number(points.toFixed(4))));

export const formatSignedPoints = (points) => (points > 0 ? "+" : "") + formatPoints(points).replace("-", "−");

export const formatName = (row) => (settings.hideNames ? `Learner ${row.alias}` : row.learner);

export const formatTime = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

/** Returns the number in `text`, which may have a decimal comma, or null unless it is from `min` to `max`. */
export function parsePoints(text, min, max) {
  const normalized = text.trim().replace("−", "-").replace(",", ".");
  const points = /^[-+]?(\d+\.?\d*|\.\d+)$/.test(normalized) ? Number(normalized) : Number.NaN;
  return points >= min && points <= max ? points : null;
}
