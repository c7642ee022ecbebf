from enum import Enum


class FileKind(Enum):
    """In the order in which files imported together are stored: each may refer to those before it."""

    EVAL = "conversations with rubrics"
    RESULTS = "a graded run"
    CHECKLIST = "a checklist"
    ANSWERS = "conversations and responses"
    VARIANTS = "variants"
    RESPONSES = "responses"
    META = "physicians' labels with their texts"
    LABELS = "sheet of labels"
    VERDICTS = "verdicts"
