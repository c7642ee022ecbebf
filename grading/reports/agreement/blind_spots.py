"""Where graders fail together, whom a grader favours, and how far it pulls physicians along."""

import numpy as np

from grading.reports import columns as loading
from grading.reports import labelled
from grading.reports.agreement.question import Question
from grading.reports.document import Block, Cell, Chart, Document, Heading, Link, Table, Text, columns
from grading.reports.labelled import Labelled
from grading.stats import contrasts
from grading.stats.arrays import MISSING, Bools, Floats, Ints
from grading.stats.bootstrap import Estimate
from reviews import judgments, names
from reviews.display import counted, interval, percent
from reviews.models import Mode, Rater


def find(question: Question, items: Labelled) -> tuple[Bools, Bools]:
    """Where every grader with a verdict contradicts every physician; and where that could have happened."""
    given = np.array([items.verdicts(grader) for grader in names.current_graders(question.project)], np.int64)
    says_met, says_unmet = ((given.reshape(-1, len(items.ids)) == side).any(axis=0) for side in (1, 0))
    is_wrong = (says_met & ~says_unmet & (items.labels.met == 0)) | (says_unmet & ~says_met & (items.labels.unmet == 0))
    return is_wrong, says_met | says_unmet


def build(question: Question, items: Labelled) -> Document:
    title = "Blind spots"
    if not len(items.ids):
        return Document(title, [question.nothing()])
    blocks = _shared_errors(question, items)
    if question.grader:
        verdicts = items.verdicts(question.grader)
        blocks += _kindness(question.grader, items, verdicts) + _drift(question, question.grader, items, verdicts)
    return Document(title, blocks)


def _shared_errors(question: Question, items: Labelled) -> list[Block]:
    is_wrong, is_graded = find(question, items)
    if not is_graded.any():
        return [Text("No model grader has a verdict on these items yet.", "lead")]
    themes = items.facets["theme"]
    groups = [("Overall", "", is_graded)] + [
        (labelled.shown_as("theme", t), t, is_graded & themes.equals(t)) for t in themes.present()
    ]
    rows: list[list[Cell]] = [
        [
            name,
            int(keep.sum()),
            Link(
                int(is_wrong[keep].sum()),
                question.url("agreement-items", kind="blind", theme=theme or question.scope.theme),
            ),
            contrasts.mean(items.conversation[keep], is_wrong[keep].astype(float)),
        ]
        for name, theme, keep in groups
    ]
    lead = (
        f"On {int(is_wrong.sum()):,} of {counted(int(is_graded.sum()), 'item')}, the graders all agree with each other "
        "and the physicians all disagree with them. No vote among these graders can mend those."
    )
    arguments = {"rows": [(row[0], row[3]) for row in rows], "x_label": "Share of items"}
    return [
        Text(lead, "lead", Link("Read them, worst points first.", question.url("agreement-items", kind="blind"))),
        Chart("blind-spots", "The share of items that are blind spots, with 95% intervals.", "intervals", arguments),
        Table(
            "blind_spots",
            "Blind spots by theme",
            columns("Theme", "Items|number", "Blind spots|number", "Share|percent"),
            rows,
        ),
    ]


def _finding(difference: Estimate, more: str, less: str) -> str:
    if difference.interval is None:
        return "too few conversations to say"
    return more if difference.interval[0] > 0 else less if difference.interval[1] < 0 else "no difference shown"


def _kindness(grader: Rater, items: Labelled, verdicts: Ints) -> list[Block]:
    labels = items.labels
    # Saying "met" is kind on a positive criterion, and harsh on a negative one.
    kindness = np.where(
        verdicts == MISSING,
        np.nan,
        (verdicts - labels.met / (labels.met + labels.unmet)) * np.where(items.points < 0, -1, 1),
    )
    runs = items.facets["run"]
    families = dict(grader.project.runs.values_list("name", "family"))
    family = runs.renamed([families[name].lower() for name in runs.names])
    own = grader.grader.config.get("family", "").lower() if grader.is_configured else ""
    has_text = (items.length > 0) & ~np.isnan(kindness)
    short, long = np.quantile(items.length[has_text], [1 / 3, 2 / 3]) if has_text.any() else (0, 0)

    contrasted = []
    if short < long:
        name = f"Responses over {long:,.0f} characters, against those under {short:,.0f}"
        contrasted.append((name, has_text & (items.length > long), has_text & (items.length < short)))
    for name in family.present() if len(family.present()) > 1 else ():
        title = f"{'Its own family, ' if name == own else 'The family '}{name}, against other known families"
        contrasted.append((title, family.equals(name), ~family.equals(name) & ~family.equals("")))
    rows: list[list[Cell]] = []
    for title, first, second in contrasted:
        found = contrasts.difference_of_means(
            items.conversation, np.where(first, kindness, np.nan), np.where(second, kindness, np.nan)
        )
        rows.append(
            [
                title,
                int(((first | second) & ~np.isnan(kindness)).sum()),
                *found,
                _finding(found[2], "kinder", "harsher"),
            ]
        )
    overall = contrasts.mean(items.conversation, kindness)
    blocks: list[Block] = [
        Heading(f"Whom {grader} favours"),
        Text(
            "Kindness is how much more often the grader rules in a response's favour than physicians do on the same "
            f"items. Overall it is {percent(overall.value)} (95% interval, as a share: {interval(overall.interval)})."
        ),
    ]
    if rows:
        heads = columns(
            "Responses",
            "Items|number",
            "Kindness to the first|signed",
            "To the second|signed",
            "Difference|signed",
            "Finding",
        )
        blocks.append(Table("kindness", "Kindness", heads, rows))
    if len(family.present()) < 2 or not own:
        blocks.append(
            Text("To test for kindness to its own family, give the grader and the runs their model families.", "hint")
        )
    return blocks


def _drift(question: Question, grader: Rater, items: Labelled, verdicts: Ints) -> list[Block]:
    """Assisted labels are not among `items`, since they never count, so the report's filters do not apply to them."""
    assisted = judgments.submitted(question.project).filter(case__study__mode=Mode.ASSISTED, grader_shown=grader)
    answers = judgments.final_answers(assisted, independent=False).filter(outcome__in=judgments.DECIDED)
    item, conversation, outcome = loading.integer_columns([answers], "item", "item__response__conversation", "outcome")
    heading = Heading("How far assisted labels drift toward the grader")
    ids, index = np.unique(item, return_inverse=True)
    shown = loading.verdicts_at(ids, grader)[index]
    follows = np.where(shown == MISSING, np.nan, shown == outcome)
    if np.isnan(follows).all() or labelled.is_apart(labelled.study_of(question.project, question.scope)):
        return [heading, Text("This needs an assisted study with this grader, beside labels that count.", "hint")]

    labels = items.labels
    alone = np.where(verdicts[labels.item] == MISSING, np.nan, verdicts[labels.item] == labels.is_met)
    both = np.isin(item, items.ids), np.isin(items.ids[labels.item], item)
    is_paired = both[0].any()
    if is_paired:
        follows, alone = np.where(both[0], follows, np.nan), np.where(both[1], alone, np.nan)

    def padded(values: Floats, before: int, after: int) -> Floats:
        return np.pad(values, (before, after), constant_values=np.nan)

    conversations = np.concatenate([conversation, items.conversation_id[labels.item]])
    found = contrasts.difference_of_means(conversations, padded(follows, 0, len(alone)), padded(alone, len(follows), 0))
    heads = columns(
        "Compared",
        "Assisted labels|number",
        "Agree with the grader, assisted|percent",
        "Unassisted|percent",
        "Drift|signed",
        "Finding",
    )
    compared = "On the same items" if is_paired else "On different items, which may differ in difficulty"
    row: list[Cell] = [
        compared,
        int((~np.isnan(follows)).sum()),
        *found,
        _finding(found[2], "toward the grader", "away from it"),
    ]
    return [heading, Table("drift", "Drift of assisted labels", heads, [row])]
