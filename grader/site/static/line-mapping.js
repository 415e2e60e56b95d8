// Finds where a line of an earlier version of the code is now, so that an old report's links follow their lines.
// It compares the two texts, because Undo, Restore and another tab replace the whole document.

/** Returns the line number in `newCode` that corresponds to `lineNumber` of `oldCode`. Both start at 1. */
export function mapLineNumber(oldCode, newCode, lineNumber) {
  const [oldLines, newLines] = [oldCode, newCode].map((code) => code.split("\n").map((line) => line.trim()));
  const oldIndex = Math.min(lineNumber, oldLines.length) - 1;
  const matches = matchUnchangedLines(oldLines, newLines);
  const [previousOldIndex, previousNewIndex] = matches.findLast(([index]) => index <= oldIndex) ?? [-1, -1];
  if (previousOldIndex === oldIndex) return previousNewIndex + 1;
  // The line was edited or deleted, so the most similar one between its unchanged neighbours is used.
  const [, nextNewIndex] = matches.find(([index]) => index > oldIndex) ?? [oldLines.length, newLines.length];
  const scores = newLines.slice(previousNewIndex + 1, nextNewIndex).map((line) => getOverlap(line, oldLines[oldIndex]));
  return previousNewIndex + 2 + Math.max(0, scores.indexOf(Math.max(...scores)));
}

/** Returns the pairs of indices of a longest common subsequence of `oldLines` and `newLines`, in order. */
function matchUnchangedLines(oldLines, newLines) {
  // lengths[row][column] is the length of that subsequence for oldLines.slice(row) and newLines.slice(column).
  const lengths = Array.from({ length: oldLines.length + 1 }, () => new Uint32Array(newLines.length + 1));
  for (let row = oldLines.length - 1; row >= 0; row--) {
    for (let column = newLines.length - 1; column >= 0; column--) {
      lengths[row][column] =
        oldLines[row] === newLines[column]
          ? lengths[row + 1][column + 1] + 1
          : Math.max(lengths[row + 1][column], lengths[row][column + 1]);
    }
  }
  const matches = [];
  for (let row = 0, column = 0; row < oldLines.length && column < newLines.length;) {
    if (oldLines[row] === newLines[column]) matches.push([row++, column++]);
    else if (lengths[row + 1][column] > lengths[row][column + 1]) row++;
    else column++;
  }
  return matches;
}

/** Returns the length of the common prefix of `first` and `second`, plus that of their common suffix. */
function getOverlap(first, second) {
  const maxLength = Math.min(first.length, second.length);
  let prefixLength = 0;
  let suffixLength = 0;
  while (prefixLength < maxLength && first[prefixLength] === second[prefixLength]) prefixLength++;
  while (suffixLength < maxLength && first.at(-1 - suffixLength) === second.at(-1 - suffixLength)) suffixLength++;
  return prefixLength + suffixLength;
}
