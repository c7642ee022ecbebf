"""LaTeX formulas as MathML, which browsers draw by themselves. One that might lose anything stays as typed."""

import html
import re
import unicodedata
from collections import Counter
from xml.etree.ElementTree import Element

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline

from reviews.core.markdown import budget

MAX_LENGTH, MAX_LINES = 1000, 20
# Of the text's budget: to convert a formula, and to look for its end.
STEPS_PER_CHARACTER, SEARCH_STEPS = 2, 5
_FORMULA = re.compile(
    rf"\\\[(?P<display>.{{1,{MAX_LENGTH}}}?)\\\]"
    rf"|\$\$(?P<dollars>[^$]{{1,{MAX_LENGTH}}})\$\$"
    rf"|\\\((?P<inline>.{{1,{MAX_LENGTH}}}?)\\\)"
    rf"|\$(?P<dollar>(?!\s)[^$\n]{{1,{MAX_LENGTH}}}(?<!\s))\$(?!\d)",
    re.DOTALL,
)
# Without these, `\[1\]` is a citation and `$5-$10` a price.
_SIGN_OF_LATEX = re.compile(r"\\[A-Za-z]|[\^_]\{")
# LaTeX raises only the 1 of 10^12, and takes the ~ of "~5" for a space.
_MISTYPED = re.compile(r"[\^_][-+\d]\d|(?<![\w}])~\s*\d")
_COMMAND = re.compile(r"\\(?:begin|end)\{[a-z*]+\}|\\sqrt\[\d\]|\\[A-Za-z]+|\\[^%$&#_{}]")
_STRUCTURE = frozenset("{}^_&~\\ \t\n")
_TAGS = frozenset(
    {"mrow", "mi", "mn", "mo", "mtext", "mspace", "mfrac", "msqrt", "mroot", "mstyle", "menclose"}
    | {"msub", "msup", "msubsup", "mover", "munder", "munderover", "mtable", "mtr", "mtd"}
)
_ATTRIBUTES = frozenset({"stretchy", "fence", "form", "accent", "linethickness", "mathvariant"})
_ALIKE = str.maketrans("−∗′", "-*'")
# LaTeX would close up a space between two words or numbers, outside a command and its text.
_GAP = re.compile(r"(?P<kept>\\text[a-z]*\{[^}]*\}|\\[A-Za-z]+\s*)|(?<=\w) +(?=\w)")


def plugin(parser: MarkdownIt) -> None:
    parser.block.ruler.before("table", "formula_lines", _formula_lines, {"alt": ["paragraph"]})
    parser.inline.ruler.before("escape", "formula", _formula)


def _formula_lines(state: StateBlock, line: int, end: int, is_asking: bool) -> bool:
    """Keep the lines of one formula in one paragraph."""
    start = state.bMarks[line] + state.tShift[line]
    found = _FORMULA.match(state.src, start, state.eMarks[min(line + MAX_LINES, end - 1)])
    if found is None or "\n" not in found[0]:
        return False
    after = line + found[0].count("\n") + 1
    if not is_asking:
        state.push("paragraph_open", "p", 1)
        text = state.push("inline", "", 0)
        text.content, text.children = state.src[start : state.eMarks[after - 1]], []
        state.push("paragraph_close", "p", -1)
        state.line = after
    return True


def _formula(state: StateInline, is_asking: bool) -> bool:
    if state.src.startswith(("\\(", "\\["), state.pos):
        budget.spend(state.env, SEARCH_STEPS)
    found = _FORMULA.match(state.src, state.pos, state.posMax)
    if found is None:
        return False
    kind = str(found.lastgroup)
    latex = found[kind]
    if kind == "dollar" and not _SIGN_OF_LATEX.search(latex):
        return False
    if kind in ("display", "dollars") and not (_SIGN_OF_LATEX.search(latex) or "=" in latex):
        return False
    if not is_asking:
        budget.spend(state.env, STEPS_PER_CHARACTER * len(found[0]))
        if drawn := as_mathml(latex, is_display=kind in ("display", "dollars")):
            state.push("html_inline", "", 0).content = drawn
        else:
            state.pending += found[0]
    state.pos = found.end()
    return True


def as_mathml(latex: str, *, is_display: bool) -> str:
    """Empty if it cannot be drawn whole."""
    from latex2mathml.converter import convert_to_element

    if _MISTYPED.search(latex):
        return ""
    spaced = _GAP.sub(lambda found: found["kept"] or r"\,", latex).replace("{aligned}", "{align*}")
    try:
        root = convert_to_element(spaced)
    except Exception:  # it has a class for each kind of fault, and no common one
        return ""
    shown = _plain(html.unescape("".join(root.itertext())))
    typed = Counter(sign for sign in _plain(_COMMAND.sub("", latex)) if sign not in _STRUCTURE)
    if "\\" in shown or typed - Counter(shown) or not all(map(_is_drawn, root[0].iter())):
        return ""
    display = "block" if is_display else "inline"
    return f'<math display="{display}" dir="ltr" alttext="{html.escape(latex.strip())}">{_written(root[0])}</math>'


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).translate(_ALIKE)


def _is_drawn(node: Element) -> bool:
    """Browsers ignore a line break and a strike, either of which changes what a formula says."""
    return node.tag in _TAGS and "linebreak" not in node.attrib and node.get("notation", "box") == "box"


def _written(node: Element) -> str:
    """The library's own output is not escaped."""
    attributes = "".join(f' {name}="{html.escape(value)}"' for name, value in node.items() if name in _ATTRIBUTES)
    if node.tag == "mspace" and not node.get("width", "-").startswith("-"):
        attributes = ' width="0.25em"'
    text = html.escape(html.unescape(node.text or ""))
    return f"<{node.tag}{attributes}>{text}{''.join(map(_written, node))}</{node.tag}>"
