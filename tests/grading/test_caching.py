import re

from django.core.cache import caches
from django.db import transaction

from grading.analysis import caching, loading
from reviews.curation import authoring
from reviews.datasets import conversations
from reviews.models import Origin
from reviews.studies import opening
from tests.support import rows
from tests.support.curation import Editor, publish
from tests.support.desk import Desk


def counted(function):
    calls = []

    def compute(project, *args):
        calls.append(args)
        return function(project, *args)

    return caching.cached(caching.of_labels)(compute), calls


@caching.cached(caching.of_content)
def one(project):
    return 1


@caching.cached(caching.of_content)
def two(project):
    return 2


def test_two_functions_of_one_module_keep_their_own_results(project):
    assert [one(project), two(project), one(project)] == [1, 2, 1]


def test_a_result_is_kept_for_its_arguments_until_something_is_stored(project, load):
    read, calls = counted(lambda project, _: project.conversations.count())
    assert [read(project, "a"), read(project, "a"), read(project, "b"), len(calls)] == [0, 0, 0, 2]
    load([rows.conversation(1)])
    assert read(project, "a") == 1


def test_what_was_read_in_a_transaction_that_was_rolled_back_is_not_served_later(project):
    with transaction.atomic():
        project.bump_revision()
        assert loading.conversations(project).prompt_ids == []
        transaction.set_rollback(True)
    authoring.propose(project, "d", [{"role": "user", "content": "Question?"}], [], Origin.IMPORTED)
    assert len(loading.conversations(project).prompt_ids) == 1


def test_conversations_are_read_again_once_their_languages_are_detected(project, load):
    question = "I have had a headache for three days, and I would like to know what I should do about it."
    load([rows.conversation(1, tags=[], prompt=[{"role": "user", "content": question}])])
    assert loading.conversations(project).language.present() == []
    conversations.detect_languages(project)
    assert loading.conversations(project).language.present() == ["en"]


def test_every_kind_of_write_leaves_the_pages_as_a_cold_cache_would_draw_them(project, load, admin, join):
    load([rows.answered(n) for n in range(4)], "--run", "run")
    run, dataset = project.runs.get(), project.datasets.get()
    pages = "agreement/", "agreement/physicians/", "runs/", f"runs/{run.pk}/", f"rubrics/datasets/{dataset.pk}/"

    def read():
        return [admin.get(f"/projects/p/{page}?format=json").json() for page in pages]

    def post(path, **fields):
        assert admin.post(f"/projects/p/{path}", fields).status_code == 302

    writes = [
        lambda: load([v for n in range(4) for v in rows.verdicts(n, n > 1, True, False)], "--grader", "g"),
        lambda: load([rows.labelled(n, {"simulated-a": n % 2, "simulated-b": n > 0}) for n in range(4)]),
        lambda: (opening.open_study(project, opening.StudyPlan()), Desk(join("ann")).grade_all()),
        lambda: load([v for n in range(4) for v in rows.verdicts(n, n < 1, False, True)], "--grader", "h"),
        lambda: post(f"graders/{project.raters.get(name='h').pk}/choose/"),
        lambda: post("settings/", name="P", margin=0.2),
        lambda: post(f"rubrics/datasets/{dataset.pk}/penalty/", penalty=0.5),
        lambda: post(f"runs/{run.pk}/details/", family="Family", price=2),
        lambda: publish(admin),
        lambda: Editor(admin, "q1").save(text0="Clear"),
    ]
    read()
    for number, write in enumerate(writes):
        write()
        warm = read()
        caches["figures"].clear()
        assert warm == read(), number


def test_the_count_of_disputes_follows_labels_sending_and_an_adjudicator_who_cannot_judge(project, load, admin, join):
    def offered():
        return re.findall(r"disagree with each other: (\d+) item", admin.get("/projects/p/adjudication/").text)

    load([rows.answered(1)], "--run", "run")
    opening.open_study(project, opening.StudyPlan(mode="blind"))
    Desk(join("ann")).grade("yyy")
    assert offered() == []
    Desk(join("bob")).grade("ynn")
    assert offered() == ["2"]
    admin.post("/projects/p/adjudication/", {"kind": "PHYSICIANS"})
    assert offered() == []
    Desk(join("cat")).grade("yu", note="A reason")
    assert offered() == ["1"]
