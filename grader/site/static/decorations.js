// CodeMirror decorations: hanging indents for wrapped lines, and highlights for the repair search's suspect lines.

import { countColumn, StateEffect, StateField } from "@codemirror/state";
import { Decoration, EditorView } from "@codemirror/view";

const HANGING_INDENT_COLUMNS = 2;
const MAX_INDENT_COLUMNS = 20; // A larger indent would leave no width for the code on a phone.

/** Indents the continuation of a wrapped line past the line's start, so that it does not look like an outer line. */
export const hangingIndents = EditorView.decorations.compute(["doc"], ({ doc, tabSize }) => {
  const decorations = [];
  let lineStart = 0;
  for (const text of doc.iterLines()) {
    // Tab stops are measured from the margin, so a line indented with tabs hangs by a whole tab.
    const extraColumns = text.startsWith("\t") ? tabSize : HANGING_INDENT_COLUMNS;
    const indentColumns = countColumn(text.match(/^\s*/)[0], tabSize);
    const columns = Math.min(MAX_INDENT_COLUMNS, indentColumns + extraColumns);
    decorations.push(Decoration.line({ attributes: { style: `--hang:${columns}ch` } }).range(lineStart));
    lineStart += text.length + 1;
  }
  return Decoration.set(decorations);
});

/** Its value is a list of `{ line, text, start, end }`, as in a result's `fix.marked`. */
export const setSuspectLines = StateEffect.define();

/** Any edit clears the highlights, because they describe the code as it was before the edit. */
export const suspectLineHighlights = StateField.define({
  create: () => Decoration.none,
  update(highlights, { docChanged, effects, newDoc }) {
    const suspectLines = effects.find((effect) => effect.is(setSuspectLines))?.value;
    if (!suspectLines) return docChanged ? Decoration.none : highlights;
    const ranges = suspectLines.flatMap((suspectLine) => buildHighlights(newDoc.line(suspectLine.line), suspectLine));
    return Decoration.set(ranges, true);
  },
  provide: (field) => EditorView.decorations.from(field),
});

/** Returns decorations for the whole of `editorLine`, and for the code points from `start` to `end` within it. */
function buildHighlights(editorLine, { text, start, end }) {
  const lineHighlight = Decoration.line({ class: "suspect-line" }).range(editorLine.from);
  // If `text` differs, its tabs were expanded, and the columns do not apply to the editor's line.
  if (editorLine.text !== text || end <= start) return [lineHighlight];
  const getOffset = (column) => editorLine.from + [...text].slice(0, column).join("").length;
  return [lineHighlight, Decoration.mark({ class: "suspect-span" }).range(getOffset(start), getOffset(end))];
}
