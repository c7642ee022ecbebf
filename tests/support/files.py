"""Rows as the contents of files."""

import json


def json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def allresults(examples, **options):
    """As the reference saves a run, with the bulk that an import passes over."""
    bulk = {"score": 0.5, "metrics": {"overall_score": 0.5}, "htmls": ["<p>"], "convos": [[{"role": "user"}]]}
    return json.dumps(bulk | {"metadata": {"example_level_metadata": examples}}, **options).encode()


def graded(row, *met):
    """An eval row with a response, as an example of an `allresults` file."""
    items = [line | {"criteria_met": m, "explanation": "Why"} for line, m in zip(row["rubrics"], met, strict=True)]
    return {
        "prompt_id": row["prompt_id"],
        "prompt": row["prompt"],
        "completion": [{"role": "assistant", "content": row["completion"]}],
        "completion_id": row["completion_id"],
        "rubric_items": items,
    }
