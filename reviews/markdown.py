"""Other people's Markdown as HTML that loads nothing, runs nothing and hides nothing."""

from functools import cache, lru_cache
from typing import TYPE_CHECKING

from django.utils.safestring import SafeString

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import StateBlock
    from markdown_it.rules_core import StateCore


@lru_cache(maxsize=512)
def render(text: str) -> SafeString:
    return SafeString(_parser().render(text))


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    parser = MarkdownIt("js-default", {"breaks": True})
    # Link definitions would vanish from the page, and indented lists would turn into code.
    parser.disable(["image", "reference", "code"])
    parser.block.ruler.before("paragraph", "line_ends", _ends_paragraph, {"alt": ["paragraph"]})
    parser.core.ruler.push("fit_page", _fit_page)
    return parser


def _ends_paragraph(state: "StateBlock", line: int, _end: int, is_asking: bool) -> bool:
    """Criteria put one newline between paragraphs. CommonMark would fold all that follows a list into its last item."""
    return is_asking and (state.level == 0 or state.sCount[line] < state.blkIndent)


def _fit_page(state: "StateCore") -> None:
    for token in state.tokens:
        if token.type in ("heading_open", "heading_close"):  # keep the page's own outline intact
            token.tag = "p"
        if token.type == "heading_open":
            token.attrSet("class", "heading")
        if token.level == 0 and token.nesting == 1:
            token.attrSet("dir", "auto")
        if token.type == "table_open":  # it may scroll sideways, so keyboards must reach it
            token.attrSet("tabindex", "0")
        if style := token.attrs.pop("style", None):  # the content security policy forbids inline styles
            token.attrSet("class", str(style).rpartition(":")[2])
        for child in token.children or ():
            if child.type == "link_open":
                child.attrs |= {"target": "_blank", "rel": "noopener noreferrer"}
