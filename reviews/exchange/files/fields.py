"""The kinds of value that files hold, checked once for every format."""

import json
import re
from sys import intern
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    FailFast,
    Field,
    StringConstraints,
    ValidationError,
    model_validator,
)

from reviews.core import records, scales
from reviews.core.errors import UserError
from reviews.core.records import Message, Place, storable, whole_characters
from reviews.models import MAX_NAME

MAX_REPEATS = 10_000
_IMAGE = re.compile(r"data:image/(png|jpeg|webp);base64,[A-Za-z0-9+/]+=*")


def storable_json(value: Any, depth: int = 0) -> Any:
    if depth > 8:
        raise ValueError("is nested too deeply")
    if isinstance(value, dict):
        return {storable(key): storable_json(inner, depth + 1) for key, inner in value.items()}
    if isinstance(value, list):
        return [storable_json(inner, depth + 1) for inner in value]
    if isinstance(value, int) and abs(value) >= 2**63:
        raise ValueError("holds too large a number")
    return storable(value) if isinstance(value, str) else value


def _text(value: Any) -> Any:
    # Nearly every text needs nothing done, and a large file has a million of them.
    return value if not isinstance(value, str) or (value.isascii() and "\0" not in value) else storable(value)


def _name(value: Any) -> Any:
    return str(value) if type(value) is int else _text(value)


def answer(value: Any) -> records.Answer | None:
    """A judgment as it was written. None if there is none."""
    if value is None or isinstance(value, bool):
        return value
    return intern(storable(str(value).strip()[:300])) or None


def label(value: Any) -> bool | None:
    """One that must be yes or no."""
    given = answer(value)
    return given if given is None or isinstance(given, bool) else bool(scales.YES_NO.level_of(given))


def _scale(value: Any) -> str:
    try:
        return scales.parse(";".join(map(str, value)) if isinstance(value, list) else storable(str(value or ""))).text
    except UserError as error:
        raise ValueError(str(error).removesuffix(".")) from None


def _points(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return decimal_point(value) if isinstance(value, str) else value


def decimal_point(number: str) -> str:
    """A comma before one or two digits is a decimal comma. Before three it is ambiguous, and so stays."""
    return re.sub(r",(?=\d\d?$)", ".", number.strip().replace("−", "-").replace("–", "-"))


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("is empty")
    return text


StorableText = Annotated[str, BeforeValidator(_text)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200), BeforeValidator(_name)]
CriterionText = Annotated[StorableText, AfterValidator(_not_blank)]
Label = Annotated[bool | None, BeforeValidator(label)]
Answer = Annotated[records.Answer | None, BeforeValidator(answer)]
ScaleText = Annotated[str, BeforeValidator(_scale)]
ShortName = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=MAX_NAME), BeforeValidator(lambda name: _name(name or ""))
]
Points = Annotated[float, Field(allow_inf_nan=False, ge=-1e9, le=1e9), BeforeValidator(_points)]
Occurrence = Annotated[int, Field(ge=0, le=MAX_REPEATS)]
Tags = Annotated[
    list[Name],
    FailFast(),
    BeforeValidator(lambda tags: tags or []),
    AfterValidator(lambda tags: [*dict.fromkeys(tags)]),
]
Json = Annotated[dict[str, Any], BeforeValidator(storable_json)]


class Row(BaseModel):
    model_config = ConfigDict(defer_build=True)


def _inline_image(url: str) -> str:
    if not _IMAGE.fullmatch(url):
        raise ValueError("must be a PNG, JPEG or WebP image given in the file itself, as a base64 data: URL")
    return url


def _as_json_text(value: Any) -> Any:
    return _text(value if isinstance(value, str) else json.dumps(storable_json(value), ensure_ascii=False))


class _Function(Row):
    name: Name
    arguments: Annotated[str, BeforeValidator(_as_json_text)] = "{}"


class _ToolCall(Row):
    id: Name = "call"
    type: Name = "function"
    function: _Function


class _Message(Row):
    role: Annotated[Name, AfterValidator(str.lower)] = Field(validation_alias=AliasChoices("role", "from"))
    content: StorableText = Field(validation_alias=AliasChoices("content", "value"))
    images: list[Annotated[str, AfterValidator(_inline_image)]] = Field(default_factory=list, fail_fast=True)
    tool_calls: list[_ToolCall] | None = None
    tool_call_id: Name | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_parts(cls, value: Any) -> Any:
        """Content may also be a list of parts, as in the Chat Completions API and in Anthropic's."""
        if not isinstance(value, dict) or isinstance(value.get("content"), str):
            return value
        if value.get("tool_calls") and value.get("content") is None:
            return value | {"content": ""}
        if value.get("role") == "tool" and not _is_parts(value.get("content")):
            return value | {"content": _as_json_text(value.get("content"))}
        try:
            return value | _joined(value["content"]) if isinstance(value.get("content"), list) else value
        except (KeyError, TypeError):
            raise ValueError("content: each part must be of type text, image_url, tool_use or tool_result") from None


def _is_parts(content: Any) -> bool:
    return isinstance(content, list) and all(isinstance(part, dict) and part.get("type") == "text" for part in content)


def _joined(parts: list[Any]) -> dict[str, Any]:
    texts, images, calls, found = [], [], [], {}
    for part in parts:
        if part["type"] == "text":
            texts.append(part["text"])
        elif part["type"] == "tool_use":
            calls.append({"id": part["id"], "function": {"name": part["name"], "arguments": part["input"]}})
        elif part["type"] == "tool_result":
            result = part["content"]
            texts.append(_joined(result)["content"] if _is_parts(result) else _as_json_text(result))
            found = {"role": "tool", "tool_call_id": part["tool_use_id"]}
        else:
            images.append(part["image_url"]["url"])
    return found | {"content": "\n\n".join(texts), "images": images} | ({"tool_calls": calls} if calls else {})


def plain(messages: list[_Message]) -> list[Message]:
    found = []
    for one in messages:
        message: Message = {"role": one.role, "content": one.content}
        if one.images:
            message["images"] = one.images
        if one.tool_calls:
            message["tool_calls"] = [call.model_dump() for call in one.tool_calls]
        if one.tool_call_id:
            message["tool_call_id"] = one.tool_call_id
        found.append(message)
    return found


def _one_turn(value: Any) -> Any:
    return [{"role": "user", "content": value}] if isinstance(value, str) and value.strip() else value


def _last_message(value: Any) -> Any:
    if isinstance(value, list) and value and isinstance(value[-1], dict):
        value = value[-1].get("content") or ""
    return whole_characters(value) if isinstance(value, str) else value


Messages = Annotated[list[_Message], Field(min_length=1, fail_fast=True), BeforeValidator(_one_turn)]
# Keeps its NULs, since a default `completion_id` is the hash of the text as given. Store it with `storable`.
Completion = Annotated[str, BeforeValidator(_last_message)]

R = TypeVar("R", bound=Row)


def parse(model: type[R], value: object, place: Place) -> R:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        problem = error.errors(include_url=False)[0]
        field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])
        cause = "is missing" if problem["type"] == "missing" else problem["msg"].removeprefix("Value error, ")
        cause = cause.removeprefix("Input ")
        raise place.refuse(f"{field.lstrip('.') or 'the record'}: {cause}.") from None
