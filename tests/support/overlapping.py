"""Files for property tests."""

from hypothesis import strategies as st

from tests.support.files import allresults, graded, json_lines
from tests.support.rows import CANARY, answered, conversation, labelled, verdicts

HEADER = "completion_id,criterion,physician,label\n"


@st.composite
def files(draw):
    """Of every kind, about the same few conversations, so that each completes, adopts or repeats the others."""
    numbers, met = draw(st.lists(st.integers(0, 2), min_size=1, max_size=3)), draw(st.booleans())
    who = draw(st.sampled_from(["ann", "bob"]))
    run, dataset = ["--run", draw(st.sampled_from("ab"))], ["--dataset", draw(st.sampled_from(["main", "hard"]))]
    more = draw(st.sampled_from([{}, {"canary": CANARY}, {"ideal_completions_data": {"ideal_completion": "Rest."}}]))
    sheet = HEADER + "".join(f"r{n},Criterion {n}.{int(met)},{who},yes\n" for n in numbers)
    variant = {"variant_of": "q0", "kind": "reworded", "prompt": f"Put by {who}"}
    return draw(
        st.sampled_from(
            [
                (json_lines(conversation(n, **more) for n in numbers), dataset),
                (json_lines(answered(n) for n in numbers), run + dataset),
                (allresults([graded(answered(n), met, True, False) for n in numbers]), [*run, "--grader", who]),
                (json_lines(labelled(n, {who: met, "cat": 1}) for n in numbers), []),
                (json_lines(labelled(n, {who: met}, criterion=7) for n in numbers), run),
                (sheet.encode(), []),
                (json_lines(row for n in numbers for row in verdicts(n, met)), ["--grader", who]),
                (json_lines([variant]), dataset),
            ]
        )
    )
