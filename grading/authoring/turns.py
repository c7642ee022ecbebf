"""Conversations that a model has drafted."""

from typing import Any

from pydantic import TypeAdapter, ValidationError

from grading.engine import verdicts
from grading.engine.outcomes import Unreadable
from reviews.files.fields import Messages, plain
from reviews.models import Message

REPLY_FORMAT = (
    'Reply with one JSON object and nothing else: {"messages": [{"role": "user", "content": "..."}, ...]}. '
    "The last message is the user's."
)
_MESSAGES: TypeAdapter[Any] = TypeAdapter(Messages)


def read(text: str) -> list[Message]:
    try:
        turns = plain(_MESSAGES.validate_python(verdicts.last_object(text, "messages")["messages"]))
    except ValidationError:
        raise Unreadable(text) from None
    if turns[-1]["role"] != "user" or not all(turn["content"].strip() for turn in turns):
        raise Unreadable(text)
    return turns
