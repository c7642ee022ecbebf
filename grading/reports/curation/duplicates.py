"""Criteria of one rubric that say nearly the same, and so count one thing twice."""

from collections import defaultdict
from itertools import pairwise

import numpy as np

from reviews import bulk
from reviews.curation import rubrics
from reviews.models import Project, RubricIndex

MIN_SIMILARITY = 0.85


def look_for_missing(project: Project) -> None:
    """A rubric never changes, so each is examined once."""
    pending = RubricIndex.objects.filter(rubric__conversation__project=project, duplicates=None)
    for chunk in bulk.chunks(list(pending.values_list("pk", flat=True)), 1000):
        lines = rubrics.lines_by_rubric(chunk)
        found = defaultdict(list)
        for pk, pairs in zip(chunk, similar([[line.criterion for line in lines[pk]] for pk in chunk]), strict=True):
            found[" ".join(f"{a}-{b}" for a, b in pairs)].append(pk)
        for listed, ids in found.items():
            RubricIndex.objects.filter(pk__in=ids).update(duplicates=listed)


def similar(groups: list[list[str]]) -> list[list[tuple[int, int]]]:
    """Within each group, the pairs whose words have a high cosine. Scripts without spaces count by character."""
    from sklearn.feature_extraction.text import HashingVectorizer

    texts = [text for group in groups for text in group]
    if not texts:
        return [[] for _ in groups]
    words = HashingVectorizer(
        token_pattern=r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+", binary=True, alternate_sign=False
    ).transform(texts)
    starts = np.cumsum([0, *map(len, groups)])
    found = []
    for start, end in pairwise(starts):
        own = words[start:end]
        first, second = np.nonzero(np.triu((own @ own.T).toarray(), 1) >= MIN_SIMILARITY)
        found.append(list(zip(first.tolist(), second.tolist(), strict=True)))
    return found
