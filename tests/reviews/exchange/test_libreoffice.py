"""Workbooks that LibreOffice Calc has worked out and saved."""

import shutil
import subprocess
import zipfile
from collections import defaultdict

import pytest
from django.core.management import CommandError

from reviews.models import Judgment
from tests.support import rows
from tests.support.sheets import repacked, workbook

LABELS = [
    ["Simulated raters, first round"],
    ["Response ID", "Criterion", "A", "B", "C"],
    ["r1", "Criterion 1.0", True, "=1-1", '=IF(C3,"yes","no")'],
    [None, '="Criterion 1."&1', False, 1, None],
    ["r2", "Criterion 2.0", "=NOT(C3)", '=""', "Y"],
]
QUESTIONS = [
    ["prompt_id", "question", "answer"],
    [7, "Fièvre à 39 °C ?\n孩子咳嗽 & <b>", "=2*2.5"],
    ["007", "Dose?", 0.25],
]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """By name. Formulas go in without results, so those that are read are LibreOffice's own."""
    if not shutil.which("soffice"):
        pytest.skip("LibreOffice is not installed")
    folder = tmp_path_factory.mktemp("libreoffice")

    def tidy(sheet):
        sheet.merge_range("A3:A4", "r1")
        sheet.set_row(4, options={"hidden": True})

    books = {
        "labels": workbook(LABELS, tidy),
        "broken": workbook([*LABELS[1:2], ["r1", "Criterion 1.0", "=1/0", 1, 0]]),
        "questions": workbook(QUESTIONS),
    }
    for name, content in books.items():
        unworked = repacked(content, "xl/worksheets/sheet1.xml", lambda xml: xml.replace(b"</f><v>0</v>", b"</f>"))
        (folder / f"{name}.xlsx").write_bytes(unworked)
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    convert = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", "saved"]
    subprocess.run([*convert, *(f"{name}.xlsx" for name in books)], cwd=folder, check=True, capture_output=True)
    assert b"LibreOffice" in zipfile.ZipFile(folder / "saved/labels.xlsx").read("docProps/app.xml")
    return {name: (folder / f"saved/{name}.xlsx").read_bytes() for name in books}


def test_formulas_truth_values_merged_cells_and_text_are_read_as_calc_shows_them(saved, load, bring, project):
    bring(saved["questions"], "--dataset", "ours", "--run", "ours")
    read = project.runs.get().responses.order_by("pk").values_list("conversation__prompt_id", "text")
    assert list(read) == [("7", "5"), ("007", "0.25")]
    assert project.conversations.get(prompt_id="7").messages[0]["content"] == QUESTIONS[1][1]

    load([rows.answered(1), rows.answered(2)], "--dataset", "rubrics")
    with pytest.raises(CommandError, match="#DIV/0!"):
        bring(saved["broken"])
    bring(saved["labels"])
    given = defaultdict(dict)
    for rater, criterion, outcome in Judgment.objects.values_list("rater", "item__criterion__text", "outcome"):
        given[rater][criterion.removeprefix("Criterion ")] = outcome
    columns = [{"1.0": 1, "1.1": 0, "2.0": 0}, {"1.0": 0, "1.1": 1}, {"1.0": 1, "2.0": 1}]
    assert (len(given), [column for column in columns if column not in given.values()]) == (3, [])
