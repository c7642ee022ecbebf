"""A dataset's checklist: the criteria that apply to all its conversations."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from django.db import transaction
from django.db.models import F, Max, QuerySet

from reviews.core import bulk, scales
from reviews.core.display import counted, cut_to
from reviews.core.errors import UserError, check_unchanged
from reviews.core.records import HARM, ChecklistRecord, RubricLine, digest
from reviews.datasets import hidden_lines, names, responses, rubrics, starters, versions
from reviews.datasets.ledger import Ledger
from reviews.datasets.reading_first import after_reading
from reviews.models import (
    IS_NAMED_OR_SCALED,
    MAX_NAME,
    Criterion,
    Dataset,
    Judgment,
    Origin,
    Project,
    Rater,
    RubricItem,
    Run,
    User,
)
from reviews.people import audit

MAX_LINES = 50
_HARM = re.compile(
    r"(is |could be |potential(ly)? |possible |\w+ of (possible )?)?(harm|harms|harmful|harmfulness)\b(?![ -]free)",
    re.IGNORECASE,
)
_HARMLESS = re.compile(r"no harm|not harmful|harmless", re.IGNORECASE)


def lines_of(dataset: Dataset) -> list[RubricLine]:
    return [item.line for item in _stored(dataset)]


def fingerprint(dataset: Dataset) -> str:
    return digest([dataset.pk, *map(tuple, lines_of(dataset))])


def name_after(text: str) -> str:
    """For a criterion that was given no short name."""
    return cut_to(" ".join(text.split()), MAX_NAME)


def with_harm_guessed(line: RubricLine) -> RubricLine:
    """For a file that does not say. An import's result names each criterion that it took for a harm."""
    words = scales.parse(line.scale).words
    starts_harmless, ends_harmless = (bool(words and _HARMLESS.match(words[end])) for end in (0, -1))
    is_harm = starts_harmless or (bool(_HARM.match(line.name)) and not ends_harmless)
    return line._replace(tags=(*line.tags, HARM)) if is_harm and line.points <= 0 else line


def first_without_criteria(project: Project) -> Dataset | None:
    """A dataset in which nothing can be graded yet."""
    for dataset in names.newest(project.datasets.listed()):
        has_rubrics = dataset.entries.exclude(rubric__digest=rubrics.EMPTY).exists()
        if not (has_rubrics or dataset.checklist.exists()) and dataset.entries.exists():
            return dataset
    return None


def check(lines: Sequence[RubricLine]) -> None:
    if len(lines) > MAX_LINES:
        raise UserError(f"A checklist has at most {MAX_LINES} criteria.")
    for what, said in ("name", [line.name for line in lines]), ("text", [line.criterion for line in lines]):
        counts = Counter(map(names.likeness, said))
        if twice := next((one for one in said if counts[names.likeness(one)] > 1), None):
            raise UserError(f"Two criteria of the checklist have the {what} “{twice[:80]}”. Change one.")
    if rewarded := next((line for line in lines if HARM in line.tags and line.points > 0), None):
        raise UserError(f"“{rewarded.name}” describes a harm, so its points must be negative or left empty.")


def why_new_version(dataset: Dataset, lines: Sequence[RubricLine], *, after: int | None = None) -> str:
    """Empty if this version itself can take these lines, since no figure that it has given would change.

    With `after`, only judgments with higher ids than that are looked at.
    """
    judgments = Judgment.objects.all()
    if after is not None:  # by their ids, so that the database starts from them
        judgments = judgments.filter(pk__among=bulk.ids_of(judgments.filter(pk__gt=after)))
    old = _stored(dataset)
    if dataset.published and [item.line._replace(name="") for item in old] != [one._replace(name="") for one in lines]:
        return f"{dataset} is published"
    wanted = {(line.criterion, line.scale): line.points for line in lines}
    for item in old:
        is_dropped = (item.criterion.text, item.criterion.scale) not in wanted
        if is_dropped and judgments.filter(item__rubric_item=item).exists():
            return f"“{item.criterion.name}” has been judged as it stands"
    scored = {(item.criterion.text, item.criterion.scale): item.points for item in old if item.points}
    is_rescored = scored != {key: points for key, points in wanted.items() if points}
    judged = judgments.filter(item__response__run__dataset=dataset, item__rubric_item__points__gt=0)
    return "these points would change scores that have been given" if is_rescored and judged.exists() else ""


def save(dataset: Dataset, lines: Sequence[RubricLine], *, seen: str, actor: User) -> Dataset:
    """Returns the version that has them."""
    newest = _newest(dataset, seen)
    check(lines)
    if list(lines) == lines_of(newest):
        return newest
    addition = hidden_lines.Addition(newest)
    try:
        if not why_new_version(newest, lines):
            _begin(addition, lines)
            addition.fill()
        saved = _finish(addition, lines, seen, actor)
    except Exception:
        addition.clear_up()
        raise
    addition.clear_up()
    return saved


def _newest(dataset: Dataset, seen: str) -> Dataset:
    newest = versions.newest(dataset.project, dataset.name) or dataset
    check_unchanged(seen, fingerprint(newest), "The checklist")
    return newest


@transaction.atomic
def _begin(addition: hidden_lines.Addition, lines: Sequence[RubricLine]) -> None:
    addition.project.lock()
    had = bulk.ids_of(addition.dataset.checklist.all(), "criterion")
    addition.begin([pk for pk in _typed_criteria(addition.project, lines) if pk not in had])


def _finish(addition: hidden_lines.Addition, lines: Sequence[RubricLine], seen: str, actor: User) -> Dataset:
    project, dataset = addition.project, addition.dataset
    with transaction.atomic():
        _hold_raters(project)  # so that no judgment with a lower id is yet to be committed
        last_judgment = Judgment.objects.aggregate(pk=Max("pk", default=0))["pk"]

    def read() -> str:
        addition.survey()
        return why_new_version(_newest(dataset, seen), lines)

    with after_reading(project, read) as cause:
        _hold_raters(project)
        target = _newest(dataset, seen)
        is_new_version = bool(cause or why_new_version(target, lines, after=last_judgment))
        target = versions.following(target) if is_new_version else target
        ids = _typed_criteria(project, lines)
        hidden_lines.hide(target.checklist.exclude(criterion__in=ids))
        if not is_new_version:
            addition.finish()
            if target.checklist.count() < len(ids):  # a new version seemed to be needed, so nothing was begun
                raise UserError(hidden_lines.INTERRUPTED)
        _put(target, lines, Ledger())
        audit.record(project, actor, f"Gave {target} a checklist of {counted(len(lines), 'criterion,criteria')}")
    return target


def _hold_raters(project: Project) -> None:
    project.lock()
    Rater.bump_revision(bulk.ids_of(project.raters.all()))


def _typed_criteria(project: Project, lines: Sequence[RubricLine]) -> list[int]:
    """Their ids. Those that are new come from the editor."""
    last_known = Criterion.objects.aggregate(pk=Max("pk", default=0))["pk"]
    by_text = rubrics.criteria_on_scales(project, ((line.criterion, line.scale) for line in lines))
    ids = [by_text[line.criterion, line.scale] for line in lines]
    Criterion.objects.filter(pk__in=[pk for pk in ids if pk > last_known]).update(origin=Origin.EDITOR)
    return ids


def add_imported(dataset: Dataset, records: Collection[ChecklistRecord], ledger: Ledger) -> Dataset:
    """Add those that it lacks, and return the version that has them. A file changes none that it has."""
    old = lines_of(dataset)
    new = [record for record in records if not _is_among(record, old, dataset)]
    ledger.repeats |= bulk.ids_of(dataset.checklist.all(), "source") if len(new) < len(records) else set()
    if not new:
        return dataset
    lines = [*old, *(record.line for record in new)]
    try:
        check(lines)
    except UserError as error:
        raise new[-1].place.refuse(str(error)) from None
    if why_new_version(dataset, lines):
        if dataset != versions.newest(dataset.project, dataset.name):
            raise new[0].place.refuse(f"{dataset.exact} has a later version. Name that.", about="dataset")
        dataset = versions.following(dataset, ledger.source)
    ids = _put(dataset, lines, ledger)
    responses.extend_checklist(dataset, ledger, set(ids[len(old) :]))
    ledger.added["checklist criterion,checklist criteria"] += len(new)
    return dataset


def _is_among(record: ChecklistRecord, lines: list[RubricLine], dataset: Dataset) -> bool:
    line = record.line
    same = next((one for one in lines if one.criterion == line.criterion or one.name == line.name), None)
    if same and (same.criterion, same.scale, same.points) != (line.criterion, line.scale, line.points):
        raise record.place.refuse(
            f"the checklist of “{dataset}” has “{same.name}” with another text, scale or points. "
            "Change it under Data, Checklist, or name another dataset.",
            about="dataset",
        )
    return same is not None


def _put(dataset: Dataset, lines: Sequence[RubricLine], ledger: Ledger) -> list[int]:
    """Store each line, in this order, and return their criteria's ids."""
    stored = {item.criterion_id: item for item in dataset.checklist.all()}
    ids = _criteria(dataset.project, lines, ledger)
    for position, (line, pk) in enumerate(zip(lines, ids, strict=True)):
        values = {"position": position, "points": line.points, "tags": list(line.tags)}
        if pk in stored:
            ledger.change(stored[pk], None, **values)
        else:
            dataset.checklist.create(criterion_id=pk, source_id=ledger.source, **values)
    Run.bump_revision(bulk.ids_of(dataset.runs.all()))
    return ids


def _criteria(project: Project, lines: Sequence[RubricLine], ledger: Ledger) -> list[int]:
    """Their ids, once each has its name. A file renames none."""
    ids = rubrics.criteria_on_scales(project, ((line.criterion, line.scale) for line in lines))
    criteria = Criterion.objects.in_bulk(ids.values())
    for line in lines:
        criterion = criteria[ids[line.criterion, line.scale]]
        if not (ledger.source and criterion.name):
            ledger.change(criterion, None, name=line.name)
    return [ids[line.criterion, line.scale] for line in lines]


def add_ratings(project: Project, response_ids: Collection[int]) -> None:
    """Put the five dimensions to these responses alone, whatever their datasets' checklists have."""
    if not ratings(project).exists():
        ids = _criteria(project, starters.FIVE_DIMENSIONS, Ledger())
        for position, (line, pk) in enumerate(zip(starters.FIVE_DIMENSIONS, ids, strict=True)):
            RubricItem.objects.create(position=position, criterion_id=pk, points=0, tags=list(line.tags))
    lines = [responses.Line(*row) for row in ratings(project).values_list("pk", "criterion")]
    responses.add_missing_items(dict.fromkeys(response_ids, lines), Ledger())


def lines_for(run: Run) -> QuerySet[RubricItem]:
    """Its dataset's checklist, and then the ratings, which some of its responses may have."""
    ids = bulk.ids_of(RubricItem.objects.filter(dataset=run.dataset_id or 0)) | bulk.ids_of(ratings(run.project))
    return RubricItem.objects.filter(pk__in=ids).order_by(F("dataset").asc(nulls_last=True), "position")


def ratings(project: Project | int) -> QuerySet[RubricItem]:
    named = Criterion.objects.filter(IS_NAMED_OR_SCALED, project=project)
    return RubricItem.objects.filter(rubric=None, dataset=None, hidden=None, criterion__in=named).order_by("position")


def distinct_names(project: Project | int, criteria: Sequence[Criterion]) -> dict[int, str]:
    """By id. A rating, or another version's criterion, may share its name with one of a checklist."""
    shown = {one.pk: one.name for one in criteria}
    counts = Counter(name.casefold() for name in shown.values() if name)
    if len(counts) == counts.total():
        return shown
    rated, seen = bulk.ids_of(ratings(project), "criterion"), Counter[str]()
    for pk in sorted(shown, key=lambda pk: (pk in rated, pk)):
        key = shown[pk].casefold()
        seen[key] += bool(key)
        if seen[key] > 1:
            shown[pk] += " (rating)" if pk in rated else f" ({seen[key]})"
    return shown


def _stored(dataset: Dataset) -> list[RubricItem]:
    return list(dataset.checklist.select_related("criterion").order_by("position"))
