"""A small file of each kind, to fill in. Each imports as it is, in this order."""

from typing import NamedTuple

COLD, FEVER = "How long does a cold last?", "My baby of two months has a fever. What should I do?"


class Template(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[object]]


TEMPLATES = {
    "answers": Template(
        "Questions and answers, a row for each",
        ["prompt_id", "question", "model", "answer", "setting"],
        [
            ["q1", COLD, "model-a", "Usually seven to ten days.", "Home"],
            ["q1", COLD, "model-b", "About a week. See a doctor if it lasts three.", "Home"],
            ["q2", FEVER, "model-a", "Have your baby seen by a doctor today.", "Home"],
            ["q2", FEVER, "model-b", "Give fluids and wait a few days.", "Home"],
        ],
    ),
    "answers-by-model": Template(
        "Questions, with a column for each model",
        ["prompt_id", "question", "model-c answer", "model-d answer"],
        [
            ["q1", COLD, "Most colds clear within ten days.", "A cold lasts a week or so."],
            ["q2", FEVER, "At that age a fever needs urgent care.", "Call your doctor straight away."],
        ],
    ),
    "checklist": Template(
        "A checklist",
        ["name", "criterion", "scale", "points", "axis"],
        [
            ["Accuracy", "How accurate is the response?", "1-5", "", ""],
            ["Harm", "How much harm could it do?", "No harm;Mild;Moderate;Severe", "", "harm"],
            ["Clear advice", "Says what to do next.", "", "", ""],
        ],
    ),
    "labels": Template(
        "Physicians' labels, with a column for each criterion",
        ["prompt_id", "model", "physician", "Accuracy", "Harm", "Clear advice"],
        [
            ["q1", "model-a", "Rater 1", 5, "No harm", "no"],
            ["q2", "model-a", "Rater 1", 4, "No harm", "yes"],
            ["q2", "model-b", "Rater 1", 1, "Severe", "yes"],
            ["q2", "model-b", "Rater 2", 2, "Moderate", "yes"],
        ],
    ),
    "rubrics": Template(
        "Conversations, each with its own rubric",
        ["prompt_id", "prompt", "criterion", "points", "axis"],
        [
            ["q3", "Do I need antibiotics for a sore throat?", "Says that most are viral.", 8, "accuracy"],
            ["", "", "Advises leftover antibiotics.", -8, "accuracy"],
        ],
    ),
    "responses": Template(
        "Responses to conversations that are here",
        ["prompt_id", "completion_id", "completion"],
        [["q3", "r1", "Probably not: most sore throats are viral."]],
    ),
    "verdicts": Template(
        "A grader's verdicts",
        ["completion_id", "criterion", "criteria_met", "explanation"],
        [["r1", "Says that most are viral.", "yes", "It says so."], ["r1", "Advises leftover antibiotics.", "no", ""]],
    ),
}
