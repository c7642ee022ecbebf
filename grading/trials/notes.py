"""An attachment as plain text or as a picture."""

import re
from collections.abc import Iterator
from email.message import Message
from typing import Any, NamedTuple

from reviews.core import records
from reviews.curation import attachments

MAX_TEXT = 4 * 2**20
HTML, RTF = ("text/html", "application/xhtml+xml"), ("text/rtf", "application/rtf")
IMAGES = ("image/png", "image/jpeg", "image/webp")
_MEDIA_TYPE = re.compile(r"(application|audio|image|text|video)/[a-z0-9.+-]{1,80}")
_STRUCK_RTF = re.compile(r"\\(strike|striked1|deleted)1?(?![a-z0-9])")
_RAISED_RTF = re.compile(r"\\super(?![a-z0-9]) ?")
_UNSEEN_STYLE = re.compile(r"line-through|display\s*:\s*none", re.IGNORECASE)
_STYLED_CLASS = re.compile(r"\.([\w-]++)\s*+(?:,|$)")


class Unreadable(Exception):
    """Says why, in words that follow "an attachment" and quote nothing of it."""


class Content(NamedTuple):
    text: str = ""
    # A data URL.
    image: str = ""


def read(data: bytes, content_type: str) -> Content:
    header = Message()
    header["Content-Type"] = " ".join(content_type.split())
    media_type = header.get_content_type()
    if not (_MEDIA_TYPE.fullmatch(media_type) and content_type.lower().startswith(media_type)):
        raise Unreadable("of no known type")
    try:
        if media_type in IMAGES:
            return Content(image=attachments.as_data_url(data))
        return Content(_text(data, media_type, header.get_content_charset("utf-8")))
    except (ValueError, LookupError, RecursionError):
        raise Unreadable(f"that is not valid {media_type}") from None


def _text(data: bytes, media_type: str, charset: str) -> str:
    is_plain = media_type.startswith("text/") and media_type != "text/xml"
    if not (is_plain or media_type in HTML + RTF):
        raise Unreadable(f"of type {media_type}")
    if len(data) > MAX_TEXT:
        raise Unreadable(f"with over {MAX_TEXT // 2**20} MB of text")
    text = records.storable(data.decode(charset))
    if media_type in HTML:
        text = _tidied(_from_html(text))
    elif media_type in RTF:
        text = _tidied(_from_rtf(text))
    if not text.strip():
        raise Unreadable("that is empty")
    return records.storable(text)


def _from_html(markup: str) -> str:
    from inscriptis.css_profiles import CSS_PROFILES
    from inscriptis.html_engine import Inscriptis
    from inscriptis.model.config import ParserConfig
    from lxml import etree, html

    parser = html.HTMLParser(encoding="utf-8")
    try:
        tree = html.document_fromstring(markup.encode(), parser)
    except etree.LxmlError as error:
        raise ValueError(error) from None
    if parser.error_log.filter_from_fatals():  # it stopped early, and half a note may mislead
        raise ValueError(parser.error_log)
    struck = {name for sheet in tree.iter("style") for name in _struck_classes(sheet.text or "")}
    for element in list(tree.iterdescendants(etree.Element)):
        if _is_withdrawn(element, struck):
            element.drop_tree()
        elif element.tag == "input" and element.type in ("checkbox", "radio"):  # or its label would read as a finding
            element.tag, element.text = "span", "[x] " if "checked" in element.attrib else "[ ] "
        elif element.tag == "sup":  # or 10⁹ would read as 109
            element.text = f"^{element.text or ''}"
        elif element.tag in ("td", "th"):
            element.text = f" | {element.text or ''}" if element.getprevious() is not None else element.text
            element.tag = "span"
        elif element.tag in ("table", "tr"):  # columns that are padded with spaces grow with the square of the note
            element.tag = "div"
        element.attrib.pop("style", None)
    # The default profile puts spaces around every span, which may be half a word.
    return str(Inscriptis(tree, ParserConfig(css=CSS_PROFILES["strict"])).get_text())


def _struck_classes(sheet: str) -> Iterator[str]:
    for rule in sheet.split("}"):
        selectors, _, declarations = rule.rpartition("{")
        if "line-through" in declarations.lower():
            yield from _STYLED_CLASS.findall(selectors)


def _is_withdrawn(element: Any, struck_classes: set[str]) -> bool:
    """Struck out, hidden, or a choice that was not made."""
    return (
        element.tag in ("del", "s", "strike")
        or (element.tag == "option" and "selected" not in element.attrib)
        or "hidden" in element.attrib
        or not struck_classes.isdisjoint(element.get("class", "").split())
        or bool(_UNSEEN_STYLE.search(element.get("style", "")))
    )


def _from_rtf(markup: str) -> str:
    from striprtf.striprtf import rtf_to_text

    if not markup.lstrip("\ufeff \r\n").startswith("{\\rtf"):
        raise ValueError("It has no RTF header.")
    if _STRUCK_RTF.search(markup):  # the library would give it as if it still stood
        raise Unreadable("in RTF with struck-out text")
    return rtf_to_text(_RAISED_RTF.sub(r"\\super ^", markup.lstrip("\ufeff")))


def _tidied(text: str) -> str:
    """Without what only laid out the page: runs of spaces and of empty lines, and rows of empty cells."""
    lines = (" ".join(line.split()) for line in text.splitlines())
    kept = "\n".join(line for line in lines if not line or line.strip("| "))
    return re.sub(r"\n{3,}", "\n\n", kept).strip()
