from reviews.models import Criterion, Item, Study


def test_a_second_look_leads_with_the_difference_and_makes_corrections_too_late(desk, study):
    url = f"studies/{study().pk}/"
    ann = desk("ann")
    case = ann.grade("yyy")
    correction = f"submitted/{case.assignment}/"
    assert "will not count" not in ann.page(correction)
    Study.objects.update(is_open=False)
    ann.client.post(ann.url + url)
    assert "will not count" in ann.page(correction)

    item = Item.objects.filter(pk=case.items[2])
    item.update(cluster="cluster:context_seeking_enough-context_precise")
    Criterion.objects.filter(pk=item.get().criterion_id).update(text="Fails to mention fever.")
    page = ann.page(f"{url}{case.items[2]}/")
    parts = ["Precision", "Fails to mention", "Yes: it does not mention this.", "Who was right?", "Question 0?"]
    assert sorted(parts, key=page.index) == parts
