"""Other people's Markdown as HTML that loads nothing, runs nothing and hides nothing.

A physician must judge the text that the grader judges. So whatever could be markup and could as well be clinical
notation, such as `15*20*3`, `> 14` or `+ ketones`, is shown as it was typed.
"""

import re
from functools import cache, lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING

from django.utils.html import format_html
from django.utils.safestring import SafeString

from reviews.core.markdown.direction import direction

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

__all__ = ["direction", "paragraphs", "render"]

# The parser drops whatever lies deeper than its own limit, which is higher.
MAX_NESTING = 40


@lru_cache(maxsize=512)
def render(text: str) -> SafeString:
    parser, tokens = _parser(), _parse(text)
    if tokens is None:
        return format_html('<p class="typed" dir="{}">{}</p>', direction(text), text)
    return SafeString(parser.renderer.render(tokens, parser.options, {}))


def paragraphs(text: str) -> list[str]:
    """The text in pieces that can be drawn apart. A list's items are pieces; a table or a block of code is one."""
    tokens = _parse(text)
    if tokens is None:
        return [text]
    outermost = (token for token in tokens if token.level == (1 if token.type == "list_item_open" else 0))
    starts = sorted({token.map[0] for token in outermost if token.map})
    lines = re.split(r"\r\n?|\n", text)
    return ["\n".join(lines[start:end]) for start, end in pairwise([0, *starts[1:], len(lines)])]


def _parse(text: str) -> "list[Token] | None":
    """None if it is too deep or too laborious to draw, and is to be shown as it was typed."""
    from reviews.core.markdown import budget

    try:
        tokens = _parser().parse(text, budget.allowance(text))
    except budget.OverBudget:
        return None
    return None if any(token.level > MAX_NESTING for token in tokens) else tokens


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    from reviews.core.markdown import blocks, budget, formulas, spans

    parser = MarkdownIt("js-default", {"breaks": True})
    parser.disable(["image", "link", "autolink", "reference", "entity", "strikethrough"])
    parser.disable(["code", "blockquote", "lheading"])
    return parser.use(budget.plugin).use(blocks.plugin).use(spans.plugin).use(formulas.plugin)
