from enum import StrEnum
from typing import NamedTuple


class Level(StrEnum):
    OK = "ok"
    # Not set up, or not tried. The site can run so.
    NOTE = "note"
    WRONG = "WRONG"


class Finding(NamedTuple):
    level: Level
    text: str
