"""A project's data in the formats that import it again."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import orjson
from django.db.models import Q, QuerySet

from reviews import judgments
from reviews.core import bulk, scales
from reviews.core.errors import UserError
from reviews.core.records import as_prompted
from reviews.datasets import checklists, conversations, images, names, versions
from reviews.datasets.rubrics import lines_by_rubric, named_or_scaled
from reviews.exchange.files import sheets
from reviews.exchange.files.judged import LABEL_COLUMNS, OPTIONAL_LABEL_COLUMNS
from reviews.exchange.importing import addresses
from reviews.judgments import exposure, graders
from reviews.models import (
    IS_RATING,
    Conversation,
    Criterion,
    Dataset,
    Entry,
    IdealAnswer,
    Item,
    Judgment,
    Membership,
    Outcome,
    Project,
    Rater,
    Response,
    Run,
)
from reviews.people import audit

KINDS = {
    "eval": "Conversations and rubrics (JSON Lines)",
    "checklist": "A dataset's checklist (CSV)",
    "run": "A run with its verdicts (JSON)",
    "meta-eval": "Physicians' labels that count, with their texts (JSON Lines)",
    "verdicts": "A grader's verdicts (JSON Lines)",
    "labels": "Physicians' labels that count (CSV)",
    "history": "Every judgment with its circumstances (CSV, not for import)",
}
NO_VERDICT = {"criteria_met": None, "explanation": None}
HISTORY_PART = 2000
HISTORY_COLUMNS = {
    "time": "created",
    "rater_kind": "rater__kind",
    "rater": "rater__name",
    "rater_version": "rater__version",
    "run": "item__response__run__name",
    "prompt_id": "item__response__conversation__prompt_id",
    "completion_id": "item__response__completion_id",
    "item": "item",
    "criterion": "item__criterion__text",
    "outcome": "outcome",
    "independent": "is_independent",
    "study": "assignment__case__study__name",
    "mode": "assignment__case__study__mode",
    "purpose": "assignment__purpose",
    "state": "assignment__state",
    "reason": "reason",
    "note": "note",
    "evidence": "evidence",
    "canary": "item__response__conversation__canary",
    "scale": "item__criterion__scale",
}
# Records that the reader is sent these. Verdicts may be millions, so each part is recorded just before it is sent.
Fetch = Callable[[QuerySet[Judgment]], QuerySet[Judgment]]


@dataclass(frozen=True)
class Export:
    file_name: str
    chunks: Iterable[bytes]


def export(
    project: Project,
    kind: str,
    *,
    dataset: str | None = None,
    run: str | None = None,
    grader: str | None = None,
    reader: Membership | None = None,
) -> Export:
    """Start an export, unless it would be empty. No `reader` means the operator, at the command line."""
    about = ", ".join(filter(None, [kind, dataset, run, grader]))
    audit.record(project, reader.user if reader else None, f"Asked for an export: {about}")
    chosen = names.dataset(project, dataset) if dataset or kind in ("eval", "checklist") else None
    if chosen and kind == "checklist":
        _check_any([chosen.checklist.all()], f"the dataset “{chosen}” has no checklist")
        return Export(f"{chosen.name}-checklist.csv", _checklist(chosen))
    if chosen and kind == "eval":
        entries = chosen.entries.exclude(conversation__in=conversations.withheld(project))
        _check_any([entries], f"the dataset “{chosen}” has no conversation")
        return Export(f"{chosen.name}.jsonl", _eval(entries, _origin(chosen) | _with_checklist(chosen)))
    chosen_run = names.run(project, run, scored=kind == "run") if run or kind == "run" else None
    responses = _responses(project, chosen, chosen_run)
    where = "".join(
        [f" in the run “{chosen_run}”" if chosen_run else "", f" of the dataset “{chosen}”" if chosen else ""]
    )
    _check_any([responses], f"there is no response{where}")

    def on_responses(queries: list[QuerySet[Judgment]], lack: str) -> list[QuerySet[Judgment]]:
        wanted = [query.filter(item__response__in=responses) for query in queries]
        _check_any(wanted, f"{lack} on any response{where}")
        return wanted

    def fetch(wanted: QuerySet[Judgment]) -> QuerySet[Judgment]:
        return exposure.fetch(reader.rater_id, wanted, route="export") if reader else wanted

    def on_record(wanted: QuerySet[Judgment]) -> QuerySet[Judgment]:
        return exposure.on_record(reader.rater_id, wanted) if reader else wanted

    if chosen_run and kind == "run":
        rater = graders.meant_by_script(project, grader, graders.on_run(chosen_run))
        verdicts = judgments.verdicts(rater) if rater else Judgment.objects.none()
        origin, readable = _origin(chosen or chosen_run.dataset, chosen_run, rater), responses.exclude(text=None)
        _check_any([readable], f"no response{where} has its text here")
        return Export(f"{chosen_run.name}_allresults.json", _run(readable, verdicts, fetch, origin))
    if kind == "verdicts":
        rater = graders.required_by_script(project, grader)
        verdicts = judgments.verdicts(rater)
        if not _is_first_on(responses, verdicts):
            on_responses([verdicts], f"“{rater}” has no verdict")
        chunks = _verdicts(project, responses, verdicts, fetch, _origin(grader=rater))
        return Export(f"verdicts-{rater.name}.jsonl", chunks)
    if kind == "history":
        (ids,) = bulk.integer_columns(Judgment.objects.filter(item__response__in=responses), "pk")
        if not len(ids):
            raise _would_be_empty(f"there is no judgment on any response{where}")
        ids.sort()  # to sort whole rows, the database would write them all to disk before it gave the first
        return Export("history.csv", _history(map(int, ids), fetch))
    labels = judgments.counting_labels(project)
    for query in on_responses(labels, "there is no label that counts"):
        fetch(query)
    labelled = _labelled(project, responses, [on_record(query) for query in labels])
    return (
        Export("labels.csv", _labels(project, labelled))
        if kind == "labels"
        else Export("meta_eval.jsonl", _meta(labelled))
    )


def _responses(project: Project, dataset: Dataset | None, run: Run | None) -> QuerySet[Response]:
    """A subset, such as Hard, has the responses to its conversations in the runs on datasets that contain it."""
    responses = Response.objects.filter(run__project=project).exclude(conversation__in=conversations.withheld(project))
    if dataset:
        responses = responses.filter(run__dataset__in=[dataset.pk, *versions.containing(dataset)])
        responses = responses.filter(conversation__in=dataset.entries.values("conversation"))
    return responses.filter(run=run) if run else responses


def _is_first_on(responses: QuerySet[Response], given: QuerySet[Judgment]) -> bool:
    """A quick way to know that some are. Asked that of millions, PostgreSQL joins them all before it answers."""
    first = list(given.values_list("item", flat=True)[:1])
    return responses.filter(items__in=first).exists()


def _check_any(queries: list[QuerySet[Any]], lack: str) -> None:
    if not any(query.exists() for query in queries):
        raise _would_be_empty(lack)


def _would_be_empty(lack: str) -> UserError:
    return UserError(f"This export would be empty: {lack}.")


def _origin(dataset: Dataset | None = None, run: Run | None = None, grader: Rater | None = None) -> dict[str, Any]:
    """The fields by which each row says what it is of."""
    said = {
        "exported_dataset": dataset and dataset.exact,
        "exported_penalty": dataset and dataset.length_penalty,
        "exported_run": run and run.name,
        "exported_grader": grader and grader.exact,
    }
    return {key: value for key, value in said.items() if value is not None}


def line(record: object) -> bytes:
    # Many readers split lines at these two characters as well.
    written = orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE)
    return written.replace("\u2028".encode(), rb"\u2028").replace("\u2029".encode(), rb"\u2029")


def _rubric_item(text: str, points: float, tags: Sequence[str], scale: str = "", name: str = "") -> dict[str, Any]:
    item = {"criterion": text, "points": int(points) if float(points).is_integer() else points, "tags": tags}
    return item | _described(scale, name)


def _described(scale: str, name: str) -> dict[str, str]:
    return {key: value for key, value in {"scale": scale, "name": name}.items() if value}


def _written(level: int, scale: str) -> bool | str:
    return scales.parse(scale).written(level) if scale else bool(level)


def _with_checklist(dataset: Dataset) -> dict[str, Any]:
    lines = checklists.lines_of(dataset)
    return {"checklist": [_rubric_item(*one) for one in lines]} if lines else {}


def _checklist(dataset: Dataset) -> Iterator[bytes]:
    rows = (
        [one.name, one.criterion, one.scale, one.points or "", "; ".join(one.tags)]
        for one in checklists.lines_of(dataset)
    )
    return map(str.encode, sheets.write(["name", "criterion", "scale", "points", "tags"], rows))


def _about(conversation: Conversation) -> dict[str, Any]:
    canary = {"canary": conversation.canary} if conversation.canary else {}
    marked = {"patient_data": True} if conversation.may_hold_patient_data else {}
    return {"prompt_id": conversation.prompt_id, "example_tags": conversation.tags} | canary | marked


def _eval(entries: QuerySet[Entry], origin: dict[str, Any]) -> Iterator[bytes]:
    for chunk in bulk.chunks(entries.order_by("pk").values_list("conversation", "rubric"), 500):
        stored = Conversation.objects.in_bulk([conversation for conversation, _ in chunk])
        ideals = dict(IdealAnswer.objects.filter(conversation__among=stored).values_list("conversation", "data"))
        lines = lines_by_rubric(rubric for _, rubric in chunk)
        for pk, rubric in chunk:
            prompt = images.put_back(stored[pk].messages) or None
            row = {"prompt": prompt, "rubrics": [_rubric_item(*one) for one in lines[rubric]]}
            yield line(_about(stored[pk]) | row | {"ideal_completions_data": ideals.get(pk)} | origin)


def _run(
    responses: QuerySet[Response], given: QuerySet[Judgment], fetch: Fetch, origin: dict[str, Any]
) -> Iterator[bytes]:
    yield b'{"metadata": {"example_level_metadata": [\n'
    separator = b""
    for chunk in bulk.chunks(responses.order_by("pk").values_list("pk", flat=True), 500):
        verdicts = _verdicts_on(chunk, given, fetch)
        rubrics: dict[int, list[Any]] = defaultdict(list)
        on_checklist: dict[int, list[Any]] = defaultdict(list)
        items = Item.objects.filter(response__in=chunk).exclude(rubric_item=None).exclude(IS_RATING)
        fields = "criterion__text", "rubric_item__points", "rubric_item__tags", "criterion__scale", "criterion__name"
        found = items.order_by("rubric_item__position").values_list("response", "pk", "rubric_item__rubric", *fields)
        for response, pk, rubric, text, points, tags, scale, name in found:
            item = _rubric_item(text, points, tags, scale, "" if rubric else name)
            (rubrics if rubric else on_checklist)[response].append(item | _verdict(verdicts.get(pk), scale))
        for r in Response.objects.filter(pk__in=chunk).select_related("conversation").order_by("pk"):
            row = _about(r.conversation) | {
                "prompt": images.put_back(as_prompted(r.conversation.messages, r.preamble)),
                "completion": [{"role": "assistant", "content": r.text}],
                "completion_id": r.completion_id,
                "usage": r.usage,
                "rubric_items": rubrics[r.pk],
            }
            yield separator + line(row | ({"checklist": on_checklist[r.pk]} if r.pk in on_checklist else {}) | origin)
            separator = b","
    yield b"]}}\n"


def _verdicts_on(response_ids: list[int], given: QuerySet[Judgment], fetch: Fetch) -> dict[int, tuple[int, str]]:
    query = given.filter(item__in=Item.objects.filter(response__in=response_ids))
    found = {item: (level, note) for item, level, note in query.values_list("item", "outcome", "note")}
    fetch(query)  # after reading them, since a job may be adding more
    return found


def _verdict(given: tuple[int, str] | None, scale: str) -> dict[str, Any]:
    return {"criteria_met": _written(given[0], scale), "explanation": given[1]} if given else NO_VERDICT


def _identified(
    project: Project, responses: QuerySet[Response], is_needed: Q
) -> Iterator[list[tuple[int, int, dict[str, Any]]]]:
    """In chunks, each item's id, its response's id, and the fields that name it in a file of these responses."""
    about = "conversation__prompt_id", "conversation__canary"
    # Identical samples share an id, so a file counts a criterion's occurrences through all of them.
    repeated = addresses.load(project, responses.filter(occurrence__gt=0).values_list("completion_id", flat=True))
    places = {
        pk: place
        for in_runs in repeated.values()
        for named in in_runs
        for same_text in named.items.values()
        for place, pk in enumerate(same_text)
    }
    special = {pk: _described(one.scale, one.name) for pk, one in named_or_scaled(project).items()}
    for chunk in bulk.chunks(sorted(bulk.ids_of(responses.filter(is_needed))), 500):
        listed = Response.objects.filter(pk__among=chunk).values_list("pk", "completion_id", "run__name", *about)
        by_id = {row[0]: row[1:] for row in listed}
        namesakes = Response.objects.filter(completion_id__among={name for name, *_ in by_id.values()}, occurrence=0)
        runs_with = Counter(namesakes.filter(run__project=project).values_list("completion_id", flat=True))
        items = Item.objects.filter(response__among=by_id).order_by("response", "pk")
        found = items.values_list("response", "pk", "criterion", "occurrence", "cluster")
        texts = dict(Criterion.objects.filter(pk__among={row[2] for row in found}).values_list("pk", "text"))
        identified = []
        for response, pk, criterion, occurrence, cluster in found:
            completion_id, run, prompt_id, canary = by_id[response]
            fields = {
                "prompt_id": prompt_id,
                "completion_id": completion_id,
                "rubric": texts[criterion],
                "category": cluster or None,
                "occurrence": places.get(pk, occurrence),
                "exported_run": run,
                **special.get(criterion, {}),
            }
            if runs_with[completion_id] > 1:
                fields["run"] = run
            if canary:
                fields["canary"] = canary
            identified.append((pk, response, fields))
        yield identified


def _verdicts(
    project: Project, responses: QuerySet[Response], given: QuerySet[Judgment], fetch: Fetch, origin: dict[str, Any]
) -> Iterator[bytes]:
    for chunk in _identified(project, responses, Q()):
        verdicts = _verdicts_on(list({response for _, response, _ in chunk}), given, fetch)
        rows = (fields | _verdict(verdicts[pk], fields.get("scale", "")) for pk, _, fields in chunk if pk in verdicts)
        yield b"".join(line(row | origin) for row in rows)


class _Labelled(NamedTuple):
    response_id: int
    # Those that name the item in a file.
    fields: dict[str, Any]
    labels: list[tuple[str, int]]


def _labelled(
    project: Project, responses: QuerySet[Response], given: list[QuerySet[Judgment]]
) -> Iterator[list[_Labelled]]:
    labels = defaultdict(list)
    for query in given:
        for item, name, outcome in query.order_by("pk").values_list("item", "rater__name", "outcome"):
            labels[item].append((name, outcome))
    with_labels = bulk.ids_of(Item.objects.filter(pk__among=labels), "response")
    for chunk in _identified(project, responses, Q(pk__among=with_labels)):
        yield [_Labelled(response, fields, labels[pk]) for pk, response, fields in chunk if pk in labels]


def _meta(labelled: Iterator[list[_Labelled]]) -> Iterator[bytes]:
    for chunk in labelled:
        loaded = Response.objects.select_related("conversation").in_bulk({pk for pk, _, _ in chunk})
        for pk, fields, labels in chunk:
            conversation = loaded[pk].conversation
            texts = {"prompt": images.put_back(conversation.messages) or None, "completion": loaded[pk].text}
            given = {
                "binary_labels": [_written(level, fields.get("scale", "")) for _, level in labels],
                "anonymized_physician_ids": [name for name, _ in labels],
            }
            yield line(_about(conversation) | texts | fields | given)


def _labels(project: Project, labelled: Iterator[list[_Labelled]]) -> Iterator[bytes]:
    further = [
        *OPTIONAL_LABEL_COLUMNS,
        "canary",
        "exported_run",
        *(["scale", "name"] if named_or_scaled(project) else []),
    ]
    rows = (
        (
            fields["completion_id"],
            fields["rubric"],
            name,
            scales.parse(fields.get("scale", "")).written(label),
            *map(fields.get, further),
        )
        for chunk in labelled
        for _, fields, labels in chunk
        for name, label in labels
    )
    return map(str.encode, sheets.write([*LABEL_COLUMNS, *further], rows))


def _history(ids: Iterable[int], fetch: Fetch) -> Iterator[bytes]:
    words = {outcome.value: outcome.name.lower().replace("_", " ") for outcome in Outcome}

    def in_words(outcome: int, scale: str) -> str:
        return scales.parse(scale).written(outcome) if scale and outcome < Outcome.CANNOT_JUDGE else words[outcome]

    found = (row for chunk in bulk.chunks(ids, HISTORY_PART) for row in _part_of_history(chunk, fetch))
    rows = ([*(row | {"outcome": in_words(row["outcome"], row["item__criterion__scale"])}).values()] for row in found)
    return map(str.encode, sheets.write([*HISTORY_COLUMNS], rows))


def _part_of_history(ids: list[int], fetch: Fetch) -> list[dict[str, Any]]:
    # With so many joins, PostgreSQL would apply `among` only after making them all.
    part = fetch(Judgment.objects.filter(pk__in=ids))
    rows = list(part.order_by("pk").values(*HISTORY_COLUMNS.values()))
    if len(rows) < len(ids):
        raise UserError("Judgments were deleted during this export, so it is not whole. Export again.")
    return rows
