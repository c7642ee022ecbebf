"""With criteria worth 5, 3 and −4: yyn scores 1, ynn 5/8, yyy 1/2, nyn 3/8, nnn 0 and nny −1/2."""

import csv
import io
import json

import pytest
from django.core.management import CommandError

from tests.support import rows

pytestmark = pytest.mark.usefixtures("dataset")


def test_a_runs_score_is_the_mean_of_unclipped_responses_by_every_tag(add_run, figures):
    add_run("a", "yyn nny ynn", length=2500)
    found = figures("scores")
    assert (found["score"], found["interval"], found["responses"], found["incomplete"]) == (0.375, None, 3, 0)
    assert found["length_adjusted"]["score"] == pytest.approx(0.375 - 0.0299)
    by_tag = {tag: one["score"] for tag, one in found["tags"].items()}
    assert [by_tag[tag] for tag in ("theme:hedging", "language:es", rows.CLUSTER)] == pytest.approx(
        [0.25, 0.625, 2 / 3]
    )


def test_a_runs_score_is_clipped_at_zero(add_run, figures):
    add_run("a", "nny nny ynn")
    assert figures("scores")["score"] == 0


def test_a_missing_verdict_is_never_unmet_and_gives_bounds(add_run, figures, command):
    add_run("a", "yyn y.. nnn")
    found = figures("scores")
    assert (found["score"], found["incomplete"], found["tags"][rows.CLUSTER]["responses"]) == (0.5, 1, 2)
    assert found["bounds"] == pytest.approx([(1 + 1 / 8) / 3, 2 / 3])
    assert "1 of 3 responses are incomplete" in command("scores", "--project", "p")


def test_conversations_that_a_run_has_not_answered_are_counted(add_run, figures, admin):
    run = add_run("a", "yyn - -")
    assert figures("scores")["unanswered"] == 2
    assert "no response to 2 conversations of main" in admin.get(f"/projects/p/runs/{run.pk}/").text


def test_worst_at_k_uses_the_conversations_with_at_least_k_samples(add_run, table):
    run = add_run("a", "yyn/yyy/nnn ynn/yyn nyn")
    expected = [[3, (1 / 2 + 13 / 16 + 3 / 8) / 3], [2, (1 / 6 + 5 / 8) / 2], [1, 0]]
    for path in f"{run.pk}/", "charts/":
        assert table(path, "worst_at_k", "Conversations", "Score") == [[n, round(x, 4)] for n, x in expected]


def test_a_new_verdict_changes_a_cached_score(add_run, grade, figures):
    add_run("a", "yyn nn. -")
    assert figures("scores")["score"] == 1
    grade("a", "a 1 0", 1, "..n")
    assert figures("scores")["score"] == 0.5


def test_an_ungraded_run_has_no_score_in_any_format(add_run, figures, command):
    add_run("a", "... ... ...")
    assert (figures("scores")["score"], figures("scores")["incomplete"]) == (None, 3)
    assert json.loads(command("scores", "--project", "p", "--format", "simple-evals")) == {"score": None, "metrics": {}}
    assert "has no score yet" in command("scores", "--project", "p", "--format", "html")


def test_the_files_hold_the_figures_and_neither_a_conversation_nor_an_address(add_run, command):
    add_run("a", "yyn nny ynn")
    sheet, page = (command("scores", "--project", "p", "--format", form) for form in ("csv", "html"))
    assert ["headline", "", "Score", "0.375", "", ""] in csv.reader(io.StringIO(sheet))
    assert "0.375" in page
    assert [text for text in ("Question", "Criterion 0", 'src="/', 'href="/', '"http') if text in page] == []


def test_an_unknown_run_is_refused_with_the_names_that_there_are(add_run, command):
    add_run("mine", "yyn - -")
    with pytest.raises(CommandError, match="mine"):
        command("scores", "--project", "p", "--run", "other")
