"""A conversation's language: its `language:` tag or, failing that, an offline guess."""

from collections.abc import Iterable
from functools import cache
from typing import Any

from django.conf.locale import LANG_INFO

from reviews.core import tags
from reviews.core.records import Message

# Below this the language stays unknown, so the conversation may go to any physician.
MIN_CONFIDENCE = 0.5
BY_NAME = {str(info["name"]).lower(): key for key, info in LANG_INFO.items() if "name" in info}
BY_NAME |= {"chinese": "zh", "mandarin": "zh", "cantonese": "zh", "farsi": "fa"}


def code(spelling: str) -> str:
    """`pt` for `pt`, `PT-br` or `Portuguese`."""
    word = spelling.strip().lower()
    return BY_NAME.get(word, word).replace("_", "-").partition("-")[0][:40]


def shown_as(language: str) -> str:
    return next((name.title() for name, key in BY_NAME.items() if key == language), language)


def from_tags(conversation_tags: Iterable[str]) -> str | None:
    return code(tags.first(conversation_tags, "language")) or None


def detect(messages: list[Message]) -> str:
    text = " ".join(message["content"] for message in messages if message["role"] == "user")[:1000]
    if not text.strip():
        return ""
    language, confidence = _identifier().classify(text)
    return str(language) if confidence >= MIN_CONFIDENCE and language != "zxx" else ""


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
