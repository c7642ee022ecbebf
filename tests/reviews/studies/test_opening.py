from collections import Counter

import pytest
from django.core.management import CommandError

from reviews.models import Study, StudyQuestion
from reviews.studies import drawing, opening, stalls
from reviews.studies.plans import StudyPlan
from tests.support import rows
from tests.support.pools import pool_of


@pytest.fixture
def opened(project, load, command):
    load([rows.answered(n) for n in range(8)], "--run", "first")
    other = [rows.answered(n, tags=["theme:global_health", "language:es"]) for n in range(8, 12)]
    load(other, "--run", "second", "--dataset", "local")

    def run(*args):
        command("open_study", "--project", "p", *args)
        return Study.objects.latest("pk")

    return run


def numbers(study):
    return sorted(int(name[1:]) for name in study.cases.values_list("response__completion_id", flat=True))


def test_default_is_every_response_with_two_physicians_in_blind_mode(opened):
    study = opened()
    assert (study.mode, study.per_response, study.has_entry_rounds, study.instructions) == ("blind", 2, False, "")
    assert numbers(study) == list(range(12))


@pytest.mark.parametrize(
    "choice", [("--run", "second"), ("--dataset", "local"), ("--theme", "global_health"), ("--language", "Spanish")]
)
def test_responses_are_chosen_by(opened, choice):
    assert numbers(opened(*choice)) == [8, 9, 10, 11]


def test_responses_picked_by_hand_make_a_targeted_study(opened):
    study = opened("--response", "r3", "--response", "r9")
    assert (numbers(study), study.selection) == ([3, 9], "targeted")


def test_recorded_seed_draws_the_same_sample_again(opened):
    first = opened("--sample", 6)
    again = opened("--sample", 6, "--seed", first.plan["seed"], "--name", "Again")
    assert first != again
    assert numbers(first) == numbers(again)
    assert (first.selection, sum(n < 8 for n in numbers(first))) == ("random", 4)


def test_extended_sample_leaves_out_what_waits_in_an_open_one(opened, project):
    first = opened("--sample", 6)
    more = opening.open_study(project, opening.StudyPlan(sample=6, extends_sample=True))
    assert sorted(numbers(first) + numbers(more)) == list(range(12))


def test_same_command_again_adds_only_new_responses(opened, load):
    first = opened()
    load([rows.answered(12)], "--run", "first")
    assert opened() == first
    assert numbers(first) == list(range(13))


def test_response_without_text_is_left_out(opened, command, tmp_path):
    (tmp_path / "labels.csv").write_text("completion_id,criterion,physician,label\nunknown,Is kind,simulated,yes\n")
    command("import_data", tmp_path / "labels.csv", "--project", "p")
    assert opened().cases.count() == 12


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (("--theme", "none"), "No response fits"),
        (("--run", "none"), "none"),
        (("--response", "none"), "ID “none”"),
        (("--sample", 13), "Only 12 responses fit"),
        (("--per-response", 5000), "between 1 and"),
        (("--repeat-share", "nan"), "between 0 and 1"),
        (("--repeat-share", 0.1, "--mode", "assisted"), "cannot be assisted"),
        (("--physician", "nobody@example.test"), "not a physician"),
        (("--qualifying", 1), "Adjudicate more"),
        (("--practice", 1), "Collect labels first"),
        (("--instructions", "absent.md"), "Cannot read"),
    ],
)
def test_plan_that_cannot_be_met_is_refused_and_leaves_nothing(opened, args, message):
    with pytest.raises(CommandError, match=message):
        opened(*args)
    assert not Study.objects.exists()


def test_page_opens_the_same_study_as_the_command(admin, opened):
    form = {"per_response": 3, "mode": "blind", "theme": "hedging", "sample": 4, "seed": 0, "confirmed": ""}
    assert "0 of 12 submitted" in admin.post("/projects/p/studies/new/?question=free", form, follow=True).text
    opened("--per-response", 3, "--mode", "blind", "--theme", "hedging", "--sample", 4, "--seed", 0)
    assert Study.objects.count() == 1


def test_page_shows_a_refusal_beside_the_form(admin, opened):
    page = admin.post(
        "/projects/p/studies/new/?question=free", {"per_response": 2, "mode": "blind", "picked": "r1\nr99"}
    ).text
    assert "ID “r99”" in page


def test_a_test_of_a_grader_asks_who_can_take_only_the_responses_that_it_comes_to(project, join, monkeypatch):
    asked_about = []

    def takers(project, pool):
        asked_about.extend(pool)
        return Counter({one.response_id: 1 + one.response_id % 2 for one in pool})

    monkeypatch.setattr(stalls, "takers", takers)
    monkeypatch.setattr(drawing, "MAX_HELD", 10)
    found = pool_of("ab" * 50)

    def staffed(sample):
        plan = StudyPlan(question=StudyQuestion.TRUST, sample=sample, seed=1)
        return [one.response_id % 2 for one in drawing.draw(project, plan, found, (), set())]

    join("a")
    assert (len(staffed(8)), asked_about) == (8, [])
    join("b")
    assert (staffed(8), len(asked_about)) == ([1] * 8, 20)
    assert staffed(60) == [1] * 50 + [0] * 10
