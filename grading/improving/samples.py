"""Which items a search is scored on, and which it is tested on. Both are chosen before any call is made."""

from collections import Counter

import numpy as np

from grading.analysis import labelled, shuffling
from grading.analysis.labelled import LabelArrays, LabelFilters
from grading.improving import evidence
from grading.improving.work import ChosenItems
from grading.models import Improvement
from reviews.core import bulk
from reviews.core.halves import HELD_OUT, TUNING, part_of
from reviews.core.records import as_text, digest
from reviews.models import Project, Response, Variant


def for_tuning(project: Project, items: LabelArrays, size: int) -> list[int]:
    """Up to half are items that physicians wrote about, since those are what a proposer can learn from."""
    too_near = np.isin(items.conversation_id, _like_held_out(project)) | np.isin(
        items.response, _copies_of_held_out(items)
    )
    is_usable = items.facets["part"].equals(TUNING) & ~too_near
    order = _in_order(project, items.where(is_usable))
    with_remarks = evidence.with_remarks(project, order)
    first = [pk for pk in order if pk in with_remarks][: size // 2]
    return sorted([*dict.fromkeys(first + order)][:size])


def for_test(project: Project, items: LabelArrays, size: int) -> list[int]:
    return sorted(_in_order(project, items.where(items.facets["part"].equals(HELD_OUT)))[:size])


def tuning_labels(improvement: Improvement) -> LabelArrays:
    return _load(improvement, TUNING, improvement.tuning_items)


def test_labels(improvement: Improvement) -> LabelArrays:
    return _load(improvement, HELD_OUT, improvement.test_items)


def _load(improvement: Improvement, part: str, ids: list[int]) -> LabelArrays:
    project = Project.objects.get(pk=improvement.old.project_id)
    items = labelled.load(project, LabelFilters(improvement.criteria).on_half(part))
    return items.where(np.isin(items.ids, ids))


def _in_order(project: Project, items: LabelArrays) -> list[int]:
    """The ids of those that can be graded, in a fixed random order.

    Every conversation has a response before any has a second, since a new conversation tells more.
    """
    gradable = bulk.ids_of(ChosenItems(ids=tuple(items.ids.tolist())).items(project))
    items = items.where(np.isin(items.ids, list(gradable)))
    place = {pk: n for n, pk in enumerate(shuffling.shuffled(project, items.conversation_id).tolist())}
    conversation_of = dict(zip(items.response.tolist(), items.conversation_id.tolist(), strict=True))
    taken, turns = Counter[int](), {}
    sizes = Counter(conversation_of.values())
    for response, conversation in conversation_of.items():
        # Each conversation starts at another of its responses, so that no run is always first.
        turns[response] = (taken[conversation] + place[conversation]) % sizes[conversation], place[conversation]
        taken[conversation] += 1
    response_of = dict(zip(items.ids.tolist(), items.response.tolist(), strict=True))
    return sorted(response_of, key=lambda pk: turns[response_of[pk]])


def _like_held_out(project: Project) -> list[int]:
    """The ids of the conversations that say what one of the test half says, being its variant or its original."""
    links = Variant.objects.filter(conversation__project=project)
    original_of = dict(links.values_list("conversation__prompt_id", "original__conversation__prompt_id"))

    def root(prompt_id: str) -> str:
        return root(original_of[prompt_id]) if prompt_id in original_of else prompt_id

    related = {*original_of, *original_of.values()}
    held_out = {root(prompt_id) for prompt_id in related if part_of(prompt_id) == HELD_OUT}
    names = [prompt_id for prompt_id in related if root(prompt_id) in held_out]
    return list(bulk.ids_of(project.conversations.filter(prompt_id__among=names)))


def _copies_of_held_out(items: LabelArrays) -> list[int]:
    """The ids of the responses that the test half has too, word for word, as when two sheets number them apart."""
    responses = Response.objects.filter(pk__among=np.unique(items.response)).exclude(text=None)
    # Few share their text with another, and only their conversations need be read.
    hashes = {pk: hash(text) for pk, text in responses.values_list("pk", "text").iterator(200)}
    counts = Counter(hashes.values())
    repeated = Response.objects.filter(pk__among=[pk for pk, own in hashes.items() if counts[own] > 1])
    rows = repeated.values_list("pk", "text", "conversation__messages").iterator(200)
    words = {pk: digest([text, *map(as_text, messages)]) for pk, text, messages in rows}
    held_out = {words.get(pk) for pk in items.response[items.facets["part"].equals(HELD_OUT)].tolist()}
    return [pk for pk, said in words.items() if said in held_out]
