// Creates CodeMirror editors for Python, and highlights read-only code in the same colours.

import { autocompletion, closeBrackets, closeBracketsKeymap } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap, indentWithTab, isolateHistory } from "@codemirror/commands";
import { python, pythonLanguage } from "@codemirror/lang-python";
import { bracketMatching, indentOnInput, indentUnit, syntaxHighlighting } from "@codemirror/language";
import { EditorState } from "@codemirror/state";
import { EditorView, highlightActiveLine, highlightActiveLineGutter, keymap, lineNumbers } from "@codemirror/view";
import { highlightCode, tagHighlighter, tags } from "@lezer/highlight";
import { hangingIndents, setSuspectLines, suspectLineHighlights } from "./decorations.js";
import { createElement } from "./dom.js";

const highlighter = tagHighlighter([
  { tag: tags.keyword, class: "keyword" },
  { tag: [tags.number, tags.bool, tags.null], class: "literal" },
  { tag: tags.string, class: "string" },
  { tag: tags.comment, class: "comment" },
  { tag: [tags.function(tags.variableName), tags.function(tags.propertyName)], class: "callee" },
]);

/** Returns DOM nodes that show `code` with syntax highlighting. */
export function highlightPython(code) {
  const nodes = [];
  const appendToken = (text, className) => nodes.push(className ? createElement(`span.${className}`, text) : text);
  highlightCode(code, pythonLanguage.parser.parse(code), highlighter, appendToken, () => appendToken("\n"));
  return nodes;
}

/** Returns the code before a view update in which the learner deleted or typed over most of it, or else undefined. */
function getCodeBeforeLargeDeletion({ changes, startState, transactions }) {
  let deletedLength = 0;
  changes.iterChangedRanges((from, to) => {
    deletedLength += to - from;
  });
  const isUserEdit = transactions.some(
    (transaction) => transaction.isUserEvent("input") || transaction.isUserEvent("delete"),
  );
  const isLargeDeletion = deletedLength > Math.max(8, startState.doc.length / 2);
  return isUserEdit && isLargeDeletion ? startState.doc.toString() : undefined;
}

/** Mounts an editor in `parent`. After each edit, `onChange` receives the result of `getCodeBeforeLargeDeletion`. */
export function createEditor(parent, label, onChange) {
  const view = new EditorView({ parent });
  const extensions = [
    python(),
    indentUnit.of("    "),
    syntaxHighlighting(highlighter),
    EditorView.lineWrapping,
    hangingIndents,
    suspectLineHighlights,
    lineNumbers(),
    highlightActiveLine(),
    highlightActiveLineGutter(),
    history(),
    indentOnInput(),
    bracketMatching(),
    closeBrackets(),
    autocompletion({ activateOnTyping: false, icons: false }),
    keymap.of([...closeBracketsKeymap, ...defaultKeymap, ...historyKeymap, indentWithTab]),
    EditorView.contentAttributes.of({ "aria-label": label, "aria-describedby": "escape-hint" }),
    EditorView.updateListener.of((update) => {
      if (update.docChanged) onChange(getCodeBeforeLargeDeletion(update));
    }),
  ];
  return {
    getCode: () => view.state.doc.toString(),
    focus: () => view.focus(),
    /** Starts a new undo history, and does not call `onChange`. */
    loadCode: (code) => view.setState(EditorState.create({ doc: code, extensions })),
    highlightSuspectLines: (lines) => view.dispatch({ effects: setSuspectLines.of(lines) }),
    /** Replaces the whole document, as a single step of the undo history. */
    replaceCode(code) {
      view.dispatch({
        changes: { from: 0, to: view.state.doc.length, insert: code },
        annotations: isolateHistory.of("full"),
      });
      view.focus();
    },
    goToLine(lineNumber) {
      const line = view.state.doc.line(Math.max(1, Math.min(lineNumber, view.state.doc.lines)));
      const effects = EditorView.scrollIntoView(line.to, { y: "center" }); // On a phone, two bars cover the top.
      view.dispatch({ selection: { anchor: line.to }, effects });
      view.focus();
    },
  };
}
