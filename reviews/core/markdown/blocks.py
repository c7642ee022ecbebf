"""Paragraphs, headings, lists, tables and code, with every sign and cell that was typed."""

import html
import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_block.table import escapedSplit
from markdown_it.rules_core import StateCore
from markdown_it.token import Token
from markdown_it.utils import EnvType

from reviews.core.markdown import budget
from reviews.core.markdown.direction import direction

_ARITHMETIC = re.compile(r"(?<![0-9A-Za-z.])([0-9A-Za-z.]+(?: ?[*^×/=] ?[0-9A-Za-z.]*[0-9A-Za-z])+)")


def plugin(parser: MarkdownIt) -> None:
    parser.block.ruler.before("paragraph", "line_ends", _ends_paragraph, {"alt": ["paragraph"]})
    parser.core.ruler.after("block", "restore", _restore)
    parser.core.ruler.push("fit_page", _fit_page)


def _ends_paragraph(state: StateBlock, line: int, _end: int, is_asking: bool) -> bool:
    """Criteria put one newline between paragraphs. CommonMark would fold all that follows a list into its last item."""
    return is_asking and (state.level == 0 or state.sCount[line] < state.blkIndent)


def _restore(state: StateCore) -> None:
    """Put back what the parser has taken for markup, or has dropped."""
    lines = state.src.split("\n")
    restored: list[Token] = []
    row: Token | None = None
    cells = 0
    for before, token in zip([None, *state.tokens], state.tokens, strict=False):
        if token.type == "tr_open":
            row, cells = token, 0
        elif token.type == "td_open":
            cells += 1
        elif token.type == "tr_close" and cells and row and row.map:
            restored += _further_cells(lines[row.map[0]], cells, state.env)
        elif token.type == "inline" and before and before.type == "heading_open" and token.map:
            token.content = _heading(lines[token.map[0]], before.markup)
        elif token.type == "fence" and token.info.strip():
            token.content, token.info = f"{token.info.strip()}\n{token.content}", ""
        restored.append(token)
        if token.type == "list_item_open":
            restored.append(_marker(token))
    state.tokens = restored


def _further_cells(line: str, shown: int, env: EnvType) -> Iterator[Token]:
    """Those beyond the width of the table's header."""
    cells = escapedSplit(line.strip().removeprefix("|"))
    for cell in filter(str.strip, cells[shown:]):
        budget.spend(env, budget.CELL_STEPS)
        yield Token("td_open", "td", 1, level=1)
        yield Token("inline", "", 0, level=2, content=cell.strip(), children=[])
        yield Token("td_close", "td", -1, level=1)


def _heading(line: str, markup: str) -> str:
    """A single # stays, since clinicians write it for "number" and for "fracture"."""
    text = line.partition(markup)[2].strip()
    return f"# {text}" if markup == "#" else text or markup


def _marker(item: Token) -> Token:
    """As text, since a browser would number 1, 5 as 1, 2 and draw one bullet for both + and -."""
    sign = "•" if item.markup == "*" else f"{item.info}{item.markup}"
    return Token("html_block", "", 0, level=item.level + 1, content=f'<span class="marker">{sign} </span>')


def _fit_page(state: StateCore) -> None:
    open_blocks: list[tuple[Token, list[Token]]] = []
    for token in state.tokens:
        if token.type in ("heading_open", "heading_close"):  # keep the page's own outline intact
            token.tag = "p"
        if token.type == "heading_open":
            token.attrSet("class", "heading")
        if token.type == "table_open":  # it may scroll sideways, so keyboards must reach it
            token.attrSet("tabindex", "0")
        if style := token.attrs.pop("style", None):  # the content security policy forbids inline styles
            token.attrSet("class", str(style).rpartition(":")[2])
        if token.level == 0 and token.nesting == 1:
            open_blocks.append((token, []))
        elif token.type == "inline":
            open_blocks[-1][1].append(token)
    for block, texts in open_blocks:
        block.attrSet("dir", direction(" ".join(text.content for text in texts)))
        for text in texts if block.attrGet("dir") == "rtl" else ():
            for child in text.children or ():
                _keep_arithmetic_in_order(child)


def _keep_arithmetic_in_order(token: Token) -> None:
    """Amid right-to-left text, a browser would draw `11*10^9/L` as `L/9^10*11`."""
    if token.type == "text":
        parts = map(html.escape, _ARITHMETIC.split(token.content))
        token.type = "html_inline"
        token.content = "".join(f'<bdi dir="ltr">{part}</bdi>' if n % 2 else part for n, part in enumerate(parts))
