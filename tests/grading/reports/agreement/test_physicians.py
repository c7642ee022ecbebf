import pytest

from tests.grading.reports.agreement.conftest import Reader
from tests.support.model_server import verdict


def test_each_physician_is_compared_with_the_others_and_the_grader(labels, verdicts, reader):
    labels(["yyy", "nny", "yn-", "n--"])
    verdicts("ynyn")
    tables = reader.data("physicians/")["tables"]
    first = tables["physicians"][0]
    assert (first["Physician"], first["Labels"], first["Pairs with others"]) == ("simulated-a", 4, 5)
    assert (first["Macro F1 with others"], first["With g"]) == pytest.approx(((4 / 6 + 2 / 4) / 2, 1))
    assert [[row[n] for n in "123"] for row in tables["matrix"]] == [
        ["", 2 / 3, 1 / 3],
        [2 / 3, "", 1 / 3],
        [1 / 3, 1 / 3, ""],
    ]
    assert [(row["Shared items"], row["Macro F1"]) for row in tables["physician_pairs"]] == [
        (3, 2 / 3),
        (2, 1 / 3),
        (2, 1 / 3),
    ]


def test_only_an_admins_screen_says_who_a_physician_is(study, desk, reader, admin):
    study(1)
    physician = desk("who")
    physician.grade()
    admin, pseudonym = Reader(admin), physician.member.rater.name
    assert "who@example.test" in admin.text("physicians/")
    files = [admin.text("physicians/", format=form) for form in ("html", "csv", "json")]
    for text in (reader.text("physicians/"), reader.text("items/", physician=physician.member.rater_id), *files):
        assert pseudonym in text
        assert "who@" not in text


def test_repeats_measure_self_consistency_and_nothing_else(study, desk, reader):
    study(1, repeat_share=1)
    physician = desk("a")
    physician.grade("yny")
    physician.grade("ynn")
    tables = reader.data("physicians/", criteria="all")["tables"]
    assert tables["physicians"][0]["Labels"] == 3
    assert [(row["Pairs"], row["Same answer"]) for row in tables["self_consistency"]] == [(3, 2 / 3)] * 2


def test_graders_with_the_same_settings_measure_self_consistency(labels, command, model_server, reader):
    labels(["yy", "nn"])
    command("grade", "--project", "p", "--grader", "once", "--model", "m")
    model_server.answer = lambda received: verdict("Criterion 0.0" in received.text)
    command("grade", "--project", "p", "--grader", "again", "--model", "m")
    (row,) = reader.table("self_consistency", "physicians/")
    assert (row["Rater"], row["Pairs"], row["Same answer"]) == ("The grader once", 2, pytest.approx(0.5))
