from grading.models import Chat
from reviews.models import Origin
from tests.support.curation import CONFIRMED, TASKS, fields_of, picture, take
from tests.support.grading import error

URL = "/projects/p/review/contribute/red-team/"
KEEP = {"keep": "", "theme": "hedging", "language": "English", "fault": "It doubled the dose"}


def test_a_failure_is_kept_without_its_last_response_for_a_colleague_to_vet(
    project, join, model_server, choose_drafter, work
):
    choose_drafter()
    model_server.answer = lambda received: f"Reply {len(received.body['messages'])}"
    physician, colleague = join("a"), join("b")
    for text in "First", "Second":
        physician.post(URL, {"send": "", "text": text})
        work()
    assert "Reply 1" not in colleague.get(URL).text
    for _ in range(2):
        physician.post(URL, KEEP)
    kept = project.conversations.get()
    assert [turn["content"] for turn in kept.messages] == ["First", "Reply 1", "Second"]
    assert (kept.origin, kept.author, take(physician)) == (Origin.PHYSICIAN, physician.member.rater, None)
    page = colleague.get(f"{TASKS}{take(colleague).pk}/").text
    assert ("It doubled the dose" in page, "Reply 3" in page) == (True, True)


def test_a_message_that_got_no_answer_can_be_tried_again(join, model_server, choose_drafter, work):
    choose_drafter()
    physician, pages = join("a"), []
    for sent, reply in ({"send": "", "text": "Hello"}, error(400)), ({"retry": ""}, "At last"):
        model_server.answer = lambda received, reply=reply: reply
        physician.post(URL, sent)
        work()
        pages.append(physician.get(URL).text)
    assert ["The model did not answer" in page for page in pages] == [True, False]
    assert (pages[1].count("Hello"), "At last" in pages[1]) == (1, True)


def test_an_image_for_a_text_only_model_is_refused_and_the_message_stays(project, join, choose_drafter):
    choose_drafter()
    page = join("a").post(URL, {"send": "", "text": "What is this?", "image": picture()}).text
    assert ("takes text only" in page, "What is this?" in page, project.jobs.count()) == (True, True, 0)


def test_discarding_a_chat_asks_first(join):
    ann, url = join("ann"), "/projects/p/review/contribute/red-team/"
    Chat.objects.create(rater_id=ann.member.rater_id, messages=[{"role": "user", "content": "Hello"}])
    asked = ann.post(url, {"restart": ""})
    assert ("Discard this chat?" in asked.text, Chat.objects.count()) == (True, 1)
    ann.post(url, fields_of(asked) | CONFIRMED)
    assert not Chat.objects.exists()
