import csv
import io
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reviews.core.errors import UserError
from reviews.people import pasting, specialties

A, B = "a@example.test", "b@example.test"


def read(text):
    found = pasting.parse(text, specialties.USUAL)
    return [(one.email, one.name, list(one.specialties), list(one.languages)) for one in found]


def people(names):
    """Each with an address of their own."""
    details = st.tuples(
        names,
        st.lists(st.sampled_from(["Cardiology", "Paediatrics", "obstetrics and gynecology"]), unique=True),
        st.lists(st.sampled_from(["English", "es", "pt-BR"]), unique=True),
    )
    listed = st.lists(details, min_size=1, max_size=4)
    return listed.map(lambda rows: [(f"simulated-{n}@example.test", *row) for n, row in enumerate(rows)])


WORDS = st.text("abzÉñ李'\",;.<>()\\-", min_size=1, max_size=6).map(lambda word: f"X{word}")
ANY_NAME = st.just("") | st.lists(WORDS, min_size=1, max_size=3).map(" ".join)
PLAIN_NAME = st.sampled_from(["", "Dr Xa Xb", "Xé O'Xc-Xd", "李 李"])
ORDERS = st.permutations(range(4))


def as_sheet(rows, order, delimiter):
    sheet = io.StringIO()
    cells = [[cell if isinstance(cell, str) else "; ".join(cell) for cell in row] for row in rows]
    csv.writer(sheet, delimiter=delimiter).writerows([row[column] for column in order] for row in cells)
    return sheet.getvalue()


@given(people(ANY_NAME), st.sampled_from([", ", "; ", ";", "\n", ",\r\n"]))
def test_a_mail_programs_list_keeps_every_name(listed, separator):
    def written(email, name):
        escaped = re.sub(r'(["\\])', r"\\\1", name)
        return f'"{escaped}" <{email}>' if name else email

    pasted = separator.join(written(email, name) for email, name, *_ in listed)
    assert read(pasted) == [(email, name, [], []) for email, name, *_ in listed]


@given(people(ANY_NAME), ORDERS, st.sampled_from("\t,;"))
def test_rows_under_titles_keep_every_detail_in_any_order(listed, order, delimiter):
    titles = "E-mail address", "Full name", "Speciality", "Languages spoken"
    assert read(as_sheet([titles, *listed], order, delimiter)) == listed


@given(people(PLAIN_NAME), ORDERS)
def test_rows_without_titles_keep_every_detail_in_any_order(listed, order):
    assert read(as_sheet(listed, order, "\t")) == listed


@settings(max_examples=300)
@given(st.lists(st.sampled_from([A, B, *"<>,;\t\n\"' @\\", "Xa", "es", "Email", "Name", "Cardiology"]), max_size=12))
def test_any_text_is_refused_by_its_line_or_loses_no_address(pieces):
    text, refusal = "".join(pieces), ""
    try:
        found = [email for email, *_ in read(text)]
    except UserError as error:
        refusal = str(error)
    if refusal:
        assert re.match(r"Line \d+: ", refusal)
    else:
        assert all(any(email in one for one in found) for email in (A, B) if f"<{email}>" in text)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (f"Xa, Xb <{A}>; Xc, Xd <{B}>", ["Xa, Xb", "Xc, Xd"]),
        (f"Xa, Xb <{A}>", ["Xa, Xb"]),
        (f"Xa Xb <{A.upper()}>, mailto:{B}", ["Xa Xb", ""]),
        (f"'{A}' <{A}>; \"{B}\" <{B}>", ["", ""]),
        (f"Xa Xb {A}\nXc Xd ({B})", ["Xa Xb", "Xc Xd"]),
        (f"{A}\nXa <{A}>", ["Xa"]),
        (f"To: Xa <{A}>\n2. {B}", ["Xa", ""]),
        (f"1\tXa\t{A}\t+00 000", ["Xa"]),
        (f"Li\t{A}\nSu\t{B}", ["Li", "Su"]),
        (f"Title,Surname,First name,Ward,Email\nDr,French,Xa,7,{A}\nDr,,,,{B}", ["Dr Xa French", ""]),
        (f"Title;Name;Last name;Work e-mail\nConsultant;Xa;Xb;{A}\n;Xc Xd;Xd;{B}", ["Xa Xb", "Xc Xd"]),
    ],
)
def test_names_are_read_as_programs_write_them(text, names):
    assert [(email, name) for email, name, *_ in read(text)] == list(zip([A, B], names, strict=False))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"Xa\tXb\t{B}", "Either “Xa” or “Xb” could be the name"),
        (f"Xa\tFrench\t{B}", "“French” could be a last name or a language"),
        (f"{B}\tCardiolgy", "“Cardiolgy” could be a name, a specialty or a language"),
        (f"{B}\tSports medicine", "“Sports medicine” could be"),
        (f"{B}\tEnglish, Xa", "“English, Xa” could be"),
        (f"Xa <{A}>, Xb, Xc <{B}>", "unclear whose “Xb, Xc” is"),
        (f"Xa <{A}>; Xb; Xc <{B}>", "unclear whose “Xb; Xc” is"),
        (f"Xa\t{A}\t{B}", "unclear whose “Xa” is"),
        (f"Xb <{A}>", f"{A} is on line 1 too"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_line_and_cause(line, cause):
    with pytest.raises(UserError, match=f"^Line 3: .*{cause}"):
        read(f"Xa <{A}>\n\n{line}")


def test_a_cell_unlike_those_above_it_is_refused():
    with pytest.raises(UserError, match="Line 2: “Amharic” reads as a name, below a language"):
        read(f"{A}\tEnglish\n{B}\tAmharic")


def test_a_placeholder_narrows_nothing():
    assert read(f"Email,Specialty,Languages\n{A},N/A,Any") == [(A, "", [], [])]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (f"{A},English,Spanish", "Line 2: It has more cells"),
        (f'{A},"English\nSpanish"\n,English', "Line 4: “English” holds no"),
        (f'{A},"English\n{B},Spanish', "Line 2: A quotation mark"),
    ],
)
def test_a_faulty_row_under_titles_is_refused_with_its_line(rows, cause):
    with pytest.raises(UserError, match=cause):
        read(f"Email,Languages\n{rows}")
