from collections import Counter
from collections.abc import Collection, Iterable

from reviews import bulk, names
from reviews.errors import Refusal
from reviews.files.contents import Contents, Kind
from reviews.files.records import RubricRecord, digest
from reviews.models import Criterion, Dataset, Entry, Project, Rubric, RubricItem

DEFAULT_DATASET = "main"


def choose_dataset(project: Project, file: Contents, name: str | None, run_name: str | None) -> Dataset:
    """The named dataset; else the run's; else, for a run's file, the one that it fits; else `main`."""
    run = project.runs.filter(name=run_name).first() if run_name else None
    if not name and run and run.dataset:
        return run.dataset
    if not name and file.kind != Kind.EVAL:
        fitting = [dataset for dataset in project.datasets.order_by("pk") if _fits(dataset, file)]
        if not any(dataset.name == DEFAULT_DATASET for dataset in fitting):
            if len(fitting) > 1:
                choices = ", ".join(map(str, fitting))
                raise Refusal(f"{file.name} fits several datasets. Say which with --dataset: {choices}.")
            if fitting or (not file.rubrics and project.datasets.count() == 1):
                return fitting[0] if fitting else project.datasets.get()
    name = name or DEFAULT_DATASET
    if file.rubrics and "@" not in name and not project.datasets.filter(name=name.strip()).exists():
        return project.datasets.create(name=names.check(name, "dataset"))
    if not project.datasets.exists():
        raise Refusal(f"{file.name} holds responses. Import the eval file with their conversations first.")
    return names.dataset(project, name.strip())


def _fits(dataset: Dataset, file: Contents) -> bool:
    rubrics = dict(dataset.entries.values_list("conversation__prompt_id", "rubric__digest"))
    return all(response.prompt_id in rubrics for response in file.responses) and all(
        rubrics.get(prompt_id) == record.digest() for prompt_id, record in file.rubrics.items()
    )


def store(
    dataset: Dataset, records: Collection[RubricRecord], conversation_ids: dict[str, int], added: Counter[str]
) -> None:
    entered = dict(dataset.entries.values_list("conversation", "rubric__digest"))
    new: dict[tuple[int, str], RubricRecord] = {}
    for record in records:
        conversation, rubric_digest = conversation_ids[record.prompt_id], record.digest()
        if conversation not in entered:
            new[conversation, rubric_digest] = record
        elif entered[conversation] != rubric_digest:
            raise record.place.refuse(
                f"the dataset “{dataset}” has another rubric for prompt_id “{record.prompt_id}”. "
                "To keep both, name another dataset for this file with --dataset."
            )

    # Datasets that overlap, as the published ones do, share their rubrics.
    known = bulk.lookup(Rubric.objects.all(), "conversation", [c for c, _ in new], "conversation", "digest", "pk")
    rubric_ids = {(conversation, rubric_digest): pk for conversation, rubric_digest, pk in known}
    missing = [key for key in new if key not in rubric_ids]
    rubric_ids |= zip(missing, bulk.insert_with_ids(Rubric, ["conversation_id", "digest"], missing), strict=True)
    criteria = criterion_ids(dataset.project, (line.criterion for key in missing for line in new[key].lines))
    bulk.insert(
        RubricItem,
        ["rubric_id", "position", "criterion_id", "points", "tags"],
        (
            (rubric_ids[key], position, criteria[line.criterion], line.points, bulk.as_json(line.tags))
            for key in missing
            for position, line in enumerate(new[key].lines)
        ),
    )
    added["rubric"] += bulk.insert(
        Entry, ["dataset_id", "conversation_id", "rubric_id"], ((dataset.pk, key[0], rubric_ids[key]) for key in new)
    )


def criterion_ids(project: Project, texts: Iterable[str]) -> dict[str, int]:
    """The ids of these criteria by text, adding those that are new."""
    by_digest = {digest(text): text for text in dict.fromkeys(texts)}
    ids = dict(bulk.lookup(project.criteria.all(), "digest", by_digest, "digest", "pk"))
    new = [(project.pk, key, text) for key, text in by_digest.items() if key not in ids]
    new_ids = bulk.insert_with_ids(Criterion, ["project_id", "digest", "text"], new)
    ids |= {key: pk for (_, key, _), pk in zip(new, new_ids, strict=True)}
    return {text: ids[key] for key, text in by_digest.items()}
