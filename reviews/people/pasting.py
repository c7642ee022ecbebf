"""A pasted list of people: a mail program's `Name <address>` list, or a spreadsheet's rows.

Nothing is guessed where a wrong guess would misname someone, or narrow the responses that they are given.
"""

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from difflib import get_close_matches
from enum import Enum
from itertools import pairwise
from typing import NamedTuple

from django.core.exceptions import ValidationError
from django.core.validators import validate_email

from reviews.core import languages, tags
from reviews.core.display import cut_to
from reviews.core.errors import UserError
from reviews.models import MAX_FULL_NAME, User


class Meaning(Enum):
    EMAIL = "an address"
    TITLE = "a title"
    FIRST_NAME = "a first name"
    LAST_NAME = "a last name"
    NAME = "a name"
    SPECIALTIES = "a specialty"
    LANGUAGES = "a language"


# The titles of columns, as `tags.spelling_free` writes them.
TITLES = {
    Meaning.EMAIL: re.compile(r".*mail(?!ing).*"),
    Meaning.TITLE: re.compile(r"title|salutation"),
    Meaning.FIRST_NAME: re.compile(r"(first|given|fore)names?|first"),
    Meaning.LAST_NAME: re.compile(r"(last|family|sur)name|last"),
    Meaning.NAME: re.compile(r"(full|display|physicians?|doctors?)?names?|physician|doctor"),
    Meaning.SPECIALTIES: re.compile(r".*speciali?t(y|ies).*"),
    Meaning.LANGUAGES: re.compile(r".*language.*"),
}
ADDRESS = re.compile(
    r"""
    <\s*(?:mailto:)?([^\s<>@]*@[^\s<>]*)\s*>                  # in angle brackets
    | (?<![^\s<>,;"])(?:mailto:)?([^\s<>,;"@]*@[^\s<>,;"]*)   # or as a word of its own
    """,
    re.VERBOSE,
)
QUOTED = re.compile(r'"(?:\\.|[^"\\])*"')
LANGUAGE_CODE = re.compile(r"([a-z]{2}|[A-Z]{2})([-_][A-Za-z]{2})?")
LIKE_A_SPECIALTY = re.compile(r"(olog(y|ist)|iatr(y|ics|ist)|medicine|surge(ry|on)|practice|\bgp)$", re.IGNORECASE)
# A column of titles may hold job titles, which are no part of a name.
HONORIFIC = re.compile(r"((dr|doctor|prof|professor|mr|mrs|ms|miss|mx)\.? ?)+", re.IGNORECASE)
PLACEHOLDERS = {"any", "all", "none", "n/a"}
# What a mail's header or a list puts before a line.
LEAD_IN = re.compile(r"^ *((to|cc|bcc|from):|[-•*]|\d+[.)]) +", re.IGNORECASE)
ASK_FOR_TITLES = "Put the columns' titles in a first line, such as Name, Email, Specialty, Languages."


class Cell(NamedTuple):
    # None if it is not kept.
    meaning: Meaning | None
    text: str


@dataclass(frozen=True)
class Person:
    line: int
    email: str
    name: str = ""
    specialties: tuple[str, ...] = ()
    languages: tuple[str, ...] = ()


def parse(text: str, specialties: Collection[str]) -> list[Person]:
    """Each person once. In rows without titles, only these `specialties` are known for what they are."""
    lines = re.split(r"\r\n?|\n", text)
    first = next((line for line in lines if not _is_blank(line)), "")
    header = [] if "@" in first else [_meaning_of_title(title) for title in _cells(first)]
    people = _under_titles(lines, _delimiter(first)) if Meaning.EMAIL in header else _untitled(lines, specialties)
    return _without_repeats(people)


@contextmanager
def on_line(number: int) -> Iterator[None]:
    """Have a refusal name its line."""
    try:
        yield
    except UserError as error:
        raise UserError(f"Line {number}: {error}") from None


def checked_address(text: str) -> str:
    email = text.strip().lower()
    try:
        validate_email(email)
        User._meta.get_field("email").run_validators(email)
    except ValidationError:
        raise UserError(f"{_quote(text)} is not an email address.") from None
    return email


def _under_titles(lines: list[str], delimiter: str) -> Iterator[Person]:
    header: list[Meaning | None] = []
    for number, cells in _records(lines, delimiter):
        with on_line(number):
            if not header:
                header = _header(cells)
            elif any(cells[len(header) :]):
                raise UserError("It has more cells than there are titles. Put quotes round a cell that holds a list.")
            else:
                yield _person(number, list(map(Cell, header, cells)))


def _records(lines: list[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """With the line on which each starts, since a quoted cell may hold several."""
    reader = csv.reader(io.StringIO("\n".join(lines)), delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 1
    try:
        for record in reader:
            cells = [cell.strip() for cell in record]
            if any(cells):
                yield number, cells
            number = reader.line_num + 1
    except csv.Error:
        raise UserError(f"Line {number}: A quotation mark is out of place, or is never closed.") from None


def _header(titles: list[str]) -> list[Meaning | None]:
    header = [_meaning_of_title(title) for title in titles]
    for meaning in Meaning.EMAIL, Meaning.NAME:
        if header.count(meaning) > 1:
            raise UserError(f"Two columns hold {meaning.value}. Leave one of them out.")
    return header


def _meaning_of_title(title: str) -> Meaning | None:
    plain = tags.spelling_free(title).rstrip("0123456789")
    return next((meaning for meaning, pattern in TITLES.items() if pattern.fullmatch(plain)), None)


def _untitled(lines: list[str], specialties: Collection[str]) -> Iterator[Person]:
    known = {tags.spelling_free(name) for name in specialties}
    # Of the rows that came from a spreadsheet, by their width and a cell's place.
    columns: dict[tuple[int, int], Meaning] = {}
    for number, pasted in enumerate(lines, 1):
        line = LEAD_IN.sub("", pasted)
        if _is_blank(line):
            continue
        with on_line(number):
            if "@" not in line:
                advice = " If it has the columns' titles, one must be Email." if number == 1 else ""
                raise UserError(f"{_quote(line)} holds no email address.{advice}")
            if _is_mail_list(line):
                yield from _mail_list(number, line)
                continue
            cells = _told_apart(_cells(line), known)
            if "\t" in line:
                _check_columns(cells, columns)
            yield _person(number, cells)


def _check_columns(cells: list[Cell], columns: dict[tuple[int, int], Meaning]) -> None:
    """A language that we do not know would otherwise pass for a name."""
    for place, (meaning, cell) in enumerate(cells):
        above = meaning and columns.setdefault((len(cells), place), meaning)
        if meaning and above and above is not meaning:
            raise UserError(f"{_quote(cell)} reads as {meaning.value}, below {above.value}. {ASK_FOR_TITLES}")


def _is_mail_list(line: str) -> bool:
    plain = QUOTED.sub("", line).strip(" \t,;")
    return len(ADDRESS.findall(plain)) > 1 or (plain.endswith(">") and "\t" not in plain)


def _mail_list(number: int, line: str) -> Iterator[Person]:
    # With the same length, so that nothing within quotes is taken for an address or a separator.
    masked = QUOTED.sub(lambda quoted: quoted[0] if ADDRESS.fullmatch(quoted[0][1:-1]) else "x" * len(quoted[0]), line)
    found = [one for one in ADDRESS.finditer(masked) if one[1] or not masked[one.end() :].lstrip('" ').startswith("<")]
    # Outlook writes `Last, First <address>;`. Elsewhere a comma ends a person.
    separators = ";\t" if ";" in masked or len(found) == 1 else ",\t"
    start = 0
    for address in found:
        before = line[start : address.start()].strip(" \t,;")
        has_stray = any(mark in masked[start : address.start()].strip(" \t,;") for mark in separators)
        if has_stray or (before.strip('" \t,;') and not address[1]):
            raise UserError(f"It is unclear whose {_quote(before)} is. Write each person as Name <address>.")
        yield Person(number, _address_in(address), _name(before if address[1] else ""))
        start = address.end()
    if rest := line[start:].strip('" \t,;'):
        raise UserError(f"It is unclear whose {_quote(rest)} is. Give each person a line of their own.")


def _told_apart(cells: list[str], specialties: set[str]) -> list[Cell]:
    """What each cell of a row without titles holds."""
    row = [Cell(None if _is_empty(cell) else _meaning_of_cell(cell, specialties), cell) for cell in cells]
    names = [cell.text for cell in row if cell.meaning is Meaning.NAME]
    if len(names) > 1:
        raise UserError(f"Either {_quote(names[0])} or {_quote(names[1])} could be the name. {ASK_FOR_TITLES}")
    for first, second in pairwise(row):
        if (first.meaning, second.meaning) == (Meaning.NAME, Meaning.LANGUAGES) and " " not in first.text:
            raise UserError(f"{_quote(second.text)} could be a last name or a language. {ASK_FOR_TITLES}")
    return row


def _meaning_of_cell(cell: str, specialties: set[str]) -> Meaning:
    if "@" in cell:
        return Meaning.EMAIL
    listed, spoken = _specialties_in(cell), _languages_in(cell)
    if listed and all(tags.spelling_free(one) in specialties for one in listed):
        return Meaning.SPECIALTIES
    if spoken and all(map(_is_language, spoken)):
        return Meaning.LANGUAGES
    known = [*specialties, *languages.BY_NAME]
    for part in [*listed, *spoken]:
        if LIKE_A_SPECIALTY.search(part) or get_close_matches(tags.spelling_free(part), known, cutoff=0.85):
            raise UserError(f"{_quote(cell)} could be a name, a specialty or a language. {ASK_FOR_TITLES}")
    return Meaning.NAME


def _is_language(word: str) -> bool:
    is_code = bool(LANGUAGE_CODE.fullmatch(word)) and languages.code(word) in languages.BY_NAME.values()
    return is_code or word.lower() in languages.BY_NAME


def _person(number: int, cells: list[Cell]) -> Person:
    def under(meaning: Meaning, between: str = " ") -> str:
        return between.join(cell.text for cell in cells if cell.meaning is meaning and not _is_empty(cell.text))

    addresses = list(ADDRESS.finditer(under(Meaning.EMAIL)))
    if len(addresses) != 1:
        row = " ".join(cell.text for cell in cells)
        raise UserError(f"{_quote(row)} holds {'more than one' if addresses else 'no'} email address.")
    in_columns = _whole_name(under(Meaning.NAME), under(Meaning.FIRST_NAME), under(Meaning.LAST_NAME))
    beside_address = _name(ADDRESS.sub(" ", under(Meaning.EMAIL)))
    if in_columns and beside_address and in_columns != beside_address:
        raise UserError(f"Either {_quote(in_columns)} or {_quote(beside_address)} could be the name. Leave one out.")
    name = in_columns or beside_address
    if name and HONORIFIC.fullmatch(under(Meaning.TITLE)):
        name = _name(f"{under(Meaning.TITLE)} {name}")
    return Person(
        line=number,
        email=_address_in(addresses[0]),
        name=name,
        specialties=tuple(_specialties_in(under(Meaning.SPECIALTIES, ";"))),
        languages=tuple(_languages_in(under(Meaning.LANGUAGES, ";"))),
    )


def _whole_name(name: str, first: str, last: str) -> str:
    """A column titled Name may hold the whole of it, or the part that the other columns lack."""
    if first and last:
        return _name(f"{first} {last}")
    is_whole = f" {first or last} " in f" {name} "
    return _name(name if is_whole else f"{first} {name} {last}")


def _without_repeats(people: Iterator[Person]) -> list[Person]:
    found: dict[str, Person] = {}
    for person in people:
        first = found.setdefault(person.email, person)
        for detail in "name", "specialties", "languages":
            earlier, later = getattr(first, detail), getattr(person, detail)
            if earlier and later and earlier != later:
                raise UserError(f"Line {person.line}: {person.email} is on line {first.line} too, with other details.")
            first = replace(first, **{detail: earlier or later})
        found[person.email] = first
    return list(found.values())


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=_delimiter(line), skipinitialspace=True), [])]


def _delimiter(line: str) -> str:
    """The one that comes first, since a later one may divide a list within a cell."""
    plain = QUOTED.sub("", line)
    return "\t" if "\t" in plain else next((mark for mark in plain if mark in ",;"), ",")


def _address_in(found: re.Match[str]) -> str:
    return checked_address((found[1] or found[2]).strip("'()"))


def _name(text: str) -> str:
    name = " ".join(text.split())
    if QUOTED.fullmatch(name):
        name = re.sub(r"\\(.)", r"\1", name[1:-1]).strip()
    if len(name) > MAX_FULL_NAME:
        raise UserError(f"{_quote(name)} is too long for a name.")
    # Mail programs give someone without a name their address for one.
    return "" if "@" in name else name


def _specialties_in(cell: str) -> list[str]:
    return _parts(cell.replace(" & ", " and "), r"[,;|\n]")


def _languages_in(cell: str) -> list[str]:
    return _parts(cell, r"[,;|/&\n]| and ")


def _parts(cell: str, separator: str) -> list[str]:
    return [part.strip() for part in re.split(separator, cell) if tags.spelling_free(part)]


def _is_empty(cell: str) -> bool:
    """Or holds nothing that is kept, such as a dash, a row's number or a phone number."""
    return cell.lower() in PLACEHOLDERS or not any(letter.isalpha() for letter in cell)


def _is_blank(line: str) -> bool:
    return not line.strip().strip(" \t,;")


def _quote(text: str) -> str:
    return f"“{cut_to(' '.join(text.split()), 60)}”"
