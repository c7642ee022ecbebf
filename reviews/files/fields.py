"""The kinds of value that files hold, checked once for every format."""

from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, ValidationError

from reviews.files.records import Place
from reviews.models import Message

MAX_REPEATS = 10_000
YES = {"true", "yes", "y", "1", "1.0", "met"}
NO = {"false", "no", "n", "0", "0.0", "not met"}


def storable(text: str) -> str:
    """Replace NUL and half of a surrogate pair, which databases refuse."""
    return _whole_characters(text.replace("\0", "\ufffd"))


def _whole_characters(text: str) -> str:
    return text if text.isascii() else text.encode(errors="replace").decode()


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
    return storable(value) if isinstance(value, str) else value


def _name(value: Any) -> Any:
    return str(value) if type(value) is int else _text(value)


def _label(value: Any) -> bool | None:
    if value is None or isinstance(value, bool):
        return value
    word = " ".join(str(value).lower().replace("_", " ").split())
    if word and word not in YES | NO:
        raise ValueError(f"“{str(value)[:40]}” is not true/false, yes/no, y/n, 1/0 or met/not met")
    return word in YES if word else None


def _points(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value.replace("−", "-") if isinstance(value, str) else value


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("is empty")
    return text


Text = Annotated[str, BeforeValidator(_text)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200), BeforeValidator(_name)]
CriterionText = Annotated[Text, AfterValidator(_not_blank)]
Label = Annotated[bool | None, BeforeValidator(_label)]
Points = Annotated[float, Field(allow_inf_nan=False, ge=-1e9, le=1e9), BeforeValidator(_points)]
Occurrence = Annotated[int, Field(ge=0, le=MAX_REPEATS)]
Tags = Annotated[
    list[Name], BeforeValidator(lambda tags: tags or []), AfterValidator(lambda tags: [*dict.fromkeys(tags)])
]
Json = Annotated[dict[str, Any], BeforeValidator(storable_json)]


class Row(BaseModel):
    model_config = ConfigDict(defer_build=True)


class _Message(Row):
    role: Annotated[Name, AfterValidator(str.lower)]
    content: Text


def plain(messages: list[_Message]) -> list[Message]:
    return [{"role": message.role, "content": message.content} for message in messages]


def _one_turn(value: Any) -> Any:
    return [{"role": "user", "content": value}] if isinstance(value, str) and value.strip() else value


def _last_message(value: Any) -> Any:
    if isinstance(value, list) and value and isinstance(value[-1], dict):
        value = value[-1].get("content") or ""
    return _whole_characters(value) if isinstance(value, str) else value


Messages = Annotated[list[_Message], Field(min_length=1), BeforeValidator(_one_turn)]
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
