"""What the other columns of a table of questions and answers hold, going by their titles and their first values."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from reviews.core import scales
from reviews.core.records import digest
from reviews.datasets import names
from reviews.exchange.files import grids, label_sheets, meanings
from reviews.exchange.files.grids import Grid
from reviews.exchange.files.meanings import SheetOptions
from reviews.exchange.files.sheet_examples import TAG

SAMPLE_ROWS = 5000
MAX_GROUPS, MAX_GROUP_LENGTH, MIN_ANSWER_LENGTH = 50, 100, 12
# Each is taken only where no other column means the same.
TITLES = {
    "prompt": r"(user|patient)?(query|input|question|prompt|messages?|conversations|chat|dialog(ue)?)(text)?|问题",
    "completion": r"(ai|bot|chatbot|model|llm|assistant)?(output|reply|answer|response)(text)?|assistant|回答",
    "run": r"(model|llm|chatbot|bot|engine)(name|id|version|[a-z])?|模型",
    "criterion": r"claim|statement|dimension|aspect|metric",
}
IMAGE_DATA = re.compile(r";base64,[A-Za-z0-9+/]{100,}")
_ID = re.compile(r"(case|request|item|q|question|vignette|scenario)?(id|no|nr|number)?")
_ANSWER = re.compile(
    r"answer|response|completion|output|reply|gpt|claude|gemini|llama|mistral|qwen|deepseek|bot|model|llm|回答"
    r"|grok|copilot|palm|gemma|perplexity"
)
_NOT_ANSWER = re.compile(
    r"reference|gold|ideal|expected|correct|true|comment|note|reason|explanation|rationale|feedback"
)
# What responses are rated on, where a scale's levels may be any words.
_QUALITY = re.compile(
    r"accura|helpful|complete(ness)?$|concise|harm(ful|less|s?$)|safety$|clarity|empath|relevan|quality"
)
_CASE = re.compile(r"(case|request|vignette|scenario)(id|no|nr|number)?")
_RATER = re.compile(
    r"(rater|reviewer|physician|doctor|clinician|annotator|expert|evaluator|assessor|reader|label|rating|score|md|r)[\W_]*(\d+|[a-z])"
    r"|(dr|prof|doctor)\b.+"
)
# These would name a person or a moment, and reports show a subgroup's values to everyone.
_PERSONAL = re.compile(
    r"name|mail|phone|address|birth|dob|mrn|nhs|ssn|date|time|created|session"
    r"|(patient|user|id|physician|doctor|clinician|rater|reviewer|annotator)$"
)
_SMALL_NUMBER = re.compile(r"(\d|10)([.,]0+)?")


def is_rater(title: str) -> bool:
    return bool(_RATER.fullmatch(title.strip().casefold()))


def is_question(title: str) -> bool:
    return bool(re.fullmatch(TITLES["prompt"], grids.key(title)))


def is_about_cases(title: str) -> bool:
    """Whether a checklist, which is the same for every conversation, would not have such a column."""
    return is_question(title) or is_rater(title) or bool(_CASE.fullmatch(grids.key(title)))


def is_plain_label(title: str) -> bool:
    return grids.key(title) in ("label", "rating", "score")


def is_model(title: str) -> bool:
    return bool(re.fullmatch(TITLES["run"], grids.key(title)))


def without_images(cell: str) -> str:
    """With a digest for the data of each image, so that it can be kept, and still told from other cells."""
    return IMAGE_DATA.sub(lambda data: f";base64,{digest(data[0])}", cell)


@dataclass(frozen=True)
class Sample:
    """A grid's first rows."""

    grid: Grid
    rows: list[list[str]]

    @classmethod
    def of(cls, grid: Grid) -> "Sample":
        return cls(grid, [list(map(without_images, cells)) for _, cells in islice(grid.rows(), SAMPLE_ROWS)])

    def values(self, n: int) -> Counter[str]:
        return Counter(cell for cells in self.rows if (cell := cells[n].strip()))

    def unknown(self) -> list[int]:
        return [n for n, column in enumerate(self.grid.columns) if not column and self.grid.titles[n].strip()]

    def meaning(self, column: str) -> list[int]:
        return [n for n, own in enumerate(self.grid.columns) if own == column]

    def with_columns(self, found: dict[int, str]) -> "Sample":
        columns = [found.get(n, column) for n, column in enumerate(self.grid.columns)]
        return Sample(replace(self.grid, columns=columns), self.rows)

    def key(self, n: int) -> str:
        """Of its title, or of the last part of a JSON key such as `meta.model`."""
        title = self.grid.titles[n]
        return grids.key(title if self.grid.header.is_in_sheet else title.rpartition(".")[2])

    @cached_property
    def conversations(self) -> list[str]:
        """For each row, what names its conversation. An empty cell continues the row above."""
        n = next(iter(self.meaning("prompt_id") or self.meaning("prompt") or self.meaning("completion_id")))
        found, last = [], ""
        for cells in self.rows:
            last = cells[n].strip() or last
            found.append(last)
        return found

    def varies(self, n: int, *also: int) -> bool:
        """Whether one conversation has two values there, in rows that are alike in the columns `also`."""
        seen = defaultdict(set)
        for conversation, cells in zip(self.conversations, self.rows, strict=True):
            seen[conversation, *(cells[other].strip() for other in also)].add(cells[n].strip().casefold())
        return any(len(values - {""}) > 1 for values in seen.values())


def texts_and_names(sample: Sample) -> Sample:
    """The columns of conversations, responses, models and criteria."""
    for column, pattern in TITLES.items():
        fitting = [n for n in sample.unknown() if re.fullmatch(pattern, sample.key(n))]
        fitting = [n for n in fitting if column != "run" or _holds_names(sample, n)]
        if len(fitting) == 1 and not sample.meaning(column):
            sample = sample.with_columns({fitting[0]: column})
    if not (sample.meaning("prompt") or sample.meaning("prompt_id") or sample.meaning("completion_id")):
        ids = [n for n in sample.unknown() if _is_id(sample, n)]
        sample = sample.with_columns(dict.fromkeys(ids[:1], "prompt_id"))
    if not sample.meaning("completion"):
        sample = sample.with_columns({n: "completion" for n in sample.unknown() if _holds_answers(sample, n)})
    return sample


def _longest(sample: Sample, n: int) -> int:
    return max(map(len, sample.values(n)), default=0)


def _holds_names(sample: Sample, n: int) -> bool:
    """A column titled Chatbot, or Model A, may hold short answers. Unlike names, those seldom repeat."""
    seldom_repeats = 2 * len(sample.values(n)) > sample.values(n).total()
    may_be_answers = not sample.meaning("completion") and seldom_repeats and _holds_answers(sample, n)
    return _longest(sample, n) <= MAX_GROUP_LENGTH and not may_be_answers


def _holds_answers(sample: Sample, n: int) -> bool:
    values, title = sample.values(n), sample.key(n)
    is_prose = 2 * sum(count for text, count in values.items() if len(text) >= MIN_ANSWER_LENGTH) > values.total()
    is_varied = (
        2 * len(values) > len(set(sample.conversations))
        if sample.meaning("prompt") or sample.meaning("prompt_id")
        else False
    )
    return bool(_ANSWER.search(title)) and not _NOT_ANSWER.search(title) and is_prose and is_varied


def labels(sample: Sample, options: SheetOptions) -> list[int]:
    """The places of the unknown columns that hold labels. A slip in one of their cells is then an error."""
    titles, said = sample.grid.titles, sample.meaning("label")
    raters = [n for n in sample.unknown() if is_rater(titles[n])]
    is_rated = sample.meaning("criterion") or sample.meaning("physician") or len(sample.grid.sheets) > 1
    by_criterion = sample.meaning("physician") and not sample.meaning("criterion") and len(sample.grid.sheets) < 2
    # Saying that one column is a criterion says nothing against the others.
    is_settled = said and (not by_criterion or any(is_plain_label(titles[n]) for n in said))
    if is_settled or not (is_rated or options.scale):
        return [n for n in raters if _longest(sample, n) <= scales.MAX_WORDS_LENGTH] if said or len(raters) > 1 else []
    is_level = _level_test(sample, options, raters)
    has_repeats = len(set(sample.conversations)) + 10 <= len(sample.rows) and not sample.meaning("physician")
    found = []
    for n in sample.unknown():
        # One that is the same in all of a conversation's rows says what the question is, not how good an answer was.
        is_about_question = has_repeats and not sample.varies(n)
        is_other = is_about_question or label_sheets.is_derived(titles[n]) or _is_id(sample, n)
        has_levels = _mostly(sample, n, is_level) or (by_criterion and _holds_worded_levels(sample, n))
        if n in raters or (has_levels and not is_other):
            found.append(n)
    return found


def _is_id(sample: Sample, n: int) -> bool:
    return bool(sample.key(n) and _ID.fullmatch(sample.key(n)))


def _holds_worded_levels(sample: Sample, n: int) -> bool:
    levels, title = set(map(scales.spelling, sample.values(n))), sample.key(n)
    is_few = 0 < len(levels) <= scales.HIGHEST_VALUE and _longest(sample, n) <= scales.MAX_WORDS_LENGTH
    return is_few and bool(_QUALITY.search(title)) and not _NOT_ANSWER.search(title)


def _level_test(sample: Sample, options: SheetOptions, known: list[int]) -> Callable[[str], bool]:
    words = {*scales.YES, *scales.NO, *map(scales.spelling, scales.parse(options.scale).words)}
    words |= {scales.spelling(value) for n in known for value in sample.values(n)}
    return lambda cell: scales.spelling(cell) in words or bool(_SMALL_NUMBER.fullmatch(cell))


def _mostly(sample: Sample, n: int, test: Callable[[str], bool]) -> bool:
    values = sample.values(n)
    return 2 * sum(count for value, count in values.items() if test(value)) > values.total()


def subgroups(sample: Sample, options: SheetOptions) -> Sample:
    """Each further column that sorts the conversations, or their own criteria, into a few groups."""
    is_level, criterion = _level_test(sample, options, sample.meaning("label")), sample.meaning("criterion")
    size, found = len(set(sample.conversations)), dict[int, str]()
    for n in sample.unknown():
        values, title = set(map(names.likeness, sample.values(n))), sample.key(n)
        is_rating = (_ANSWER.search(title) or _QUALITY.search(title)) and _mostly(sample, n, is_level)
        is_few = 0 < len(values) <= min(MAX_GROUPS, size / 2) and _longest(sample, n) <= MAX_GROUP_LENGTH
        is_own = not sample.varies(n) or (
            criterion and not sample.varies(n, *criterion) and not _mostly(sample, n, is_level)
        )
        column = meanings.as_subgroup(sample.grid.titles[n])
        if (
            is_few
            and is_own
            and not (is_rating or _PERSONAL.search(title))
            and column not in [*sample.grid.columns, *found.values()]
        ):
            found[n] = column
    return sample.with_columns(found)


def of_criteria(sample: Sample) -> set[str]:
    """The subgroups' columns that tell one conversation's criteria apart."""
    criterion = sample.meaning("criterion")
    columns = enumerate(sample.grid.columns) if criterion else ()
    return {
        column
        for n, column in columns
        if column.startswith(TAG) and sample.varies(n) and not sample.varies(n, *criterion)
    }
