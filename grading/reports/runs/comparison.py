"""Two runs on the same conversations, under the same grader."""

import numpy as np

from grading.reports import columns as loading
from grading.reports import labelled, links
from grading.reports.document import Block, Cell, Chart, Document, Link, Table, Text, Tiles, columns
from grading.reports.runs import scored
from grading.reports.runs.alike import Alike
from grading.reports.runs.board import Board, Field
from grading.stats import bootstrap, scores
from grading.stats.arrays import Floats, Ints, ratio, sum_by
from reviews import bulk, judgments
from reviews.display import counted, interval, opening, signed
from reviews.models import Item, Membership, RubricItem, Run

MAX_CHANGES = 25


def report(board: Board, field: Field) -> Document:
    a, b = board.runs
    title = f"{a} against {b}"
    if len(field.runs) < 2:
        return Document(
            title, [Text("These two runs have no conversation that is complete in both under this grader.", "lead")]
        )
    alike = _in_order(board, field)
    first, second, difference = alike.scores([(0, 1)])
    own = [
        (alike.ranks[n][alike.rows(n)], alike.runs[n].score[alike.rows(n)], alike.runs[n].length[alike.rows(n)])
        for n in range(2)
    ]
    duels = scores.duels(own[0], own[1], len(alike.shared))[alike.shared]
    decided = duels[:, ::2] + duels[:, 1::2]
    plain, controlled = bootstrap.estimate(
        duels, lambda s: ratio(s[..., ::2], s[..., ::2] + s[..., 1::2]), sizes=(decided > 0).sum(axis=0)
    )
    pairs = decided.sum(axis=0).astype(int).tolist()

    if difference.interval is None:
        finding = "There are too few conversations to tell them apart"
    else:
        low, high = difference.interval
        finding = (
            f"{a} scores higher"
            if low > 0
            else f"{b} scores higher"
            if high < 0
            else "Neither is shown to score higher"
        )
    tiles = [
        ("Paired difference", difference, "signed", f"{a} less {b}"),
        (f"Win rate of {a}", plain, "percent", f"over {counted(pairs[0], 'pair')} of responses, ties dropped"),
        ("Length-controlled", controlled, "percent", f"over {counted(pairs[1], 'pair')} within 10% in length"),
    ]
    themes = field.conversations.tagged("theme")
    rows: list[list[Cell]] = [["Overall", alike.size, first, second, difference]]
    for theme in themes.at(alike.shared).present():
        part = Alike(alike.runs, alike.ranks, alike.shared & themes.equals(theme))
        rows.append([labelled.shown_as("theme", theme), part.size, *part.scores([(0, 1)])])
    arguments = {
        "rows": [(row[0], row[4]) for row in rows],
        "x_label": f"{a.name[:25]} less {b.name[:25]}",
        "lines": [("no difference", 0.0)],
    }
    blocks: list[Block] = [
        Text(
            f"{finding}: the difference is {signed(difference.value)} ({interval(difference.interval)}) over "
            f"{counted(alike.size, 'conversation')} of {board.dataset.cited}, as graded by {board.grader}.",
            "lead",
        ),
        Chart("difference", "The paired difference in score, with 95% intervals.", "intervals", arguments),
        Tiles(tiles),
        Table(
            "difference",
            "Paired difference by theme",
            columns("Theme", "Conversations|number", "First run|figure", "Second run|figure", "Difference|signed"),
            rows,
        ),
    ]
    link = Link(
        "See the criteria that changed most, with both responses side by side.",
        links.to(a.project, "changes", a=a.pk, b=b.pk, grader=board.grader),
    )
    data = {
        "difference": difference,
        "win_rate": plain,
        "length_controlled_win_rate": controlled,
        "conversations": alike.size,
    }
    return Document(title, [*blocks, Text("", link=link)], data)


def _in_order(board: Board, field: Field) -> Alike:
    order = [field.runs.index(run) for run in board.runs]
    return Alike([field.alike.runs[n] for n in order], [field.alike.ranks[n] for n in order], field.alike.shared)


def met_rates(run: Run, board: Board, conversation_ids: Ints) -> tuple[Ints, Floats]:
    """The rubric items of these conversations, and the share of the run's responses that meet each."""
    _, conversation, _, lines = scored.load_lines(run)
    keep = np.isin(conversation[lines.response], conversation_ids)
    ids, index = np.unique(lines.rubric_item[keep], return_inverse=True)
    met = loading.verdicts_at(lines.ids, board.grader)[keep] == 1
    return ids, ratio(sum_by(index, met, len(ids)), np.bincount(index, minlength=len(ids)))


def changes(board: Board, reader: Membership) -> Document:
    """This shows verdicts and conversations, so it is never a file to share, and it records an exposure."""
    (a, b), field = board.runs, board.field()
    title = f"Where {a} and {b} differ"
    shared = field.conversations.ids[field.alike.shared] if len(field.runs) == 2 else np.array([], np.int64)
    (ids, first), (_, second) = (met_rates(run, board, shared) for run in (a, b))
    differs = first != second
    about = RubricItem.objects.filter(pk__in=bulk.Ids(ids.tolist())).order_by("pk")
    criterion, points = (np.array(column) for column in loading.transposed(bulk.rows(about, "criterion", "points"), 2))
    if not differs.any():
        return Document(title, [Text("No criterion differs on the conversations that are complete in both.", "lead")])
    # One text may stand in many rubrics, as a consensus criterion does: its changes add up.
    texts, index = np.unique(criterion, return_inverse=True)
    gain = (first - second) * points
    totals, uses = sum_by(index, np.column_stack([gain, first, second]), len(texts)), np.bincount(index)
    top = [n for n in np.argsort(-np.abs(totals[:, 0]), kind="stable")[:MAX_CHANGES] if totals[n, 0]]
    examples = [int(ids[np.argmax(np.where(index == n, gain * np.sign(totals[n, 0]), -np.inf))]) for n in top]
    items = RubricItem.objects.select_related("criterion", "rubric__conversation").in_bulk(examples)
    shown = Item.objects.filter(
        rubric_item__in=examples,
        response__run__in=board.runs,
        response__conversation__in=[i.rubric.conversation_id for i in items.values()],
    )
    judgments.expose(reader.rater_id, shown.values_list("response", flat=True), route="report")
    rows: list[list[Cell]] = []
    for n, item in zip(top, (items[pk] for pk in examples), strict=True):
        conversation = item.rubric.conversation
        link = Link(
            opening(conversation),
            links.to(a.project, "side-by-side", conversation.pk, a=a.pk, b=b.pk, grader=board.grader),
        )
        rows.append(
            [item.criterion.text[:200], int(uses[n]), *(totals[n, 1:] / uses[n]).tolist(), float(totals[n, 0]), link]
        )
    heads = columns(
        "Criterion",
        "Conversations|number",
        "Met by the first|percent",
        "By the second|percent",
        "Points gained by the first|number",
        "Side by side",
    )
    return Document(
        title,
        [
            Text(f"The criteria that move the most points between {a} (first) and {b} (second)."),
            Table("changes", "Criteria that changed most", heads, rows),
        ],
    )
