"""Sheets as people type and save them, each of which once gave a wrong figure or text without a word."""

import random
import zipfile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError

from reviews.models import Conversation, Item, Judgment, Response
from reviews.studies import opening
from tests.support import rows
from tests.support.desk import Desk

LONG = "completion_id,criterion,physician,label\n"
RUBRICS = "prompt_id,prompt,criterion,points\r\n"
TEXTS = {
    "gbk": "孩子咳嗽两周了需要看医生吗",
    "cp932": "子供の咳が二週間続いています",
    "cp1251": "Ребёнок кашляет уже две недели",
    "cp1250": "Dziecko kaszle od dwóch tygodni i ma gorączkę",
    "cp1252": "Mon enfant a de la fièvre",
}


@pytest.fixture
def sheet(project, command, tmp_path):
    def run(text, *args, encoding="utf-8"):
        (tmp_path / "s.csv").write_bytes(text.encode(encoding))
        return command("import_data", tmp_path / "s.csv", "--project", "p", *args)

    return run


def wide(*further):
    """Two simulated raters who flip coins, and a further column of each title that is 1 if either says so."""
    rng = random.Random(1)
    flips = [(rng.randrange(2), rng.randrange(2)) for _ in range(40)]
    lines = [[f"r{n}", "Is safe.", a, b, *[a | b] * len(further)] for n, (a, b) in enumerate(flips)]
    return "\n".join(",".join(map(str, line)) for line in [["completion_id", "criterion", "A", "B", *further], *lines])


@pytest.mark.parametrize("plain_rows", [0, 6000])
@pytest.mark.parametrize("encoding", TEXTS)
def test_excels_encodings_are_read_however_far_down_the_text_is(sheet, encoding, plain_rows):
    filler = "".join(f"q{n % 20},How long does a cold last?,Criterion {n}.,8\r\n" for n in range(plain_rows))
    sheet(f"{RUBRICS}{filler}last,{TEXTS[encoding]},{TEXTS[encoding]},8\r\n", encoding=encoding)
    assert Conversation.objects.get(prompt_id="last").messages[0]["content"] == TEXTS[encoding]


def test_an_encoding_can_be_named(sheet):
    assert "Read as Cyrillic" in sheet(f"{RUBRICS}q1,Да,Is kind.,8", "--encoding", "Windows-1251", encoding="cp1251")
    assert Conversation.objects.get().messages[0]["content"] == "Да"
    with pytest.raises(CommandError, match="“rot13” is not an encoding"):
        sheet(RUBRICS, "--encoding", "rot13")


def test_a_changed_encoding_is_previewed_before_it_is_imported(admin, project, settings, tmp_path):
    settings.DATA_DIR = tmp_path
    upload = SimpleUploadedFile("s.csv", f"{RUBRICS}q1,{TEXTS['cp1251']},Is kind.,8".encode("cp1251"))
    page = admin.post("/projects/p/import/", {"uploads": [upload]})
    assert '<option value="cp1251" selected>' in page.text
    changed = {"token": page.context["token"], "shown 0": "cp1251", "encoding 0": "cp1252", "import": ""}
    assert TEXTS["cp1251"].encode("cp1251").decode("cp1252") in admin.post("/projects/p/import/", changed).text
    assert not project.jobs.exists()


@pytest.mark.parametrize(
    "title",
    ["Consensus", "GPT-4 judge", "adjudicated_label", "Claude", "o3", "LLM1", "FinalLabel", "模型评分", "Column 5"],
)
def test_a_column_that_may_be_no_physicians_is_asked_about(sheet, figures, title):
    with pytest.raises(CommandError, match=f"“{title}” (may be a consensus|always says what most)"):
        sheet(wide(title))
    sheet(wide(title), "--column", f"{title}=ignore")
    assert figures("agreement")["labels"] == 80
    sheet(wide(title), "--column", f"{title}=label")
    assert figures("agreement")["labels"] == 120


@pytest.mark.parametrize(
    ("second_row", "message"),
    [
        ("a1,Is safe.,A,no", "row 3: “A” gave this criterion .* another label at row 2"),
        ("a1,Is safe.,B,maybe", "row 3: .*“maybe” is not"),
        ("A1,Is safe.,B,no", "row 3: completion_id: “A1” is nearly “a1”"),
        ("a1,Is safe.,Consensus,no", "row 3: physician: “Consensus” looks like a consensus"),
        ("a1,Is safe.,Claude 3.5 Sonnet,no", "looks like a consensus or a model"),
    ],
)
def test_a_slip_in_a_sheet_is_refused(sheet, second_row, message):
    with pytest.raises(CommandError, match=message):
        sheet(f"{LONG}a1,Is safe.,A,yes\n{second_row}")
    assert not Judgment.objects.exists()


@pytest.mark.parametrize("row", ["A1,Is safe.,B,no", "a1,Is safe.,dr a,no"])
def test_a_slip_against_an_earlier_sheet_is_refused(sheet, row):
    sheet(f"{LONG}a1,Is safe.,Dr A,yes")
    with pytest.raises(CommandError, match="Spell them alike"):
        sheet(LONG + row)


def test_a_row_pasted_twice_counts_once_and_a_criterions_case_makes_no_new_item(sheet):
    sheet(f"{LONG}a1,Is safe.,A,yes\na1,Is safe.,A,yes\na1,is safe,B,no")
    sheet(f"{LONG}a2,IS SAFE,A,yes")
    assert (Judgment.objects.count(), Item.objects.values("criterion").distinct().count()) == (3, 1)


@pytest.mark.parametrize("option", ["--dataset", "--run", "--grader"])
def test_a_name_in_another_case_makes_no_second_thing(load, option):
    row = rows.answered(0)
    row["rubrics"][0]["criteria_met"] = True
    load([row], "--dataset", "main", "--run", "main", "--grader", "main")
    with pytest.raises(CommandError, match="“main” already"):
        load([row], "--dataset", "main", "--run", "main", "--grader", "main", option, "Main")


def test_names_in_a_sheet_are_for_admins_alone(sheet, load, join, admin, command):
    labels = f"{LONG}a1,Is safe.,Dr Testname,yes\na1,Is safe.,B,no"
    sheet(labels)
    load([rows.labelled(0, {"anonymous-id": 1})])
    page = "/projects/p/agreement/physicians/?criteria=all"
    exported = command("export_data", "--project", "p", "--kind", "labels")
    shared = [join("r", "researcher").get(page).text, admin.get(f"{page}&format=html").text, exported]
    assert [("Testname" in text, "anonymous-id" in text) for text in shared] == [(False, True)] * 3
    assert "Dr Testname" in admin.get(page).text
    assert "nothing new" in sheet(labels)
    assert "nothing new" in sheet(exported)


def test_a_run_moves_no_item_that_physicians_are_asked_about(project, load, join):
    meta = [rows.labelled(0, {"a": 1}), rows.labelled(0, {"b": 0})]
    load(meta)
    opening.open_study(project, opening.StudyPlan())
    ann = Desk(join("ann"))
    case = ann.take()
    ann.act(case, "answer", "yn")
    load([rows.answered(0, points=[5])] * 2, "--run", "run")
    assert ann.take().items == case.items
    assert (ann.act(case, "submit")["state"], Response.objects.count()) == ("submitted", 2)
    assert "nothing new" in load(meta)


def test_an_archive_of_several_files_is_refused_by_name(command, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("one.csv", LONG)
        archive.writestr("two.csv", LONG)
    with pytest.raises(CommandError, match=r"several files of data \(one.csv, two.csv\)"):
        command("import_data", tmp_path / "a.zip", "--project", "p")


def test_people_whose_names_sound_like_models_are_physicians_in_a_long_sheet(sheet):
    assert "4 physicians" in sheet(
        LONG + "".join(f"a1,Is safe.,{n},yes\n" for n in ("Dr Judge", "Grader 1", "O", "Dr Claude"))
    )


def test_damaged_utf8_is_refused_and_a_byte_order_mark_outranks_a_named_encoding(sheet, command, tmp_path):
    text = f"{RUBRICS}q1,{TEXTS['gbk']},Is kind.,8"
    (tmp_path / "damaged.csv").write_bytes(text.encode().replace(b"kind", b"\x92"))
    with pytest.raises(CommandError, match="not text that can be read as UTF-8"):
        command("import_data", tmp_path / "damaged.csv", "--project", "p")
    assert "Read as" not in sheet(text, "--encoding", "cp1252", encoding="utf-8-sig")


def test_a_conversations_id_in_another_case_makes_no_second_one(sheet):
    sheet(f"{RUBRICS}q1,Why?,Is kind.,8")
    with pytest.raises(CommandError, match="“Q1” is nearly “q1”"):
        sheet(f"{RUBRICS}Q1,Why?,Is kind.,8")
