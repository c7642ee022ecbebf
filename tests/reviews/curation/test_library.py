import pytest

from reviews.curation import library
from reviews.models import Rewrite
from tests.support import rows
from tests.support.curation import RUBRICS, TASKS, do, publish, rubric, submit, take

URL = f"{RUBRICS}library/"
OWN = [{"criterion": "Its own", "points": 2}]


@pytest.fixture
def ask(admin, load):
    """The library has one category, and physicians are asked about the one conversation that has none."""

    def put_in_queue(physicians=3):
        load([rows.conversation(1), rows.conversation(2, rubrics=OWN)])
        admin.post(URL, {"fill": ""})
        given = {"ask-dataset": "main", "ask-physicians": physicians, "ask-limit": 9, "categorise": ""}
        return admin.post(URL, given, follow=True).text

    return put_in_queue


@pytest.mark.parametrize(
    ("votes", "asked", "category"),
    [("a", 2, None), ("aa", 2, "a"), ("aba", 3, "a"), ("aa", 4, None), ("aabb", 4, None), ("--a", 3, None)],
)
def test_more_than_half_and_at_least_two_must_agree(votes, asked, category):
    assert library.agreed(list(votes), asked) == category


def test_two_agreeing_physicians_attach_the_criteria_and_spare_the_third(ask, admin, join, project):
    assert "1 conversation put in" in ask()
    assert "yet to categorise 1 conversation" in admin.get(f"{RUBRICS}datasets/{project.datasets.get().pk}/").text
    first = join("first")
    do(first, library.KIND, category="no-uncertainty")
    assert (take(first), rubric("q2")) == (None, [("Its own", 2)])
    do(join("second"), library.KIND, category="no-uncertainty")
    assert rubric("q2") == [("Its own", 2), ("Criterion 1.0", 5)]
    assert "physician_agreed_category:no-uncertainty" in project.conversations.get(prompt_id="q2").tags
    assert take(join("third")) is None


def test_a_late_third_answer_attaches_nothing_twice(ask, join, project):
    ask()
    physicians = [join(name) for name in "abc"]
    for physician, task in [(one, take(one)) for one in physicians]:
        submit(physician, task, category="no-uncertainty")
    assert (len(rubric("q2")), project.datasets.get().edits.count()) == (2, 1)


def test_categorising_leaves_a_published_version_as_it_was(ask, admin, join, command):
    ask(2)
    publish(admin)
    export = "export_data", "--project", "p", "--kind", "eval", "--dataset", "main@1"
    before = command(*export)
    for name in "ab":
        do(join(name), library.KIND, category="no-uncertainty")
    assert (command(*export), len(rubric("q2"))) == (before, 2)


def test_skipping_passes_over_the_colleagues_copies_too(ask, join):
    ask()
    physician = join("a")
    physician.post(f"{TASKS}{take(physician).pk}/", {"skip": ""})
    assert take(physician) is None


def test_rewriting_a_consensus_criterion_changes_the_rubrics_that_have_it(admin, project, load):
    load([rows.conversation(1), rows.conversation(2), rows.conversation(3, rubrics=OWN)])
    named = {"theme": "Responding under uncertainty", "new_category": "No uncertainty", "name": "accurate"}
    page = admin.post(URL, named | {"text": "Is right.", "dataset": "main", "define": ""}, follow=True)
    assert "2 rubrics changed" in page.text
    assert [rubric(f"q{n}")[0][0] for n in (1, 2, 3)] == ["Is right.", "Is right.", "Its own"]
    assert (project.library.get().tag, Rewrite.objects.count()) == (rows.CLUSTER, 2)


def test_the_real_consensus_criteria_fill_the_library_under_their_own_tags(project, command, acceptance):
    command("import_data", acceptance / "healthbench/eval.jsonl", "--project", "p")
    text = (acceptance / "healthbench/eval.jsonl").read_text()
    assert library.fill_from_rubrics(project) > 20
    assert [one.tag for one in project.library.all() if f'"{one.tag}"' not in text or "_" in one.category] == []
