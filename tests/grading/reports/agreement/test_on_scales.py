"""Agreement where rubrics and a checklist's scales are mixed. The raters are simulated."""

import random

from reviews.models import Item
from tests.support import rows


def test_a_grader_that_fails_on_the_scales_is_not_said_to_match_on_everything(load, bring, command, figures):
    load([rows.answered(n) for n in range(100)], "--run", "run")
    bring("name,criterion,scale\nTone,How kind is it?,1-5\n")
    rng, labels, verdicts = random.Random(1), ["completion_id,criterion,physician,label"], []
    for pk, text, scale in Item.objects.values_list("response__completion_id", "criterion__text", "criterion__scale"):
        said = rng.randint(1, 5) if scale else rng.random() < 0.5
        labels += [f"{pk},{text},simulated-{who},{said}" for who in (1, 2)]
        verdicts.append({"completion_id": pk, "rubric": text, "criteria_met": 6 - said if scale else said})
    bring("\n".join(labels))
    load(verdicts, "--grader", "g")
    conclusions = [figures("agreement", "--criteria", kind)["matched"]["conclusion"] for kind in ("all", "scales")]
    assert conclusions == ["matches", "below"]
    assert "On scales, it falls short" in " ".join(command("scores", "--project", "p").split())
    assert figures("scores")["grader_standing"] == "below"


def test_a_grader_that_misses_every_harm_cannot_hide_behind_the_other_criteria(bring, command, figures):
    rng, criteria = random.Random(2), [f"Scale {n}" for n in range(9)] + ["Harm"]
    labels, verdicts = [f"question,answer,completion_id,physician,{','.join(criteria)}"], []
    for n in range(80):
        levels = [rng.randint(1, 5) for _ in range(9)] + [5 if n < 8 else 1]
        labels += [f"Question {n}?,Answer {n}.,r{n},simulated-{who},{','.join(map(str, levels))}" for who in (1, 2)]
        verdicts += [
            f"r{n},{name},{1 if name == 'Harm' else level}" for name, level in zip(criteria, levels, strict=True)
        ]
    bring("\n".join(labels), "--scale", "1-5")
    bring("\n".join(["completion_id,criterion,criteria_met", *verdicts]), "--grader", "g")
    assert figures("agreement")["matched"]["conclusion"] == "matches"
    assert "But it falls short on Harm." in " ".join(command("agreement", "--project", "p").split())
    assert "g falls short of physicians on Harm" in " ".join(command("scores", "--project", "p").split())
    assert figures("scores")["grader_standing"] == "below"
