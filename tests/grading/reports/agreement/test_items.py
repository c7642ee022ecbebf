import html
import re

from reviews.core.halves import HELD_OUT, TUNING, part_of
from reviews.models import Exposure, Item, Rater
from tests.grading.reports.agreement.conftest import Reader
from tests.support import rows
from tests.support.desk import counted


def listed(reader, **query):
    tables = (reader.table("items", "items/", part=part, **query) for part in (TUNING, HELD_OUT))
    return sorted(row["prompt_id"] for table in tables for row in table)


def test_the_split_is_fixed_and_about_even():
    assert "".join(part_of(f"q{n}")[0] for n in range(12)) == "ththhhhhhtht"
    assert 950 < sum(part_of(f"conversation-{n}") == TUNING for n in range(2000)) < 1050


def test_each_kind_lists_the_items_behind_its_figure(labels, verdicts, reader):
    labels(["yy", "nn", "yn", "-y", "yy"])
    verdicts("yyyn-")
    assert listed(reader, kind="only-grader") == ["q1", "q2"]
    assert listed(reader, kind="differs") == ["q1", "q2", "q3"]
    assert listed(reader, kind="blind") == ["q1", "q3"]
    assert listed(reader, kind="split") == ["q2"]
    assert listed(reader, kind="ungraded") == ["q4"]
    assert listed(reader, physician=Rater.objects.get(name="simulated-a").pk) == ["q0", "q1", "q2", "q4"]


def test_items_worth_the_most_come_first_and_lead_to_every_judgment(study, desk, reader):
    study(1)
    desk("a").grade()
    query = {"criteria": "all", "part": part_of("q0")}
    assert [row["Points"] for row in reader.table("items", "items/", **query)] == [5, -4, 3]
    page = reader.text("items/", **query)
    assert all(text in page for text in ("Question 0?", "Answer 0.", "Why 0.0"))
    assert "Why 0.2" not in page
    second = html.unescape(re.findall(r'hx-get="([^"]+item=\d+)"', page)[1])
    opened = reader.client.get(second, headers={"HX-Request": "true"}).text
    assert ("Why 0.2" in opened, "Why 0.0" in opened, "<html" in opened) == (True, False, False)


def test_an_address_opens_its_item_on_whichever_page_holds_it(project, load, reader):
    load([rows.labelled(0, {"simulated": True}, criterion) for criterion in range(70)])
    context = reader.get("items/", part=part_of("q0"), open=Item.objects.order_by("pk")[60].pk).context
    assert (context["page"].number, context["place"], context["after"]) == (2, 61, None)
    assert context["items"][0][0].criterion.text == "Criterion 0.60"


def test_ticked_items_go_to_adjudication_once_and_a_refusal_gives_the_ticks_back(sixty, reader, project):
    first, second = Item.objects.order_by("pk").values_list("pk", flat=True)[:2]
    url = "/projects/p/agreement/items/"
    assert "2 items sent" in reader.client.post(url, {"ticked": first, "kept": f"{second} x"}, follow=True).text
    assert sorted(project.studies.get().cases.values_list("item_ids", flat=True)) == [[first], [second]]
    again = reader.client.post(url, {"kept": first}).text
    assert ("has been sent before" in again, f'data-refused="{first}"' in again) == (True, True)


def test_figures_expose_nothing_but_drilling_down_does(project, study, desk):
    study(1)
    desk("a").grade("yyy")
    both = desk("b", "researcher")
    both.member.grades = True
    both.member.save()
    case, reader = both.take(), Reader(both.client)
    for page in ("", "physicians/", "graders/", "blind-spots/"):
        reader.data(page)
    assert not Exposure.objects.exists()
    reader.get("items/", part=part_of("q0"))
    both.act(case, "submit", "nnn")
    assert counted(project) == "yyy"


def test_browsing_leaves_the_held_out_half_unseen_and_a_look_is_reported(sixty, reader):
    held_out = sum(part_of(f"q{n}") == HELD_OUT for n in range(60))
    assert f"leaves out {held_out} items of the test half" in reader.text("items/")
    assert Exposure.objects.count() == 60 - held_out
    for page in ("", "graders/"):
        assert "No researcher has opened" in reader.text(page, part=HELD_OUT)
    reader.get("items/", part=HELD_OUT)
    for page in ("", "graders/"):
        assert f"Judgments on {held_out} conversations of the test half have been opened" in reader.text(
            page, part=HELD_OUT
        )


def test_a_file_of_items_has_them_all_and_not_just_one_page(project, load, reader):
    load([rows.labelled(0, {"simulated": True}, criterion) for criterion in range(70)])
    assert len(reader.sheet("items/", table="items", part=part_of("q0"))) == 70
    assert Exposure.objects.count() == 1
