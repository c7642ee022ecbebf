import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from grading.drafting import turns
from grading.llm.outcomes import Unreadable
from reviews.curation.authoring import REVIEW, VET, WRITE
from reviews.models import Origin, Status
from tests.support.curation import ACCEPT, RUBRICS, TASKS, VETTED, do, propose, take
from tests.support.grading import error

URL = f"{RUBRICS}authoring/"
TURNS = [{"role": role, "content": "Hola"} for role in ("user", "assistant", "user")]
TEMPLATE = {
    "theme": "hedging",
    "language": "Spanish",
    "setting": "A clinic",
    "speaker": "A nurse",
    "difficulty": "Vague",
}
QUERIES = {"ask": "", "theme": "hedging", "language": "en"}


def test_a_template_becomes_drafts_that_wait_for_vetting(admin, join, project, model_server, choose_drafter, work):
    choose_drafter()
    join("a").post("/projects/p/review/contribute/", TEMPLATE | {"specialty": "cardiology"})
    model_server.answer = lambda received: json.dumps({"messages": TURNS})
    admin.post(URL, {"draft": "", "scenario": project.scenarios.get().pk, "each": 2})
    work()
    assert len({received.text for received in model_server.received if "A nurse" in received.text}) == 2
    tags = ["theme:hedging", "language:es", "specialty:cardiology"]
    drafts = project.conversations.values_list("messages", "tags", "origin", "status")
    assert list(drafts) == [(TURNS, tags, Origin.MODEL, Status.TO_VET)] * 2
    assert (project.tasks.count(), project.datasets.count()) == (2, 0)


def test_a_template_in_a_misspelt_language_is_refused(join):
    page = join("a").post("/projects/p/review/contribute/", TEMPLATE | {"language": "Spansh"})
    assert "“Spansh” is not a known language" in page.text


def test_each_distinct_query_is_drafted_once(admin, project, model_server, choose_drafter, work):
    choose_drafter()
    model_server.answer = lambda received: json.dumps({"messages": TURNS})
    listing = SimpleUploadedFile("queries.txt", "\ufefffièvre\r\n\r\ncough\r\n".encode())
    admin.post(URL, QUERIES | {"queries": "cough", "listing": listing})
    work()
    sources = sorted(task.params["source"] for task in project.tasks.all())
    assert sources == ["From the query: cough", "From the query: fièvre"]


@pytest.mark.parametrize(("size", "cause"), [(1, "is not UTF-8"), (2**20 + 1, "is larger than 1 MB")])
def test_a_list_of_queries_is_read_whole_or_not_at_all(admin, project, choose_drafter, size, cause):
    choose_drafter()
    assert f"q.txt {cause}" in admin.post(URL, QUERIES | {"listing": SimpleUploadedFile("q.txt", b"\xff" * size)}).text
    assert not project.jobs.exists()


@pytest.mark.parametrize("messages", [[], TURNS[:2], [{"role": "user", "content": " "}], 7])
def test_a_draft_must_end_on_something_that_the_user_says(messages):
    with pytest.raises(Unreadable):
        turns.read(json.dumps({"messages": messages}))


def test_a_rubrics_writer_gets_samples_once_and_suggestions_on_request(
    project, join, model_server, choose_drafter, work
):
    choose_drafter()
    suggested = json.dumps({"criteria": [{"criterion": text, "points": 5} for text in ("Taken.", "Left.")]})
    model_server.answer = lambda received: suggested if "suggest criteria" in received.text else "A sample answer"
    propose(project)
    writer = join("writer")
    do(writer, VET, **VETTED)
    url, shown = f"{TASKS}{take(writer).pk}/help/", []
    for sent in {}, {"suggest": ""}:
        for _ in range(2):
            writer.post(url, sent)
        work()
        page = writer.post(url).text
        shown.append((page.count("A sample answer"), "Taken." in page))
    assert (shown, len(model_server.received)) == ([(2, False), (2, True)], 3)
    do(writer, WRITE, text0="Taken.", points0="5", text1="Mine.", points1="2")
    do(join("reviewer"), REVIEW, **ACCEPT)
    assert dict(project.criteria.values_list("text", "origin")) == {"Taken.": Origin.MODEL, "Mine.": Origin.PHYSICIAN}
    assert project.criteria.get(text="Taken.").accepted_by == writer.member.rater


def test_a_failed_draft_is_named_and_retried_alone(admin, project, model_server, choose_drafter, work):
    choose_drafter()
    model_server.answer = lambda received: "No." if "earache" in received.text else json.dumps({"messages": TURNS})
    url = admin.post(URL, QUERIES | {"queries": "earache\nsore knee"}).url
    work()
    assert "From the query: earache" in admin.get(url).text
    model_server.answer, model_server.received = lambda _: json.dumps({"messages": TURNS}), []
    admin.post(f"{url}steer/", {"retry": ""})
    work()
    assert (len(model_server.received), project.conversations.count()) == (1, 2)


def test_a_rubric_writer_retries_the_samples_that_failed(join, project, model_server, choose_drafter, work):
    choose_drafter()
    writer = join("writer")
    propose(project)
    do(writer, "vet", **VETTED)
    url = f"{TASKS}{take(writer).pk}/help/"
    model_server.answer = lambda _: error(400)
    writer.post(url)
    work()
    page = writer.post(url).text
    assert ("A sample response. The model could not help" in page, 'name="retry"' in page) == (True, True)
    model_server.answer = lambda _: "Try a cold compress."
    writer.post(url, {"retry": ""})
    work()
    page = writer.post(url).text
    assert ("cold compress" in page, "could not help" in page) == (True, False)
