"""A limit on the work of drawing one text. It is counted, not timed, so that everyone is shown the same."""

from itertools import takewhile

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.utils import EnvType

# A step is what it takes to read one mark, or one stretch of words between marks.
MAX_STEPS, STEPS_PER_CHARACTER = 20_000, 10
BLOCK_STEPS, CELL_STEPS = 4, 3


class OverBudget(Exception):
    pass


def allowance(text: str) -> EnvType:
    """The environment to parse it in."""
    return {"steps": min(STEPS_PER_CHARACTER * (len(text) + BLOCK_STEPS), MAX_STEPS)}


def spend(env: EnvType, steps: int) -> None:
    env["steps"] -= steps
    if env["steps"] < 0:
        raise OverBudget


def plugin(parser: MarkdownIt) -> None:
    """Its rules match nothing, and are tried before those that do."""
    parser.block.ruler.before("table", "budget", _block, {"alt": ["paragraph"]})
    parser.inline.ruler.before("text", "budget", _span)


def _block(state: StateBlock, line: int, end: int, is_asking: bool) -> bool:
    spend(state.env, BLOCK_STEPS)
    if not is_asking and line + 1 < end:
        spend(state.env, CELL_STEPS * _cells_of_table(state, line, end))
    return False


def _cells_of_table(state: StateBlock, line: int, end: int) -> int:
    """At most. A short row is filled up to the header's width, so a few signs can ask for very many."""
    ruling = state.src[state.bMarks[line + 1] : state.eMarks[line + 1]]
    if "|" not in ruling or ruling.strip("|-: \t"):
        return 0
    rows = takewhile(lambda row: not state.isEmpty(row), range(line + 1, end))
    return len(ruling.strip("| \t").split("|")) * len(list(rows))


def _span(state: StateInline, _is_asking: bool) -> bool:
    spend(state.env, 1)
    return False
