"""Imported labels and verdicts. One that is already stored is passed over; one that differs is refused."""

import re
from collections import Counter, defaultdict
from functools import cache

from django.db.models import QuerySet

from reviews import judgments
from reviews.core import bulk, deleting, scales
from reviews.core.errors import UserError
from reviews.core.records import Answer, ItemRecord
from reviews.core.scales import Scale
from reviews.datasets import names, rubrics
from reviews.datasets.ledger import Ledger
from reviews.exchange.files.contents import Contents
from reviews.exchange.files.fields import MAX_REPEATS
from reviews.exchange.files.kinds import FileKind
from reviews.exchange.importing.items import Part
from reviews.judgments import graders
from reviews.models import Import, Item, Judgment, Project, Rater

# Our pseudonyms, and the hashes that stand for the published physicians.
ANONYMOUS = re.compile(r"physician-[0-9a-f]{8}|[0-9a-f-]{32,}")


class Levels:
    """Reads a file's answers on their items' scales."""

    def __init__(self, project: Project, file: Contents, item_ids: list[int]) -> None:
        scaled = rubrics.scales_of(project)
        items = Item.objects.filter(pk__among=set(item_ids) if scaled else (), criterion__among=scaled)
        self.scales = {pk: scaled[criterion] for pk, criterion in items.values_list("pk", "criterion")}
        self.file = file
        self.said, self.read = file.scale, cache(Scale.level_of)

    def of(self, record: ItemRecord, item: int, answer: Answer, field: str) -> int:
        if isinstance(answer, bool) and item not in self.scales:
            return int(answer)
        scale, said = self.scales.get(item, scales.YES_NO), record.scale or self.said
        where = f"column “{record.column}”" if record.column else field
        if said and not scale.is_yes_no and scales.parse(said).values != scale.values:
            raise record.place.refuse(
                f"{where}: the project has this criterion on the scale {scale}, not {said}.", about="scale"
            )
        try:
            return self.read(scale, answer)
        except ValueError as error:
            advice = (
                f" If it is a level of a scale, give the levels. {self._found()}"
                if scale.is_yes_no and not said
                else ""
            )
            advice += " If this column holds no judgments, set it to ignore (“Leave it out”)." if record.column else ""
            raise record.place.refuse(
                f"{where}: {error}.{advice}", about="scale" if "levels" in advice else ""
            ) from None

    def _found(self) -> str:
        given = {label for record in self.file.items for _, label in record.labels}
        given |= {record.verdict for record in self.file.items if record.verdict is not None}
        values = sorted(str(one)[:40] for one in given)
        return f"The file has: {', '.join(values[:12])}{', …' if len(values) > 12 else '.'}"


# By item and rater, each outcome with the import that brought it.
_Stored = dict[tuple[int, int], list[tuple[int, int | None]]]


def _by_item_and_rater(labels: QuerySet[Judgment]) -> _Stored:
    found: _Stored = defaultdict(list)
    for item, rater, outcome, source in labels.order_by("occurrence").values_list("item", "rater", "outcome", "source"):
        found[item, rater].append((outcome, source))
    return found


class LabelWriter:
    """Stores one file's labels, a part at a time."""

    def __init__(self, project: Project, file: Contents, ledger: Ledger) -> None:
        self.project, self.file, self.ledger = project, file, ledger
        physicians = project.raters.physicians()
        # By the file's names. A meta-evaluation's are anonymous; a sheet's may be real, and get pseudonyms.
        self.ids = dict(physicians.values_list("name", "pk"))
        self.ids |= dict(physicians.exclude(name_in_sheet="").values_list("name_in_sheet", "pk"))
        # One whose labels have all been replaced is no reason to refuse the corrected spelling.
        idle = bulk.ids_of(deleting.unused(Rater, self.ids.values()))
        self.earlier_names = {names.likeness(name) for name, pk in self.ids.items() if pk not in idle}
        self.members = set(project.members.values_list("rater_id", flat=True))
        # The imports whose labels the file has too.
        self.repeated: set[int | None] = set()
        self.has_new = False
        # Labels that were given here are few, so they are read once. Imported ones are read for each part.
        self.imported, given = judgments.counting_labels(project, with_set_aside=True)
        self.given = _by_item_and_rater(given)

    def store(self, part: Part, levels: Levels) -> None:
        self._add_physicians(part.records)
        new = self._new_labels(part, levels)
        self.has_new |= bool(new)
        repeated_aside = self.project.set_asides.in_force().filter(imported__in=self.repeated - {None})
        if self.has_new and (aside := repeated_aside.first()):
            raise UserError(
                f"{self.file.name} repeats labels of {aside.imported}, which is set aside, so they would not count. "
                "Have it replace that import's labels.",
                about="replace",
            )
        self.ledger.repeats |= self.repeated
        columns = ["item_id", "rater_id", "occurrence", "outcome", "source_id"]
        self.ledger.added["label"] += bulk.insert(Judgment, columns, new)
        Rater.bump_revision({rater for _, rater, *_ in new})

    def _add_physicians(self, records: list[ItemRecord]) -> None:
        new = {name: record for record in records for name, _ in record.labels if name not in self.ids}
        rows = []
        for name, record in new.items():
            is_from_sheet = self.file.is_typed and not ANONYMOUS.fullmatch(name)
            if is_from_sheet and record.occurrence is None and names.likeness(name) in self.earlier_names:
                raise record.place.refuse(
                    f"physician: an earlier file spells “{name}” with other capitals, spaces or stops. "
                    "Spell them alike, or further apart."
                )
            shown, hidden = (Rater.new_pseudonym(), name) if is_from_sheet else (name, "")
            rows.append((self.project.pk, Rater.Kind.PHYSICIAN.value, shown, hidden, self.ledger.source))
        new_ids = bulk.insert_with_ids(Rater, ["project_id", "kind", "name", "name_in_sheet", "source_id"], rows)
        self.ledger.added["physician"] += len(new)
        self.ids |= zip(new, new_ids, strict=True)

    def _new_labels(self, part: Part, levels: Levels) -> list[tuple[int, int, int, int, int | None]]:
        field, is_typed = "binary_labels" if self.file.kind == FileKind.META else "label", self.file.is_typed
        stored = _by_item_and_rater(self.imported.filter(item__among=set(part.item_ids).difference(part.added_ids)))
        seen: Counter[tuple[int, int]] = Counter()
        typed: dict[tuple[int, int], tuple[ItemRecord, int]] = {}
        new = []
        for record, item in zip(part.records, part.item_ids, strict=True):
            for name, answer in record.labels:
                key, label = (item, self.ids[name]), levels.of(record, item, answer, field)
                if is_typed and record.occurrence is None:
                    first, first_label = typed.setdefault(key, (record, label))
                    if first_label != label:
                        raise record.place.refuse(
                            f"“{name}” gave this criterion on this response another label at "
                            f"{first.place.within_file}. Keep the one that is right."
                        )
                    if first is not record:
                        continue  # a row that was pasted twice
                occurrence, earlier = seen[key], stored.get(key) or self.given.get(key, [])
                seen[key] += 1
                if occurrence > MAX_REPEATS:
                    raise record.place.refuse(f"“{name}” labels one item more than {MAX_REPEATS:,} times.")
                if occurrence < len(earlier):
                    stored_label, brought_by = earlier[occurrence]
                    self.repeated.add(brought_by)
                    if stored_label != label:
                        raise record.place.refuse(
                            f"the project has another label by “{name}” for this item. "
                            "If this file corrects an earlier import, have it replace that one's labels.",
                            about="replace",
                        )
                elif self.ids[name] in self.members:
                    raise record.place.refuse(f"“{name}” is a member of this project and did not give this label.")
                else:
                    new.append((*key, occurrence, label, self.ledger.source))
        return new


def replaceable(project: Project) -> list[Import]:
    """The imports whose labels are still here, the newest first."""
    standing = project.imports.filter(undone=None, added__label__gt=0).order_by("-pk")
    return list(standing.exclude(pk__in=project.imports.filter(undone=None, replaces__isnull=False).values("replaces")))


def remove_labels(earlier: Import, ledger: Ledger) -> int:
    """To make way for a corrected file. Undoing that brings them back."""
    labels = judgments.imported_labels(earlier.project, with_set_aside=True).filter(source=earlier)
    return ledger.remove_all(labels, "item__response__conversation")


def as_exported(project: Project, file: Contents, ledger: Ledger) -> str | None:
    """The very version of the grader that an export names, which is made if the project lacks it."""
    if not (exact := file.exported("grader")):
        return None
    name, _, version = exact.partition("@")
    known = project.raters.graders()
    if name == Rater.Method.BASELINE and not known.filter(name=name, version=version).exists():
        name = f"{name} (imported)"
    made = {"kind": Rater.Kind.GRADER, "name": names.new(known, name, "grader"), "version": int(version)}
    return project.raters.get_or_create(**made, defaults={"source_id": ledger.source})[0].exact


def store_verdicts(
    project: Project, name: str, given_on: list[tuple[ItemRecord, int]], levels: Levels, ledger: Ledger
) -> None:
    """`given_on` has each row with its item's id."""
    if "@" in name or project.raters.graders().filter(name=name.strip()).exists():
        grader = graders.named(project, name.strip())
        names.check_listed(project.raters.graders(), grader.name, "grader")
    else:
        name = names.new(project.raters.graders(), name, "grader")
        grader = project.raters.create(kind=Rater.Kind.GRADER, name=name, source_id=ledger.source)
    given = (
        judgments.verdicts(grader)
        .filter(item__among={item for _, item in given_on})
        .values_list("item", "outcome", "source")
    )
    stored, sources = {item: outcome for item, outcome, _ in given}, {item: source for item, _, source in given}
    new = {}
    for record, item in given_on:
        if record.verdict is None:
            continue
        ledger.repeats.add(sources.get(item))
        level = levels.of(record, item, record.verdict, "criteria_met")
        if item not in stored:
            stored[item] = level
            new[item] = level, record.explanation
        elif stored[item] != level:
            raise record.place.refuse(
                f"the grader “{grader}” already has another verdict on this item. "
                "If these are another grader's verdicts, name that grader.",
                about="grader",
            )
    if new and (grader.is_configured or grader.name == Rater.Method.BASELINE):
        message = f"“{grader}” is run by this site, so it takes no verdicts from files. Name another grader."
        raise UserError(message, about="grader")
    if new:
        graders.choose_if_first(grader)
    ledger.added["verdict"] += len(new)
    judgments.add_verdicts({grader.pk: new}, ledger.source)
