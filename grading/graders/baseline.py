"""The keyless floor: logistic regression on text features, fitted to the project's physician labels.

Conversations fall into fixed folds by their `prompt_id`, and each is predicted by a model that saw no
label of its fold. So the baseline's agreement with physicians is not flattered by its training.
"""

import zlib
from typing import Any

import numpy as np
from django.db.models import QuerySet

from grading.graders import definitions
from grading.models import Grader
from reviews import judgments
from reviews.core.errors import UserError
from reviews.core.records import digest
from reviews.models import Criterion, Item, Project, Rater, Response, User

FOLDS = 5


def current(project: Project, actor: User | None) -> Grader:
    """The version that belongs to today's labels."""
    labels = _labels(project)
    folds = {_fold(prompt_id) for _, _, prompt_id in labels}
    if len(folds) < 2 or len({outcome for _, outcome, _ in labels}) < 2:
        raise UserError(
            "The baseline learns from physicians' yes/no labels. It needs both “met” and “not met” labels, on "
            "several conversations whose text the project has. Import or collect more labels first."
        )
    settings = {"labels": len(labels), "digest": digest(labels)}
    return definitions.freeze(project, "baseline", Rater.Method.BASELINE, settings, actor=actor)


def predict(project: Project, items: QuerySet[Item]) -> dict[int, tuple[int, str]]:
    from sklearn.dummy import DummyClassifier
    from sklearn.linear_model import LogisticRegression

    labels = _labels(project)
    wanted = list(items.filter(criterion__scale="").values_list("pk", "response__conversation__prompt_id"))
    if not wanted:
        return {}
    ids = sorted({row[0] for row in labels} | {row[0] for row in wanted})
    features = _features(ids)
    known, asked = (np.searchsorted(ids, [row[0] for row in rows]) for rows in (labels, wanted))
    known_fold, asked_fold = (np.array([_fold(row[-1]) for row in rows]) for rows in (labels, wanted))
    met = np.array([outcome for _, outcome, _ in labels])

    verdicts = {}
    for fold in np.unique(asked_fold):
        train, test = known_fold != fold, asked[asked_fold == fold]
        # Balanced, because macro F1 weighs the rare class as much as the common one.
        has_both = len(set(met[train])) > 1
        model = (
            LogisticRegression(class_weight="balanced", solver="liblinear", dual=True, max_iter=2000, random_state=0)
            if has_both
            else DummyClassifier()
        )
        model.fit(features[known[train]], met[train])
        note = f"Predicted from word counts, by a model fitted to {train.sum():,} labels on other conversations."
        for row, outcome in zip(test, model.predict(features[test]), strict=True):
            verdicts[ids[row]] = int(outcome), note
    return verdicts


def _labels(project: Project) -> list[tuple[Any, ...]]:
    readable = (
        labels.filter(item__response__text__isnull=False, item__criterion__scale="")
        for labels in judgments.counting_labels(project)
    )
    fields = "item", "outcome", "item__response__conversation__prompt_id"
    return sorted(row for labels in readable for row in labels.values_list(*fields))


def _fold(prompt_id: str) -> int:
    return zlib.crc32(prompt_id.encode()) % FOLDS


def _features(item_ids: list[int]) -> Any:
    """The words of the criterion and of the response, how far they overlap, and the response's length."""
    from scipy import sparse
    from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer

    pairs = sorted(Item.objects.filter(pk__among=item_ids).values_list("pk", "response", "criterion"))
    words = HashingVectorizer(n_features=2**16, alternate_sign=False, norm=None, dtype=np.float32)
    sides = []
    for model, column in ((Response, 1), (Criterion, 2)):
        distinct, index = np.unique([pair[column] for pair in pairs], return_inverse=True)
        texts = model.objects.order_by("pk").filter(pk__among=distinct.tolist()).values_list("text", flat=True)
        counts = words.transform(texts.iterator(2000))
        sides.append((TfidfTransformer(sublinear_tf=True).fit_transform(counts)[index], counts.sum(axis=1)[index]))
    (response, length), (criterion, _) = sides
    numbers = np.hstack([response.multiply(criterion).sum(axis=1), np.log1p(length) / 5])
    return sparse.hstack([criterion, 0.5 * response, sparse.csr_matrix(numbers)], format="csr", dtype=np.float64)
