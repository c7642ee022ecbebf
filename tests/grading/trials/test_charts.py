"""What of a chart reaches the model, in which words, and from when."""

import io
import time
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from grading.trials import bundles, intake, knowledge, notes, protocols
from grading.trials.arrivals import FactNews, Retraction, Unread
from grading.trials.deliveries import SentFile
from reviews.core.errors import UserError
from tests.grading.trials import fhir
from tests.grading.trials.fhir import amount, bundle, coded, decision, observation
from tests.grading.trials.test_bundles import PLAN, read

BEFORE, AFTER, LONG_AGO = "2024-03-10T08:00:00Z", "2024-03-10T15:00:00Z", "2020-01-01T08:00:00Z"
REWRITTEN = {"meta": {"lastUpdated": AFTER}}
LABORATORY = {"category": [coded("laboratory")]}


def chart(running):
    plan = protocols.plan_of(protocols.in_force(running.trial))
    return sorted(f"{one.title}: {one.text}" for one in knowledge.before_decision(running.encounter, plan))


def test_allergies_medications_and_procedures_are_read():
    assert [f"{fact.title}: {fact.text}" for fact in read(bundle(*fhir.treatments()))] == [
        "Allergy: Penicillin (criticality high). Reaction: Hives (severe)",
        "Medication order: Apixaban (may have ended since): dose 5 mg, oral, 2 times every day",
        "Medication reported: Metformin: 500 mg with meals",
        "Medication given: Saline: 500 mL, 125 mL/h",
        "Medication dispensed: Salbutamol",
        "Procedure: Suture (done 8 days before this entry)",
        "Immunization: Tetanus",
    ]


def test_ratios_ranges_and_interpretations_reach_the_model_once(running):
    normal = [{"low": amount(3.5), "high": amount(5, "mmol/L")}]
    systolic = {"code": {"text": "Systolic"}, "valueQuantity": amount(82), "interpretation": [coded("LL")]}
    results = [
        observation("Potassium", value=6.1, interpretation=[{"text": "High"}], referenceRange=normal),
        observation("Titre", valueString=None, valueRatio={"numerator": amount(1), "denominator": amount(64)}),
        observation("Cells", valueString=None, valueRange={"low": amount(10)}, referenceRange=[{"text": "None"}]),
        observation("Pressure", valueString=None, component=[systolic], referenceRange="invalid"),
    ]
    running.send(bundle(decision(), *results), bundle(observation("Potassium", value=6.1)))
    assert chart(running) == [
        "Cells: at least 10 (reference range: None)",
        "Potassium: 6.1 mmol/L (interpretation: High, reference range: 3.5 to 5 mmol/L)",
        "Pressure: Systolic 82 (Systolic interpretation: LL)",
        "Titre: 1:64",
    ]
    assert "interpretation: High" in running.ask()


def test_nothing_recorded_later_or_not_done_reaches_the_model(running):
    makers = fhir.allergy, fhir.order, fhir.statement, fhir.administration, fhir.dispense, fhir.procedure
    late = [
        *(make("No", when) for make in (*makers, fhir.immunization) for when in (AFTER, "2024-03-10", None)),
        *(make("No", **REWRITTEN) for make in (*makers, fhir.immunization)),
        *(make("No", status="entered-in-error") for make in makers[1:]),
        *(make("No", status="not-done") for make in (fhir.administration, fhir.procedure, fhir.immunization)),
        *(make("No", status="stopped") for make in makers[2:]),
        *(fhir.allergy("No", verificationStatus=coded(status)) for status in ("refuted", "entered-in-error")),
        *(fhir.order("No", status=status) for status in ("draft", "cancelled")),
        fhir.allergy("No", clinicalStatus=coded("resolved")),
        fhir.note("No", docStatus="final", **REWRITTEN),
        observation("No", **REWRITTEN),
        fhir.allergy("No", lastOccurrence=AFTER),
        fhir.allergy("No", reaction=[{"manifestation": [{"text": "Rash"}], "onset": AFTER}]),
        fhir.order("No", doNotPerform=True),
        fhir.order("No", modifierExtension=[{"url": "http://example.org/negated", "valueBoolean": True}]),
        fhir.statement("No", status="not-taken"),
        fhir.statement("No", None, effectiveDateTime=BEFORE),
        fhir.statement("No", status="stopped", effectivePeriod={"start": BEFORE, "end": AFTER}),
        fhir.administration("No", None, effectivePeriod={"start": BEFORE}),
        fhir.procedure("No", None, performedPeriod={"start": BEFORE, "end": AFTER}),
        fhir.procedure("No", status="preparation"),
        fhir.procedure("No", asserter=fhir.ABOUT["subject"]),
        fhir.immunization("No", recorded=AFTER),
        fhir.immunization("No", primarySource=False),
        *(fhir.binary(b"No", id="b1", **REWRITTEN), fhir.linked_note("Binary/b1")),
        *(fhir.binary(b"No", id="b2"), fhir.linked_note("Binary/b2", **REWRITTEN)),
        *(observation("No", id="o1"), fhir.report(issued=AFTER, result=[{"reference": "Observation/o1"}])),
    ]
    known = [
        fhir.order("Heparin", status="stopped"),
        fhir.procedure("Biopsy", outcome={"text": "No"}, complication=[{"text": "No"}]),
        observation("Urea", issued=BEFORE, **REWRITTEN),
        observation("Sodium", id="o2", **LABORATORY),
        fhir.report(issued=BEFORE, result=[{"reference": "Observation/o2"}]),
    ]
    running.send(bundle(decision(), *late, *known))
    assert chart(running) == [
        "Medication order: Heparin (may have ended since)",
        "Procedure: Biopsy",
        "Sodium: x",
        "Urea: x",
    ]


def test_a_change_with_no_new_date_counts_from_its_arrival(running):
    def record(finding, **ended):
        form = [fhir.attachment(finding.encode())]
        return bundle(
            fhir.report(id="r", issued=BEFORE, conclusion="Clear", presentedForm=form),
            fhir.allergy("Latex", id="a", verificationStatus=coded(ended.get("allergy", "confirmed"))),
            fhir.order("Heparin", id="m", status=ended.get("order", "active")),
        )

    first, changed = record("Draft"), record("Signed", allergy="refuted", order="stopped")
    running.send(bundle(decision()), first)
    as_decided = chart(running)
    running.send(changed, first, changed)
    assert chart(running) == as_decided
    assert len(as_decided) == 4
    running.trial.encounters.update(time=time.time() + 60)
    assert [line.rpartition("before this entry): ")[2] for line in chart(running)] == ["Clear", "Signed"]


def test_the_sender_is_told_what_a_late_stamp_or_a_late_copy_keeps_from_the_model(running):
    running.send(bundle(decision(), fhir.allergy("Latex", id="a", verificationStatus=coded("refuted"))))
    sent = bundle(fhir.allergy("Latex", id="a"), fhir.note("Cough", meta={"lastUpdated": "2025-01-01T00:00:00Z"}))
    receipt = intake.receive(running.trial, io.BytesIO(sent.encode()), "b.json")
    assert (receipt.updated_later, list(receipt.passed_over.values()), chart(running)) == (1, [1], [])
    assert "after it was written: 1 record." in str(receipt)


def test_what_is_old_limited_or_unfinished_says_so():
    touched = {"meta": {"lastUpdated": BEFORE}}
    repeat = {"period": 1, "periodUnit": "d", "dayOfWeek": ["mon"], "boundsDuration": amount(6, "weeks"), "count": 6}
    dosage = {"timing": {"repeat": repeat}, "maxDosePerPeriod": {"numerator": amount(25, "mg")}}
    dosage["maxDosePerPeriod"]["denominator"] = amount(1, "week")
    infarct = {"coding": [{"code": "I21"}, {"code": "22298006", "display": "Infarct"}]}
    found = read(
        bundle(
            fhir.note("Chest pain", LONG_AGO, type={"text": "Note"}, **touched),
            fhir.condition("", code=infarct, onsetDateTime=LONG_AGO, **touched),
            fhir.statement("Methotrexate", dosage=[dosage]),
            fhir.report(status="preliminary", issued=BEFORE, conclusion="No bleed"),
            fhir.note("Cough", docStatus="preliminary"),
        )
    )
    assert [f"{fact.title}: {fact.text}" for fact in found] == [
        "Note (written 1,530 days before this entry): Chest pain",
        "Condition: Infarct (present 1,530 days before this entry)",
        "Medication reported: Methotrexate: every day, only on mon, for 6 weeks, 6 in all, at most 25 mg per 1 week",
        "Panel (preliminary): No bleed",
        "DocumentReference (preliminary): Cough",
    ]


def test_what_is_still_active_outlasts_the_look_back_if_the_protocol_says_so(running):
    running.amend(shows_current_lists=True)
    since = {"meta": {"lastUpdated": "2021-01-01T00:00:00Z"}}
    first = [
        *(fhir.allergy(name, LONG_AGO, id=name) for name in ("Latex", "Egg", "Nut")),
        *(fhir.order(name, LONG_AGO, id=name) for name in ("Statin", "Warfarin", "Digoxin")),
        fhir.condition("Asthma", recordedDate=LONG_AGO, clinicalStatus=coded("active")),
        fhir.procedure("Suture", LONG_AGO),
    ]
    then = [
        fhir.allergy("Egg", LONG_AGO, id="Egg", verificationStatus=coded("refuted"), **since),
        fhir.allergy("Nut", LONG_AGO, id="Nut", verificationStatus=coded("refuted"), **REWRITTEN),
        fhir.order("Warfarin", LONG_AGO, id="Warfarin", status="stopped", **since),
        fhir.order("Digoxin", LONG_AGO, id="Digoxin", status="stopped"),
    ]
    running.send(bundle(decision(), *first, *then))
    assert [line.partition(": ")[2].split()[0] for line in chart(running)] == ["Latex", "Nut", "Asthma", "Statin"]
    assert knowledge.before_decision(running.encounter, PLAN) == []
    with pytest.raises(UserError, match="view of the record cannot be amended"):
        running.amend(shows_current_lists=False)


@pytest.mark.parametrize(
    ("media_type", "content", "text"),
    [
        (
            "text/html",
            "<title>x</title><style>p{}</style><p>Fièvre &lt; 39<script>x</script><p>Toux",
            "Fièvre < 39\n\nToux",
        ),
        ("text/html", "<table><tr><th>WBC<td>4 × 10<sup>9</sup><tr><td>K<td>4</table>", "WBC | 4 × 10^9\nK | 4"),
        ("text/html", 'Pain <s>left</s><b style="text-decoration: line-through">both</b> right', "Pain right"),
        ("text/html", '<style>p .old,i{text-decoration:line-through}</style><b class="a old">No</b> pain', "pain"),
        ("text/html", "<input type=checkbox>Fever <input type=checkbox checked>Cough", "[ ] Fever [x] Cough"),
        ("text/html", "Smoker: <select><option>Yes<option selected>No</select><p hidden>Template", "Smoker: No"),
        ("application/xhtml+xml", '<?xml version="1.0" encoding="UTF-8"?><html><p>Fièvre</p></html>', "Fièvre"),
        ("application/rtf", r"{\rtf1\ansi{\fonttbl{\f0 Arial;}}Fi\'e8vre\par 10{\super 9}}", "Fièvre\n10^9"),
    ],
)
def test_markup_becomes_text(media_type, content, text):
    assert notes.read(content.encode(), media_type).text == text


def test_a_note_in_two_formats_is_given_once():
    forms = [fhir.attachment(b"<p>Dry cough</p>", "text/html"), fhir.attachment(rb"{\rtf1 Dry cough}", "text/rtf")]
    assert len(read(bundle(fhir.note("", content=[{"attachment": form} for form in forms])))) == 1


@pytest.mark.parametrize(
    ("attachment", "cause"),
    [
        (fhir.attachment(b"no", "image/png"), "not valid image/png"),
        (fhir.attachment(b"\xff\xfe\xfa"), "not valid text/plain"),
        (fhir.attachment(b"no", "text/rtf"), "not valid text/rtf"),
        (fhir.attachment(b"<div>" * 5000 + b"Cut off", "text/html"), "not valid text/html"),
        (fhir.attachment(rb"{\rtf1 {\strike left} right}", "text/rtf"), "struck-out"),
        (fhir.attachment(b"%PDF", "application/pdf"), "of type application/pdf"),
        (fhir.attachment(b"<ClinicalDocument/>", "text/xml"), "of type text/xml"),
        (fhir.attachment(b"x", "Testfamily"), "of no known type"),
        ({"contentType": "text/plain", "data": "a"}, "content is missing or invalid"),
        ({"url": "https://example.org/Binary/absent"}, "at a URL"),
    ],
)
def test_a_bad_note_is_counted_and_refuses_nothing_else(attachment, cause):
    passed_over, fact = read(bundle(fhir.note("", content=[{"attachment": attachment}]), fhir.note("Cough")))
    assert cause in passed_over.what
    assert fact.text == "Cough"


def test_what_was_entered_in_error_is_withdrawn_even_if_it_is_invalid():
    assert read(bundle(fhir.order(None, id="m1", status="entered-in-error ")), Retraction) == [
        Retraction("MedicationRequest/m1")
    ]


def test_bundles_that_use_one_id_keep_their_own_notes():
    texts = [bundle(fhir.binary(n.encode()), fhir.linked_note(subject={"reference": f"Patient/{n}"})) for n in "ab"]
    files = [SentFile.of(io.BytesIO(text.encode()), "b.json") for text in [*texts, bundle(fhir.linked_note())]]
    *facts, stray = bundles.read(files, PLAN)
    assert [(fact.patient_id, fact.text) for fact in facts] == [("a", "a"), ("b", "b")]
    assert isinstance(stray, Unread)


MOMENTS = st.integers(0, 999).map(lambda hours: datetime(2024, 1, 1, tzinfo=UTC) + timedelta(hours=hours))
MAKERS = fhir.allergy, fhir.order, fhir.statement, fhir.administration, fhir.dispense, fhir.procedure, fhir.immunization
VERSIONS = st.tuples(st.sampled_from(MAKERS), st.none() | MOMENTS, st.none() | MOMENTS)


@given(st.lists(VERSIONS, min_size=1, max_size=8), st.randoms(), st.integers(1, 3))
def test_however_they_are_sent_each_resource_is_counted_or_known_no_sooner_than_its_dates(versions, random, parts):
    resources, dates = [], {}
    for number, (make, written, updated) in enumerate(versions):
        meta = updated and {"lastUpdated": updated.isoformat()}
        resources.append(make("x", written and written.isoformat(), id=str(number), meta=meta))
        dates[f"{resources[-1]['resourceType']}/{number}"] = [one.timestamp() for one in (written, updated) if one]
    found = read(bundle(*resources))
    assert len(found) == len(resources)
    assert all(fact.known == max(dates[fact.source]) for fact in found if isinstance(fact, FactNews))
    random.shuffle(resources)
    files = [SentFile.of(io.BytesIO(fhir.ndjson(*resources[n::parts])), "f.ndjson") for n in range(parts)]
    assert sorted(map(repr, bundles.read(files, PLAN))) == sorted(map(repr, found))
