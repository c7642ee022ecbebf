import io
import json
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from grading.trials import bundles
from grading.trials.arrivals import EncounterNews, FactNews, News, PatientNews, Unread
from grading.trials.deliveries import SentFile
from grading.trials.protocols import TrialPlan
from reviews.core.errors import UserError
from tests.grading.trials import fhir
from tests.grading.trials.conftest import SETTINGS
from tests.grading.trials.fhir import bundle, decision, observation

PLAN = TrialPlan(**SETTINGS)


def read(text, kind=object):
    return [
        news
        for news in bundles.read([SentFile.of(io.BytesIO(text.encode()), "b.json")], PLAN)
        if isinstance(news, kind)
    ]


def png():
    Image.new("RGB", (2, 2)).save(out := io.BytesIO(), "PNG")
    return out.getvalue()


PRESSURE = observation(
    "Blood pressure", valueString=None, component=[{"code": {"text": "Systolic"}, "valueQuantity": {"value": 107}}]
)
MEDIA = {"resourceType": "Media", "status": "completed", "createdDateTime": "2024-03-09"} | fhir.ABOUT
MEDIA["content"] = fhir.attachment(png(), "image/png")
PANEL = fhir.report(
    issued="2024-03-10T11:00:00Z",
    conclusion="Raised",
    contained=[observation("Cholesterol", None, 6.3, id="r1", subject=None, encounter=None), {"resourceType": "Novel"}],
    result=[{"reference": "#r1"}],
)
EVERY_KIND = [fhir.patient(), fhir.encounter(), PRESSURE, MEDIA, PANEL, fhir.note("Cough"), fhir.condition("Asthma")]


def test_notes_results_images_and_diagnoses_are_read_and_other_resources_passed_over():
    others = [{"resourceType": "Practitioner", "name": 7}, {"resourceType": "Novel"}, {}]
    facts = read(bundle(*others, *EVERY_KIND), FactNews)
    assert [fact.text for fact in facts] == ["Systolic 107", "", "Raised", "6.3 mmol/L", "Cough", "Asthma"]
    assert facts[1].image.startswith("data:image/png;base64,")
    assert {fact.patient_id for fact in facts} == {"pat-1"}
    assert facts[3].known == facts[2].known


@pytest.mark.parametrize(
    ("written", "known"),
    [
        ("2024", "2025-01-01T00:00+01:00"),
        ("2024-02", "2024-03-01T00:00+01:00"),
        ("2024-07-09", "2024-07-10T00:00+02:00"),
        ("2024-03-10T09:30:10.5-05:00", "2024-03-10T14:30:10.5Z"),
        ("2016-12-31T23:59:60Z", "2016-12-31T23:59:59Z"),
        ("2024-03-10T09:30:10Z", "2024-03-10T09:30:10Z"),
    ],
)
def test_a_partial_date_is_known_only_at_its_end_in_the_trials_zone(written, known):
    (fact,) = read(bundle(observation("Sodium", written)))
    assert fact.known == pytest.approx(datetime.fromisoformat(known).timestamp(), abs=0.001, rel=0)


@pytest.mark.parametrize("birth", ["1974", "1974-12", "1974-12-25"])
def test_only_the_year_of_birth_and_the_sex_are_read(birth):
    assert read(json.dumps(fhir.patient(birthDate=birth, telecom="invalid"))) == [PatientNews("pat-1", 1974, "female")]


@pytest.mark.parametrize(
    "subject",
    [
        {"reference": "urn:uuid:0a1b"},
        {"reference": "https://example.org/fhir/Patient/pat-1/_history/3"},
        {"reference": "Patient?identifier=urn:oid:1.2.36.1%7CMRN-0042"},
        {"identifier": {"value": "MRN-0042"}},
    ],
)
def test_every_form_of_reference_leads_to_the_same_patient(subject):
    text = bundle(fhir.patient(), observation("Sodium", subject=subject), urls=["urn:uuid:0a1b"])
    assert [news.patient_id for news in read(text)] == ["pat-1", "pat-1"]


@pytest.mark.parametrize(
    ("subject", "patients"),
    [
        ({"reference": "Patient?identifier=urn:north|7"}, ["a"]),
        ({"identifier": {"system": "urn:south", "value": "7"}}, ["b"]),
        ({"identifier": {"system": "urn:south", "value": "8"}}, []),
        ({"identifier": {"system": "urn:north", "value": "a"}}, []),
        ({"identifier": {"value": "7"}}, []),
    ],
)
def test_a_number_in_another_system_is_another_person(subject, patients):
    north = fhir.patient(id="a", identifier=[{"system": "urn:north", "value": value} for value in "78"])
    south = fhir.patient(id="b", identifier=[{"system": "urn:south", "value": "7"}])
    facts = read(bundle(north, south, observation("Sodium", subject=subject, encounter=None)), FactNews)
    assert [fact.patient_id for fact in facts] == patients


def test_a_patient_with_no_id_is_known_by_their_identifier():
    text = bundle(fhir.patient(id=None), decision(subject={"reference": "urn:uuid:0a1b"}), urls=["urn:uuid:0a1b"])
    assert [news.patient_id for news in read(text)] == ["MRN-0042", "MRN-0042"]


def test_two_contained_patients_with_one_local_id_stay_two_people():
    baby = {"contained": [fhir.patient(id="newborn", identifier=None)], "subject": {"reference": "#newborn"}}
    text = bundle(observation("Apgar", id="a", **baby), observation("Apgar", id="b", **baby))
    people = [fact.patient_id for fact in read(text, FactNews)]
    assert people == [news.patient_id for news in read(text, PatientNews)] == ["a#newborn", "b#newborn"]


def test_a_group_is_not_the_patient_of_the_same_id():
    assert read(bundle(observation("Sodium", subject={"reference": "Group/pat-1"}, encounter=None)), FactNews) == []


def test_a_coded_decision_is_read_with_its_time():
    coded = {"coding": [{"code": "309904001"}], "text": "Intensive_Care"}
    (news,) = read(bundle(decision(valueString=None, valueCodeableConcept=coded)), EncounterNews)
    assert (news.clinician_decision, news.time) == ("intensive care", datetime.fromisoformat(fhir.DECIDED).timestamp())


def test_a_notes_character_set_is_heeded():
    content = [{"attachment": fhir.attachment("Fièvre".encode("latin-1"), 'text/plain; charset="ISO-8859-1"')}]
    assert read(bundle(fhir.note("", content=content)))[0].text == "Fièvre"


@pytest.mark.parametrize(
    ("resource", "cause"),
    [
        (decision("mars"), "not one of the decision's options"),
        (decision(when="2024-03"), "needs its time"),
        (decision(encounter=None), "must name its encounter"),
        (observation("readmitted", value="perhaps"), "readmitted: “perhaps”"),
        (observation("severity", "10/03/2024"), "Observation.effectiveDateTime"),
        (decision(status=None), "Observation.status"),
        ({"resourceType": "Bundle"}, "inside a Bundle"),
    ],
)
def test_a_flaw_is_refused_with_its_entry_and_cause(resource, cause):
    with pytest.raises(UserError, match=f"b.json, entry 2: .*{cause}"):
        read(bundle(fhir.patient(), resource))


ODD = ["", "\0", "\ud800", "#", "0001", "0000", "9999-12-31", "0001-01-01T00:00:00+14:00", "2024-02-30", "2024-13"]
ODD += ["2016-12-31T23:59:60Z", "text/plain; charset=hex", "a\nb", "Patient", "Bundle", 1e999, -1, True, None]
JUNK = st.recursive(
    st.sampled_from(ODD),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("text"), inner),
    max_leaves=2,
)


def places(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield value, key
        yield from places(inner)


@settings(max_examples=250)
@given(
    st.sampled_from([*EVERY_KIND, *fhir.treatments(), decision(), observation("readmitted", value=True)]),
    st.integers(0),
    JUNK,
)
def test_any_bundle_gives_records_or_a_located_error(resource, where, junk):
    damaged = json.loads(bundle(resource))
    spots = list(places(damaged))
    holder, key = spots[where % len(spots)]
    holder[key] = junk
    try:
        found = all(isinstance(news, News | Unread) for news in read(json.dumps(damaged)))
    except UserError as error:
        found = str(error).startswith("b.json")
    assert found
