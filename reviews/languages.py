"""A conversation's language: its `language:` tag or, failing that, an offline guess."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import Any

from django.conf.locale import LANG_INFO

from reviews import bulk, tags
from reviews.errors import Refusal
from reviews.models import Conversation, Message, Project

# Below this the language stays unknown, so the conversation may go to any physician.
MIN_CONFIDENCE = 0.5
BY_NAME = {str(info["name"]).lower(): key for key, info in LANG_INFO.items() if "name" in info} | {"chinese": "zh"}


def code(spelling: str) -> str:
    """`pt` for `pt`, `PT-br` or `Portuguese`."""
    word = spelling.strip().lower()
    return BY_NAME.get(word, word).replace("_", "-").partition("-")[0][:40]


def known_code(project: Project, spelling: str) -> str:
    """A misspelt language would match no conversation, and leave its physician with nothing to grade."""
    found = code(spelling)
    if not (re.fullmatch("[a-z]{2,3}", found) or project.conversations.filter(language=found).exists()):
        raise Refusal(f"“{spelling.strip()}” is not a known language. Give its ISO 639 code, such as am for Amharic.")
    return found


def shown_as(language: str) -> str:
    return next((name.title() for name, key in BY_NAME.items() if key == language), language)


def from_tags(conversation_tags: Iterable[str]) -> str | None:
    return code(tags.first(conversation_tags, "language")) or None


def detect_missing(project: Project) -> None:
    """Give a language to each conversation that has none yet. Imports leave this for later."""
    pending = list(project.conversations.filter(language=None).values_list("pk", flat=True))
    for chunk in bulk.chunks(pending, 2000):
        found = defaultdict(list)
        for pk, messages in Conversation.objects.filter(pk__in=chunk).values_list("pk", "messages"):
            found[detect(messages)].append(pk)
        for language, ids in found.items():
            Conversation.objects.filter(pk__in=ids, language=None).update(language=language)
    if pending:
        project.touch()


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
