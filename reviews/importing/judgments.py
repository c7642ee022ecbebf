"""Imported labels and verdicts. One that is already stored is passed over; one that differs is refused."""

from collections import Counter, defaultdict

from reviews import bulk, judgments, names
from reviews.errors import Refusal
from reviews.files.fields import MAX_REPEATS
from reviews.files.records import ItemRecord
from reviews.models import Judgment, Project, Rater


def store_labels(project: Project, records: list[ItemRecord], item_ids: list[int], added: Counter[str]) -> None:
    physicians = project.raters.filter(kind=Rater.Kind.PHYSICIAN)
    ids = dict(physicians.values_list("name", "pk"))
    members = set(project.members.values_list("rater_id", flat=True))
    stored: dict[tuple[int, int], list[int]] = defaultdict(list)
    for labels in judgments.counting_labels(project):
        for item, rater, outcome in bulk.rows(labels.order_by("occurrence"), "item", "rater", "outcome"):
            stored[item, rater].append(outcome)

    new_names = [*dict.fromkeys(name for record in records for name, _ in record.labels if name not in ids)]
    rows = [(project.pk, Rater.Kind.PHYSICIAN.value, name) for name in new_names]
    ids |= zip(new_names, bulk.insert_with_ids(Rater, ["project_id", "kind", "name"], rows), strict=True)

    seen: Counter[tuple[int, int]] = Counter()
    new = []
    for record, item in zip(records, item_ids, strict=True):
        for name, label in record.labels:
            key = item, ids[name]
            occurrence, earlier = seen[key], stored.get(key, ())
            seen[key] += 1
            if occurrence > MAX_REPEATS:
                raise record.place.refuse(f"“{name}” labels one item more than {MAX_REPEATS:,} times.")
            if occurrence < len(earlier):
                if earlier[occurrence] != label:
                    raise record.place.refuse(f"the project has the opposite label by “{name}” for this item.")
            elif ids[name] in members:
                raise record.place.refuse(f"“{name}” is a member of this project and did not give this label.")
            else:
                new.append((*key, occurrence, int(label)))
    added["physician"] += len(new_names)
    added["label"] += bulk.insert(Judgment, ["item_id", "rater_id", "occurrence", "outcome"], new)
    Rater.touch({rater for _, rater, _, _ in new})


def store_verdicts(
    project: Project, name: str, records: list[ItemRecord], item_ids: list[int], added: Counter[str]
) -> None:
    if "@" in name or names.graders(project).filter(name=name.strip()).exists():
        grader = names.grader(project, name.strip())
    else:
        grader = project.raters.create(kind=Rater.Kind.GRADER, name=names.check(name, "grader"))
    stored = dict(bulk.lookup(judgments.verdicts(grader), "item", item_ids, "item", "outcome"))
    new = {}
    for record, item in zip(records, item_ids, strict=True):
        if record.verdict is None:
            continue
        if item not in stored:
            stored[item] = int(record.verdict)
            new[item] = stored[item], record.explanation
        elif stored[item] != record.verdict:
            raise record.place.refuse(
                f"the grader “{grader}” already has the opposite verdict on this item. "
                "If these are another grader's verdicts, name it with --grader."
            )
    if new and (grader.is_configured or grader.name == Rater.BASELINE):
        raise Refusal(f"“{grader}” is run by this site, so it takes no verdicts from files. Use another --grader.")
    added["verdict"] += len(new)
    judgments.add_verdicts(grader.pk, new)
