"""A sheet of rubrics or a graded run, with a row for each criterion, as the rows of an eval file."""

import ast
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from reviews.core import tags
from reviews.core.records import Place
from reviews.exchange.files import examples, fields

# A subgroup's column is this, followed by the key of its tags.
TAG = "tag:"
MAX_PYTHON_CELL = 2**20
Rows = Iterator[tuple[Place, dict[str, Any]]]
_tag_key = lru_cache(tags.key)


def gather(rows: Iterable[tuple[Place, dict[str, str]]]) -> Rows:
    found: dict[tuple[str, ...], tuple[Place, dict[str, Any]]] = {}
    about: dict[str, str] = {}
    for place, row in rows:
        about = continued(about, row)
        if not about.keys() & {"prompt_id", "prompt"}:
            raise place.refuse("it names no conversation, and there is none above to continue.")
        if "criteria_met" in row and "completion" not in about:
            raise place.refuse("it has a verdict, but no response.")
        conversation = about.get("prompt_id") or about["prompt"].strip()
        identity = (
            conversation,
            about.get("completion_id", ""),
            about.get("completion", "").strip(),
            about.get("run", ""),
        )
        _, example = found.setdefault(identity, (place, {"rubrics": [], "example_tags": [], **about}))
        if "prompt" in about and example.setdefault("prompt", about["prompt"]).strip() != about["prompt"].strip():
            raise place.refuse(f"prompt_id “{conversation}” has another conversation further up.")
        example["usage"] = example.get("usage") or usage_in(row)
        example["canary"] = row.get("canary") or example.get("canary")
        example["example_tags"] += subgroups_in(row)
        # Now, so that an error names this row and not the conversation's first.
        example["rubrics"].append(
            fields.parse(examples.Line, row | {"tags": tags_in(row), "sheet_row": place.number}, place)
        )
    for place, example in found.values():
        example["prompt"] = conversation_in(example["prompt"], place) if "prompt" in example else None
        for lines in _samples(example["rubrics"]) if "completion" in example else [example["rubrics"]]:
            yield place, with_response(example) | {"rubrics": lines}


def subgroups_in(row: dict[str, str]) -> list[str]:
    known = tags.of(
        theme=_tag_key(row.get("theme", "")), language=row.get("language", ""), specialty=row.get("specialty", "")
    )
    own = {column.removeprefix(TAG): " ".join(cell.split()) for column, cell in row.items() if column.startswith(TAG)}
    return known + tags.of(**own)


def as_checklist(rows: Iterable[tuple[Place, dict[str, str]]]) -> Rows:
    """A criterion's text may be titled Question, or be left to its name."""
    for place, row in rows:
        text = row.get("criterion") or row.get("prompt") or row.get("name")
        if not text:
            raise place.refuse("criterion: is missing.")
        if text.strip(" :").casefold() in ("total", "sum"):
            raise place.refuse(
                f"“{text.strip()}” looks like a sum of the rows above, not a criterion. Remove that row."
            )
        levels = as_list(row.get("scale", "")) or row.get("scale")
        yield place, row | {"criterion": text, "scale": levels, "tags": tags_in(row)}


def usage_in(row: dict[str, Any]) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        return usage if isinstance(usage := json.loads(row.get("usage", "null")), dict) else None
    return None


def with_response(row: dict[str, Any]) -> dict[str, Any]:
    """A response is text, even if it looks like JSON, unless it is a list of messages."""
    parsed = as_list(row["completion"]) if "completion" in row else None
    is_messages = parsed and all(isinstance(one, dict) and one.keys() >= {"role", "content"} for one in parsed)
    return row | {"completion": parsed} if is_messages else row


def continued(above: dict[str, str], row: dict[str, str]) -> dict[str, str]:
    """A row's conversation and response. Empty cells continue the row above, unless its others name a new one."""
    own: dict[str, str] = {
        column: row[column].strip() for column in ("prompt_id", "completion_id", "run") if column in row
    }
    own |= {column: row[column] for column in ("prompt", "completion") if column in row}

    def is_new(name: str, text: str) -> bool:
        telling = name if name in own else text
        return telling in own and own[telling].strip() != above.get(telling, "").strip()

    if is_new("prompt_id", "prompt"):
        return {column: cell for column, cell in above.items() if column == "run"} | own
    if is_new("completion_id", "completion") or is_new("run", "run"):
        return {column: cell for column, cell in above.items() if not column.startswith("completion")} | own
    return above | own


def _samples(lines: list[examples.Line]) -> list[list[examples.Line]]:
    """Identical samples have nothing to tell their rows apart but that the whole rubric comes round again."""
    rubric = [(line.criterion, line.points) for line in lines]
    sizes = (n for n in range(1, len(rubric) + 1) if len(rubric) % n == 0)
    size = next(n for n in sizes if rubric == rubric[:n] * (len(rubric) // n))
    return [lines[start : start + size] for start in range(0, len(lines), size)]


def tags_in(row: dict[str, str]) -> list[Any]:
    cell = row.get("tags", "")
    listed = as_list(cell)
    if listed is None:
        listed = re.split(r"[;\n]|,(?=\s*\w+:)", cell)
    named = tuple(filter(None, (str(tag).strip() for tag in listed)))
    return list(tags.with_axis(named, _tag_key(row["axis"])) if "axis" in row else named)


def conversation_in(cell: str, place: Place) -> Any:
    """Plain text, or a list of messages."""
    if not re.match(r"\s*\[\s*\{", cell):
        return cell
    if (messages := as_list(cell)) is None:
        raise place.refuse("prompt: it starts like a list of messages, but is neither JSON nor Python.")
    return messages


def as_list(cell: str) -> list[Any] | None:
    """A list as JSON or as Python prints it."""
    cell = cell.strip()
    if cell.startswith("["):
        for parse in (json.loads, ast.literal_eval) if len(cell) <= MAX_PYTHON_CELL else (json.loads,):
            with suppress(ValueError, SyntaxError, TypeError, OverflowError, RecursionError, MemoryError):
                parsed = parse(cell)
                return parsed if isinstance(parsed, list) else None
    return None
