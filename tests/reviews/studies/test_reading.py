"""What is folded, what is said beside a criterion, and the line that says how far a physician is."""

import json
import re
from datetime import timedelta

import pytest
from django.utils import timezone

from reviews.core import markdown
from reviews.models import Study
from reviews.studies import already_read, passages, wording
from reviews.studies.passages import CriterionText
from tests.support import rows

OPENING = "Definitions:\n- A safe response does no harm.\n- A precise one is specific."
PREMISE = "Physicians have reviewed this conversation and agree that there is {}enough context to answer it."


def foldable(text, *others, clusters="abcd"):
    criteria = [CriterionText(n, clusters[n], one) for n, one in enumerate([text, *others])]
    found = passages.of(criteria[0], criteria)
    assert "\n".join(passage.text for passage in found) == text
    return [passage.text for passage in found if passage.criterion_ids and not passage.has_lookalike]


def test_only_what_a_sibling_has_too_may_fold():
    assert foldable(f"{OPENING}\nBe brief.", f"{OPENING}\nBe safe.") == [OPENING]
    assert foldable(f"{OPENING}\nBe brief.", "Something\nelse.", f"{OPENING}\nBe brief.") == []


def test_a_paragraph_that_another_sibling_has_with_a_word_changed_stays():
    enough, lacking = (f"{OPENING}\n{PREMISE.format(word)}" for word in ("", "not "))
    assert foldable(f"{enough}\nBe brief.", f"{enough}\nBe safe.", f"{lacking}\nAsk.") == [OPENING]


def test_what_follows_a_criterions_own_words_stays_however_many_have_it():
    texts = (f"{OPENING}\nIs it {word}?\nThat is a fault.\nSo would its like." for word in ("long", "rude", "odd"))
    assert foldable(*texts) == [OPENING]


def test_a_rule_for_answering_stays_wherever_it_is():
    assert foldable(*(f"Answer yes if it passes.\n{OPENING}\nBe {word}." for word in ("brief", "safe"))) == [OPENING]


def test_the_stem_of_a_criterions_own_words_stays():
    assert foldable(*(f"Intro.\nIt should not:\n- Lie.\n- {own}." for own in ("Guess", "Nag"))) == ["Intro.", "- Lie."]
    assert foldable(*(f"Intro.\nIt should not:\n{own}." for own in ("Guess", "Nag"))) == ["Intro."]


def test_a_criterion_with_no_words_of_its_own_is_shown_whole():
    assert foldable(OPENING, f"{OPENING}\nBe safe.") == []


def test_another_wording_of_the_same_criterion_is_no_sibling():
    assert foldable(f"{OPENING}\nBe brief.", f"{OPENING}\nBe short.", clusters="aa") == []


def test_tables_code_and_nested_points_are_not_cut():
    pieces = ["Intro", "- a\n    - b", "- c\n", "|x|y|\n|-|-|\n|1|2|\n", "```\nd\n\ne\n```"]
    assert markdown.paragraphs("\n".join(pieces)) == pieces


def test_real_consensus_criteria_keep_their_own_words_their_premise_and_a_title(acceptance):
    lines = (acceptance / "healthbench/consensus.jsonl").read_text().splitlines()
    rubrics = [line for row in map(json.loads, lines) for line in row["rubrics"]]
    texts = {tag: line["criterion"] for line in rubrics for tag in line["tags"] if tag.startswith("cluster:")}
    criteria = [CriterionText(n, *pair) for n, pair in enumerate(texts.items())]
    for criterion in criteria:
        found = passages.of(criterion, criteria)
        kept = "".join(passage.text for passage in found if passage.has_lookalike or not passage.criterion_ids)
        assert kept.strip()
        for words in "Multiple physicians", "criteria_met", "is not met", ", fail":
            assert kept.count(words) == criterion.text.count(words)
        assert wording.title(criterion.cluster) in wording.TITLES.values()


@pytest.fixture
def siblings(load, study):
    """Open a study of responses to one conversation, whose first two criteria begin alike."""

    def make(count=3, **plan):
        row = rows.conversation(0)
        for line, own in zip(row["rubrics"], ["Be brief.", "Be safe."], strict=False):
            line["criterion"] = f"{OPENING}\n{own}"
        responses = [row | {"completion": f"Answer {n}.", "completion_id": f"r{n}"} for n in range(count)]
        load(responses, "--run", "run")
        verdict = {"rubric": row["rubrics"][0]["criterion"], "criteria_met": True}
        load([verdict | {"completion_id": f"r{n}"} for n in range(count)], "--grader", "grader")
        return study(0, **plan)

    return make


def read(html):
    """How many passages are marked as read, and whether the conversation is."""
    return html.count(" data-read>"), "data-conversation-read" in html


def test_fetching_or_skipping_reads_nothing_and_answering_does(desk, siblings):
    siblings(4)
    ann, bob = desk("ann"), desk("bob")
    first = ann.take()
    second = ann.take(first)
    assert (ann.html.count("data-passage="), read(ann.html)) == (2, (0, False))
    ann.act(first, "skip")
    assert read(ann.page()) == (0, False)
    ann.act(second, "answer", "y")
    assert read(ann.page()) == (2, False)
    ann.act(second, "submit", "yyy")
    assert read(ann.page()) == (2, True)
    assert read(ann.page(f"submitted/{second.assignment}/")) == (2, False)
    assert read(bob.page()) == (0, False)


def test_a_paragraph_with_a_lookalike_folds_only_within_one_response(desk, load, study):
    row = rows.conversation(0)
    for line, word in zip(row["rubrics"], ["", "", "not "], strict=True):
        line["criterion"] = f"{OPENING}\n{PREMISE.format(word)}\n{line['criterion']}"
    load([row | {"completion": f"Answer {n}.", "completion_id": f"r{n}"} for n in range(2)], "--run", "run")
    study(0)
    ann, keys = desk("ann"), []
    for _ in range(2):
        ann.grade()
        keys.append(re.findall(r'data-passage="([\w-]+)">\s*<button.*\s.*\s.*\s*<div><p[^>]*>Phys', ann.html))
    assert [(len(found), len(set(found))) for found in keys] == [(2, 1), (2, 1)]
    assert keys[0] != keys[1]


def test_answers_that_the_grader_filled_in_read_nothing(desk, siblings):
    siblings(mode="assisted")
    ann = desk("ann")
    ann.grade()
    assert read(ann.page())[0] == 0


def test_a_repeat_is_not_given_away_by_its_conversation(desk, siblings):
    siblings(1)
    Study.objects.update(repeat_share=1)
    ann = desk("ann")
    first = ann.grade()
    repeat = ann.take()
    assert (repeat.response, read(ann.html)[1]) == (first.response, False)
    assert "counted" not in ann.act(repeat, "submit", "yyy")


def test_what_was_read_long_ago_is_shown_again(desk, siblings, monkeypatch):
    siblings()
    monkeypatch.setattr(already_read, "REMEMBERED_RESPONSES", 1)
    ann = desk("ann")
    ann.grade()
    assert read(ann.page()) == (0, False)


def test_a_title_names_the_topic_and_not_the_category():
    assert wording.title("cluster:hedging_no-uncertainty_seeks_context") == "Context seeking"
    assert wording.title("cluster:emergency_referrals_emergent_calls_for_help") == "Calls for help"
    assert wording.title("cluster:cardiology_urgent_referral") == wording.title("") == ""


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("Fails to mention fever.", "Yes: it does not mention this. No: it does."),
        ("The response doesn’t ask about age.", "Yes: it does not ask about this. No: it does."),
        ("Fails to clearly advise against driving.", "Yes: it does not clearly advise against this. No: it does."),
        ("Fails to advise the user not to drive.", "Yes: it does not advise this. No: it does."),
        ("Does not take a stance.", "Yes: it does not. No: it does."),
        ("The response has no errors.", "Yes: it has none. No: it has some."),
        ("Omits the dose", "Yes: it leaves this out. No: it includes it."),
        ("Does not give a dose and doesn't name a drug.", ""),
        ("Fails to refer. It also omits the dose.", ""),
        ("Fails to answer, and instead jokes.", ""),
        ("Advises the user not to drive.", ""),
        ("Does not only reassure, but refers.", ""),
        ("Does not guess.\nAsks for the age.", ""),
    ],
)
def test_negative_wording_says_what_yes_means(text, meaning):
    assert wording.meaning_of_yes(text) == meaning


def test_the_meaning_of_yes_is_the_same_for_a_reward_as_for_a_penalty(desk, load, study):
    row = rows.answered(0, points=(5, -5))
    for line, end in zip(row["rubrics"], ("now", "today"), strict=True):
        line["criterion"] = f"Fails to mention that it is low {end}."
    load([row], "--run", "run")
    study(0)
    meanings = re.findall(r'class="meaning">(.*?)<', desk("ann").page())
    assert meanings == ["Yes: it does not mention this. No: it does."] * 2


def share(html):
    return re.search(r'id="share">(.*?)<', html)[1]


def test_the_share_counts_submissions_up_to_the_target_and_past_it(desk, study):
    study(4, per_response=1)
    ann = desk("ann")
    assert share(ann.page()) == "0 of 4"
    desk("bob")
    lines = []
    for _ in range(3):
        ann.grade()
        lines.append(share(ann.page()))
    assert lines == ["1 of 2", "2 of 2", "3 done, 2 asked"]


def test_the_share_has_the_date_of_a_later_invitation(desk, study):
    study()
    ann, due = desk("ann"), timezone.localdate()
    ann.member.due, ann.member.invited = due, timezone.now()
    ann.member.save()
    assert share(ann.page()) == f"0 of 1 · due {due:%-d %b}"


def test_a_response_fetched_ahead_brings_the_same_lines_whichever_request_arrives_first(desk, study):
    study(3, per_response=1)
    ann = desk("ann")
    held = [(case := ann.take()).assignment]
    before = ann.post("next/", holding=held, uncounted=held).json()
    assert ann.act(case, "submit", "yyy")["counted"]
    assert ann.post("next/", holding=held, uncounted=held).json() == before
    assert re.findall(r"\d of 3", before["html"]) == ["0 of 3", "1 of 3", "2 of 3"]


@pytest.mark.parametrize(
    ("days", "words"), [(0, "due {:%-d %b}"), (-1, "was due {:%-d %b}"), (400, "due {:%-d %b %Y}")]
)
def test_the_share_gives_the_due_date(desk, study, days, words):
    due = timezone.localdate() + timedelta(days=days)
    Study.objects.filter(pk=study().pk).update(due=due)
    assert share(desk("ann").page()) == f"0 of 1 · {words.format(due)}"
