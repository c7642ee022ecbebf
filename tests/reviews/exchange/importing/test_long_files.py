"""A long file's judgments are packed, and stored in parts. That must change nothing but the memory that it takes."""

import tracemalloc

import pytest
from django.core.management import CommandError

from reviews.core.records import ItemRecord, Place
from reviews.exchange.files import item_records
from reviews.models import Judgment
from tests.support import rows
from tests.support.files import allresults, graded, json_lines
from tests.support.sheets import delimited

# Each physician's rows come together, so each response's are far apart. Only the whole file shows that Clear
# and Safe are asked of most responses, and so get names, and that Rare is not.
LABELS = [
    ["completion_id", "criterion", "physician", "label"],
    *([f"r{n}", "Clear", name, "Partly"] for name in ("Rater 1", "Rater 2") for n in range(5)),
    *([f"r{n}", "Safe", "Rater 1", "Partly" if n == 4 else "Fully"] for n in range(5)),
    ["r0", "Rare", "Rater 2", "Fully"],
    ["r4", "clear.", "Rater 3", "Fully"],
    ["r0", "Clear", "Rater 1", "Partly"],
]
RATED = [
    ["prompt_id", "model", "criterion", "physician", "label"],
    *([f"q{n}", model, "Safe", name, n % 2] for name in ("Rater 1", "Rater 2") for model in "ab" for n in range(5)),
    ["q1", "a", "Only of this one", "Rater 1", 1],
]
RUN = allresults([graded(rows.answered(n % 3), True, n > 2, False) for n in range(5)])
FILES = {
    "labels": [(delimited(LABELS), "--scale", "Hardly;Partly;Fully")],
    "ratings": [(delimited(RATED),), (delimited([RATED[0], ["q2", "b", "Safe", "Rater 3", 1], *RATED[1:]]),)],
    "a graded run": [(RUN, "--run", "a")],
    "verdicts": [
        (json_lines(map(rows.answered, range(3))),),
        (json_lines(one for n in range(3) for one in rows.verdicts(n, True, None, n > 0)),),
    ],
    "a meta-evaluation": [(json_lines(rows.labelled(n, {"A": n, "B": c}, c) for c in (0, 1, 1) for n in range(3)),)],
}


def pack_everything(monkeypatch):
    for name in "MAX_UNPACKED", "GROUP_RESPONSES", "PART_RECORDS":
        monkeypatch.setattr(item_records, name, 1)


def stored(slug):
    """Every judgment, with all that it is about."""
    response = [f"item__response__{field}" for field in ("run__name", "completion_id", "occurrence")]
    criterion = [f"item__criterion__{field}" for field in ("text", "scale", "name")]
    own = "item__occurrence", "item__cluster", "rater__name_in_sheet", "occurrence", "outcome", "note"
    return sorted(Judgment.objects.filter(rater__project__slug=slug).values_list(*response, *criterion, *own))


@pytest.mark.parametrize("files", FILES.values(), ids=FILES)
def test_a_file_stored_in_parts_gives_what_it_gives_whole(files, command, tmp_path, monkeypatch):
    def bring_all(slug):
        said = []
        for content, *options in files:
            (tmp_path / "file").write_bytes(content)
            said.append(command("import_data", tmp_path / "file", "--project", slug, *options))
        return said, stored(slug)

    whole = bring_all("whole")
    pack_everything(monkeypatch)
    assert bring_all("parts") == whole
    assert len(whole[1]) > 5


def test_a_clash_in_the_last_part_names_both_rows_and_stores_nothing(bring, monkeypatch):
    pack_everything(monkeypatch)
    with pytest.raises(CommandError, match=r"row 20: “Rater 1” gave .* another label at row 6"):
        bring(delimited([*LABELS, ["r4", "Clear", "Rater 1", "Fully"]]), "--scale", "Hardly;Partly;Fully")
    assert not Judgment.objects.exists()


def test_a_packed_label_takes_a_few_bytes(monkeypatch):
    monkeypatch.setattr(item_records, "MAX_UNPACKED", 999)
    records, count = item_records.ItemRecords(), 10_000
    tracemalloc.start()
    for n in range(count):
        records.append(ItemRecord(Place("f", "row", n), f"r{n // 20}", f"c{n % 10}", ((f"p{n % 3}", "yes"),)))
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 60 * count
    assert [record.place.number for record in records] == list(range(count))
