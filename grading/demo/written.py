"""The model-written content: conversations, each with a response and its verdicts for every run."""

import tomllib
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from reviews.core.records import Place
from reviews.exchange import importing
from reviews.exchange.files.contents import PARSERS, Contents
from reviews.exchange.files.kinds import FileKind
from reviews.models import Project

Fields = dict[str, Any]
# Each conversation as a row of an eval file, with its responses by run.
Written = list[tuple[Fields, dict[str, Fields]]]
# With made-up release dates.
RUNS = {"thorough": date(2026, 9, 1), "brisk": date(2026, 2, 1), "careless": date(2025, 4, 1)}


@dataclass(frozen=True)
class WrittenAnswer:
    """A written response, under the id that it has in one run."""

    completion_id: str
    # A row of an eval file.
    conversation: Fields
    written: Fields

    def row(self) -> Fields:
        named = {"prompt_id": self.conversation["prompt_id"], "completion_id": self.completion_id}
        return named | {"completion": self.written["text"].strip()}

    def verdicts(self) -> list[tuple[str, Fields]]:
        """Each criterion's text, with `met`, `why` and, if it is a close call, `close`."""
        criteria = [line["criterion"] for line in self.conversation["rubrics"]]
        return list(zip(criteria, self.written["verdicts"], strict=True))


def conversations() -> Written:
    found = []
    for path in sorted(Path(__file__).with_name("content").glob("*.toml")):
        content = tomllib.loads(path.read_text(encoding="utf-8"))
        found += [
            (_eval_row(path.stem, one, content["consensus"]), one["responses"]) for one in content["conversations"]
        ]
    return found


def answers_of(run: str, conversations: Written) -> list[WrittenAnswer]:
    return [WrittenAnswer(f"{row['prompt_id']}/{run}", row, responses[run]) for row, responses in conversations]


def store(project: Project, kind: FileKind, rows: list[Fields], target: importing.ImportNames | None = None) -> None:
    file = Contents("demo", kind)
    for number, row in enumerate(rows, 1):
        for record in PARSERS[kind](row, Place("demo", "record", number)):
            file.add(record)
    importing.store(project, file, target or importing.ImportNames(), importing.Summary("demo", kind))


def _eval_row(theme: str, conversation: Fields, consensus: list[Fields]) -> Fields:
    category = conversation["category"]
    rubric = [
        {"criterion": line["text"], "points": line["points"], "tags": ["level:example", f"axis:{line['axis']}"]}
        for line in conversation["criteria"]
    ]
    for line in consensus:
        if line["category"] == category:
            tags = ["level:cluster", f"axis:{line['axis']}", f"cluster:{theme}_{category}_{line['name']}"]
            rubric.append({"criterion": line["text"].strip(), "points": 5, "tags": tags})
    tags = [f"theme:{theme}", f"physician_agreed_category:{category}"]
    tags += [f"{kind}:{conversation[kind]}" for kind in ("language", "specialty")]
    return {
        "prompt_id": conversation["id"],
        "prompt": conversation["messages"],
        "rubrics": rubric,
        "example_tags": tags,
    }
