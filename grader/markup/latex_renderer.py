"""Renders LaTeX as Unicode text. A subscript becomes an index, `V[t+1]`, as in the code that the learner writes."""

import re
import unicodedata
from collections.abc import Iterator

from grader.markup.matrix_layout import MatrixLayout, TextBox, join_horizontally

_SYMBOLS = dict(
    pair.split("=", 1)
    for pair in """
    sum=Σ prod=Π int=∫ nabla=∇ partial=∂ infty=∞ cdot=· times=× div=÷ pm=± odot=⊙ circ=∘ ast=* le=≤ leq=≤ ge=≥ geq=≥
    ne=≠ neq=≠ approx=≈ sim=~ propto=∝ equiv=≡ in=∈ notin=∉ to=→ rightarrow=→ leftarrow=← gets=← Rightarrow=⇒ mid=|
    vert=| lvert=| rvert=| Vert=‖ lVert=‖ rVert=‖ |=‖ dots=… ldots=… cdots=… top=T ell=ℓ prime=′ langle=⟨ rangle=⟩
    lfloor=⌊ rfloor=⌋ lceil=⌈ rceil=⌉ lambda=λ Lambda=Λ varepsilon=ε varphi=φ forall=∀ land=∧ lor=∨ lt=< gt=>
    left= right= big= Big= bigl= bigr= Bigl= Bigr= bigg= displaystyle= limits= !=
    vdots=⋮ ddots=⋱ hline= nonumber= notag= subset=⊂ subseteq=⊆ cup=∪ cap=∩ exists=∃ otimes=⊗ implies=⇒ iff=⇔
    """.split()  # noqa: SIM905
) | {",": " ", ";": " ", ":": " ", "quad": "  ", "qquad": "    ", "\\": "; "}
_ACCENTS = {"bar": "\u0304", "overline": "\u0304", "hat": "\u0302", "widehat": "\u0302", "tilde": "\u0303"}
_FONT_COMMAND = re.compile(r"math[a-z]+|text[a-z]*|operatorname|boldsymbol|vec")
_SUPERSCRIPTS = str.maketrans("0123456789-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")
_TOKEN = re.compile(r"\\(?:begin|end)\s*\{[A-Za-z*]+\}|\\[A-Za-z]+|\\.|\s+|.", re.DOTALL)
_ATOM = re.compile(r"[0-9.]+|[∞*]|[^\W\d][\w\u0300-\u036f]*(\[[^\]]*\])?(\([^()]*\))?")
_MAX_DEPTH = 50
_ENVIRONMENTS_WITH_PREAMBLE = ("array", "darray", "alignat", "alignedat", "subarray")
_MATRIX_PLACEHOLDER = "\0"  # Marks the position of a matrix until the surrounding text is rendered.


def render_inline_formula(latex: str) -> str:
    """Render `latex` on one line. The rows of a matrix are separated by semicolons."""
    return _FormulaRenderer(latex, multiline=False).render_box()[0]


def render_display_formula(latex: str) -> list[str]:
    """Render `latex` as lines of text, with each row of a matrix on its own line."""
    return [line.rstrip() for line in _FormulaRenderer(latex, multiline=True).render_box()]


def tokenize_latex(latex: str) -> list[str]:
    """Split `latex` into commands, whitespace and single characters, dropping comments."""
    return _TOKEN.findall(re.sub(r"(?<!\\)%.*\n", "", latex))


def get_environment_name(token: str) -> str:
    """Return the name in a `\\begin{...}` or `\\end{...}` token, or an empty string for any other `token`."""
    return token.partition("{")[2].removesuffix("}")


class _FormulaRenderer:
    """A recursive-descent renderer for one formula or matrix cell. Beyond `_MAX_DEPTH`, tokens are copied verbatim."""

    def __init__(self, latex: str, *, multiline: bool, depth: int = 0) -> None:
        self._tokens = iter(tokenize_latex(latex.replace(_MATRIX_PLACEHOLDER, "")))
        self._multiline = multiline
        self._depth = depth
        self._matrices: list[MatrixLayout] = []  # One for each placeholder in the rendered text.

    def render_box(self) -> TextBox:
        """Render the whole formula. The box has one line unless the renderer is `multiline`."""
        text = _simplify_notation("".join(self._render_token(token, self._depth) for token in self._tokens))
        segments = text.split(_MATRIX_PLACEHOLDER)
        boxes = []
        for index, matrix in enumerate(self._matrices):
            before, after = segments[index].rstrip(), segments[index + 1].lstrip()
            adjacent_characters = before[-1:] + after[:1]
            if not matrix.brackets and adjacent_characters in ("()", "[]", "{}", "||"):
                matrix = matrix._replace(outer_brackets=adjacent_characters)
                segments[index], segments[index + 1] = before[:-1], after[1:]
            boxes.append([segments[index]])
            boxes.append(matrix.render_multiline() if self._multiline else [matrix.render_inline()])
        return join_horizontally([*boxes, segments[-1:]])

    def _render_token(self, token: str, depth: int) -> str:
        """Render `token`, consuming the group or arguments that it introduces."""
        if depth > _MAX_DEPTH:
            return token
        if token == "{":
            return self._render_group(depth)
        if token == "_":
            return f"[{self._render_argument(depth)}]"
        if token == "^":
            exponent = self._render_argument(depth)
            if re.fullmatch(r"-?[0-9]+", exponent):
                return exponent.translate(_SUPERSCRIPTS)
            return f"^{_parenthesize(exponent, max_atom_length=1)}"
        if token.startswith("\\"):
            return self._render_command(token, depth)
        if token.isspace() or token == "~":
            return " "
        return "" if token == "$" else token

    def _render_group(self, depth: int) -> str:
        """Render the tokens up to the closing brace, or up to the end of the formula if there is none."""
        parts = []
        for token in self._tokens:
            if token == "}":
                break
            parts.append(self._render_token(token, depth + 1))
        return "".join(parts)

    def _render_argument(self, depth: int) -> str:
        token = next((token for token in self._tokens if not token.isspace()), "")
        return self._render_token(token, depth + 1).strip()

    def _render_command(self, token: str, depth: int) -> str:
        name = token.removeprefix("\\")
        if name.startswith("begin") and (environment := get_environment_name(token)):
            self._matrices.append(self._parse_matrix(environment.removesuffix("*"), depth))
            return _MATRIX_PLACEHOLDER
        if name in ("frac", "tfrac", "dfrac"):
            numerator = _parenthesize(self._render_argument(depth))
            denominator = _parenthesize(self._render_argument(depth))
            return f"⦅{numerator} / {denominator}⦆"  # `_simplify_notation` replaces or removes these brackets.
        if name == "sqrt":
            return f"√{_parenthesize(self._render_argument(depth))}"
        if name in _ACCENTS:
            return self._render_argument(depth) + _ACCENTS[name]
        if _FONT_COMMAND.fullmatch(name):
            return self._render_token(next(self._tokens, ""), depth + 1)
        if name.isspace():
            return " "
        return _SYMBOLS.get(name, _look_up_greek_letter(name))

    def _parse_matrix(self, environment: str, depth: int) -> MatrixLayout:
        """Consume the body of `environment` and render each of its cells. Empty rows are dropped."""
        body = "".join(_consume_environment_body(self._tokens))
        if environment in _ENVIRONMENTS_WITH_PREAMBLE:
            body = re.sub(r"^\s*\{[^{}]*\}", "", body)
        rows = [
            [_FormulaRenderer(cell, multiline=self._multiline, depth=depth + 10).render_box() for cell in row]
            for row in _split_into_cells(body)
        ]
        empty_row = [[""]]
        return MatrixLayout(environment, [row for row in rows if row != empty_row] or [empty_row])


def _get_nesting_change(token: str) -> int:
    """Return 1 if `token` opens a group or environment, -1 if it closes one, and 0 otherwise."""
    if get_environment_name(token):
        return 1 if token.startswith("\\begin") else -1
    return {"{": 1, "}": -1}.get(token, 0)


def _consume_environment_body(tokens: Iterator[str]) -> Iterator[str]:
    """Yield `tokens` up to the one that closes the current environment, which is consumed but not yielded."""
    nesting_level = 0
    for token in tokens:
        nesting_level += _get_nesting_change(token)
        if nesting_level < 0:
            return
        yield token


def _split_into_cells(body: str) -> list[list[str]]:
    """Split the `body` of an environment into rows of cells, at its top-level row and column separators."""
    body = re.sub(r"\\\\\[[-0-9.]+[a-z]{2}\]", r"\\\\", body)  # Drops a row's spacing argument, such as `[2pt]`.
    rows: list[list[list[str]]] = [[[]]]
    nesting_level = 0
    for token in _TOKEN.findall(body):
        nesting_level += _get_nesting_change(token)
        if token == "\\\\" and nesting_level == 0:
            rows.append([[]])
        elif token == "&" and nesting_level == 0:
            rows[-1].append([])
        else:
            rows[-1][-1].append(token)
    return [list(map("".join, row)) for row in rows]


def _simplify_notation(text: str) -> str:
    """Merge the limits of sums, remove redundant brackets from fractions, and collapse short runs of spaces."""
    # Σ[t=0]^(T-1) becomes Σ[t=0…T-1].
    text = re.sub(
        r"([ΣΠ∫]\[[^\]]*)\]\^(?:\(([^()]*)\)|(\S))", lambda match: f"{match[1]}…{match[2] or match[3]}]", text
    )
    # A fraction that is a whole term needs no parentheses.
    text = re.sub(r"(^|[=(+] ?)⦅([^⦅⦆]*)⦆(?= ?(?:$|[,.)=+]))", r"\1\2", text).replace("⦅", "(").replace("⦆", ")")
    return re.sub(r"(?<=\S) {2,3}(?=\S)", " ", text).strip()


def _parenthesize(text: str, max_atom_length: int = 99) -> str:
    """Put `text` in parentheses, unless it is a single number or symbol of at most `max_atom_length` characters."""
    is_atom = len(text) <= max_atom_length and _ATOM.fullmatch(text)
    return text if is_atom else f"({text})"


def _look_up_greek_letter(name: str) -> str:
    """Return the Greek letter called `name`, or else `name` itself, which is correct for `\\log` and `\\min`."""
    try:
        return unicodedata.lookup(f"GREEK {'CAPITAL' if name[:1].isupper() else 'SMALL'} LETTER {name}")
    except KeyError:
        return name
