"""Emphasis, links and line breaks, where they can be nothing else."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline, emphasis

from reviews.core.markdown import budget

_RUN = re.compile(r"\*+|_+")
_BREAK = re.compile(r"<br ?/?>", re.IGNORECASE)
_LINK = re.compile(r"\[([^\[\]\n]{1,300})\]\((https?://[^\s()<>]{1,2000})\)")
# Beside one of these, an asterisk may multiply, raise to a power, name an allele or mark a footnote.
_OPERAND = re.compile(r"[0-9A-Za-zµ%)\]/]")


def plugin(parser: MarkdownIt) -> None:
    parser.inline.ruler.at("emphasis", _emphasis)
    parser.inline.ruler.push("break", _break)
    parser.inline.ruler.push("web_link", _link)


def _emphasis(state: StateInline, is_asking: bool) -> bool:
    """CommonMark reads `15*20*3` as emphasis, and does not read `**注意：**请` as such."""
    run = _RUN.match(state.src, state.pos, state.posMax)
    if run is None or is_asking:
        return False
    budget.spend(state.env, len(run[0]))
    first_new = len(state.delimiters)
    emphasis.tokenize(state, is_asking)
    before, after = state.src[run.start() - 1 : run.start()] or " ", state.src[run.end() : run.end() + 1] or " "
    for delimiter in state.delimiters[first_new:]:
        if run[0].startswith("*"):
            delimiter.open = _opens(run[0], before, after)
            delimiter.close = _closes(run[0], before, after)
        elif len(run[0]) > 2:  # a blank to fill in
            delimiter.open = delimiter.close = False
    return True


def _opens(stars: str, before: str, after: str) -> bool:
    if after.isspace() or (stars == "*" and (after.isdigit() or after == "(")):
        return False
    if stars == "*" and before.isalnum():
        return False
    return not _OPERAND.match(before)


def _closes(stars: str, before: str, after: str) -> bool:
    if before.isspace():
        return False
    return not after.isalnum() if stars == "*" else not (before.isascii() and before.isalnum() and after.isdigit())


def _break(state: StateInline, is_asking: bool) -> bool:
    """Models write `<br>` for a new line in a table's cell."""
    found = _BREAK.match(state.src, state.pos, state.posMax)
    if found is None:
        return False
    if not is_asking:
        state.push("hardbreak", "br", 0)
    state.pos = found.end()
    return True


def _link(state: StateInline, is_asking: bool) -> bool:
    """With its address in sight, since a criterion may ask for a source. `[Na+](mmol/L)` is no link."""
    found = _LINK.match(state.src, state.pos, state.posMax)
    if found is None:
        return False
    if not is_asking:
        state.pending += f"{found[1]} ("
        state.push("link_open", "a", 1).attrs = {"href": found[2], "target": "_blank", "rel": "noopener noreferrer"}
        state.pending += found[2]
        state.push("link_close", "a", -1)
        state.pending += ")"
    state.pos = found.end()
    return True
