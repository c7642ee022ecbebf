"""Text that looks as if it could identify a patient. Finding none proves nothing."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from reviews.core.records import ConversationRecord, Place, Record, ResponseRecord, as_text

_NAME = r"[A-ZÀ-Þ][a-zß-ÿ]+"
PATTERNS = {
    "an email address": r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]{1,63}\.[\w.-]{2,100}",
    "a record number": r"(?i:\b(?:mrn|nhs|ssn|(?:record|hospital|insurance|patient|member) (?:number|no|id))\b"
    r"[^\w\n]{0,4}(?:(?:number|no|is)[^\w\n]{1,3})?)[A-Z]{0,3}\d[\d -]{3,18}\d",
    "a date of birth": r"(?i:\b(?:dob|d\.o\.b|date of birth|born(?: on)?)[^\w\n]{1,4}(?:is )?)"
    r"(?:\d{1,4}[./-]\d{1,2}[./-]\d{2,4}|[\w ,]{5,16}\d{4})",
    "a telephone or ID number": r"(?<![\w.-])(?:\+\d{1,3}[ -]?)?"
    r"(?:\(\d{2,4}\)[ -]?\d{3,4}[ -]\d{4}|\d{3}[ .-]\d{2,4}[ .-]\d{4}|\d{4,5} \d{6}|\d{9,18}X?)(?![\w-])",
    "a name": rf"(?:\b[Mm]y name is|\b[Pp]atient name:|\b(?:Mr|Mrs|Ms|Miss)\.?) {_NAME}(?: {_NAME})?",
    "an address": rf"\b\d{{1,5}} (?:{_NAME} ){{1,3}}(?:Street|St|Road|Rd|Avenue|Ave|Lane|Drive|Boulevard)\b",
}
_ANY = re.compile("|".join(f"({pattern})" for pattern in PATTERNS.values()))


class Found(NamedTuple):
    place: Place
    what: str
    text: str


def in_record(record: Record) -> Iterator[Found]:
    texts = []
    if isinstance(record, ConversationRecord):
        texts = [*map(as_text, record.messages), *record.tags]
    elif isinstance(record, ResponseRecord):
        texts = [record.text or "", *map(as_text, record.preamble or [])]
    for match in _ANY.finditer("\n".join(texts)):
        yield Found(record.place, list(PATTERNS)[(match.lastindex or 1) - 1], match[0])
