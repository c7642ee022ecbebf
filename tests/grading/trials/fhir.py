"""Made-up FHIR R4 resources, in the shapes that the specification's examples take."""

import base64
import json

DECIDED = "2024-03-10T14:30:00+01:00"
ABOUT = {"subject": {"reference": "Patient/pat-1"}, "encounter": {"reference": "Encounter/enc-1"}}


def bundle(*resources, urls=()):
    entries = [{"resource": resource} for resource in resources]
    for entry, url in zip(entries, urls, strict=False):
        entry["fullUrl"] = url
    return json.dumps({"resourceType": "Bundle", "type": "collection", "entry": entries})


def without_none(resource):
    return {name: value for name, value in resource.items() if value is not None}


def patient(**more):
    return without_none(
        {
            "resourceType": "Patient",
            "id": "pat-1",
            "text": {"status": "generated", "div": '<div xmlns="http://www.w3.org/1999/xhtml">Testfamily</div>'},
            "identifier": [{"use": "usual", "system": "urn:oid:1.2.36.1", "value": "MRN-0042"}],
            "name": [{"use": "official", "family": "Testfamily", "given": ["Testgiven"]}],
            "telecom": [{"system": "phone", "value": "555 0100"}],
            "gender": "female",
            "birthDate": "1974-12-25",
            "_birthDate": {"extension": [{"url": "http://example.org/time", "valueDateTime": "1974-12-25T14:35:45Z"}]},
            "address": [{"line": ["1 Teststreet"], "city": "Testtown"}],
            "contact": [{"name": {"family": "Testkin"}}],
        }
        | more
    )


def encounter(**more):
    fixed = {"resourceType": "Encounter", "id": "enc-1", "status": "finished", "class": {"code": "EMER"}}
    later = {"hospitalization": {"dischargeDisposition": {"text": "Hindsight"}}}
    return without_none(fixed | later | {"subject": ABOUT["subject"] | {"display": "Testfamily"}} | more)


def observation(name, when="2024-03-10T09:00:00+01:00", value="x", **more):
    kind = {str: "valueString", bool: "valueBoolean", float: "valueQuantity"}[type(value)]
    code = {"coding": [{"system": "http://example.org/codes", "code": name, "display": name}]}
    fixed = {"resourceType": "Observation", "status": "final", "code": code, "effectiveDateTime": when}
    fixed[kind] = {"value": value, "unit": "mmol/L"} if kind == "valueQuantity" else value
    return without_none(fixed | ABOUT | more)


def decision(option="home", when=DECIDED, **more):
    return observation("clinician_decision", when, option, **more)


def attachment(content, media_type="text/plain"):
    return {"contentType": media_type, "data": base64.b64encode(content).decode()}


def note(text, when="2024-03-10T10:00:00+01:00", **more):
    fixed = {"resourceType": "DocumentReference", "status": "current", "date": when, "subject": ABOUT["subject"]}
    return without_none(fixed | {"content": [{"attachment": attachment(text.encode())}]} | more)


def report(**more):
    return without_none(
        {"resourceType": "DiagnosticReport", "status": "final", "code": {"text": "Panel"}} | ABOUT | more
    )


def condition(text, **more):
    return {"resourceType": "Condition", "code": {"text": text}, "recordedDate": "2024-03-01"} | ABOUT | more


def coded(code):
    return {"coding": [{"code": code}]}


def amount(value, unit=None):
    return without_none({"value": value, "unit": unit})


def allergy(name, when="2024-03-10T08:00:00Z", **more):
    fixed = {"resourceType": "AllergyIntolerance", "patient": ABOUT["subject"], "clinicalStatus": coded("active")}
    return without_none(fixed | {"code": {"text": name}, "recordedDate": when} | more)


def _drug(kind, name, more):
    fixed = {"resourceType": kind, "subject": ABOUT["subject"], "medicationCodeableConcept": name and {"text": name}}
    return without_none(fixed | more)


def order(name, when="2024-03-10T08:00:00Z", **more):
    return _drug("MedicationRequest", name, {"status": "active", "intent": "order", "authoredOn": when} | more)


def statement(name, when="2024-03-10T08:00:00Z", **more):
    return _drug("MedicationStatement", name, {"status": "active", "dateAsserted": when} | more)


def administration(name, when="2024-03-10T08:00:00Z", **more):
    return _drug("MedicationAdministration", name, {"status": "completed", "effectiveDateTime": when} | more)


def dispense(name, when="2024-03-10T08:00:00Z", **more):
    return _drug("MedicationDispense", name, {"status": "completed", "whenHandedOver": when} | more)


def procedure(name, when="2024-03-10T08:00:00Z", **more):
    fixed = {"resourceType": "Procedure", "status": "completed", "code": {"text": name}, "performedDateTime": when}
    return without_none(fixed | ABOUT | more)


def immunization(name, when="2024-03-10T08:00:00Z", **more):
    fixed = {"resourceType": "Immunization", "status": "completed", "patient": ABOUT["subject"]}
    return without_none(fixed | {"vaccineCode": {"text": name}, "occurrenceDateTime": when} | more)


def binary(content, media_type="text/plain", **more):
    return {"resourceType": "Binary", "id": "b1"} | attachment(content, media_type) | more


def linked_note(url="Binary/b1", **more):
    return note("", content=[{"attachment": {"url": url}}], **more)


def treatments():
    schedule = {"repeat": {"frequency": 2, "period": 1, "periodUnit": "d"}}
    dosage = {"timing": schedule, "route": {"text": "oral"}, "doseAndRate": [{"doseQuantity": amount(5, "mg")}]}
    reaction = {"manifestation": [{"text": "Hives"}], "severity": "severe"}
    return [
        allergy("Penicillin", type="allergy", criticality="high", reaction=[reaction]),
        order("Apixaban", dosageInstruction=[dosage]),
        statement("Metformin", dosage=[{"text": "500 mg with meals"}]),
        administration("Saline", dosage={"dose": amount(500, "mL"), "rateQuantity": amount(125, "mL/h")}),
        dispense("Salbutamol"),
        procedure("Suture", "2024-03-01T08:00:00Z", meta={"lastUpdated": "2024-03-09T08:00:00Z"}),
        immunization("Tetanus"),
    ]


def ndjson(*resources):
    return "".join(f"{json.dumps(resource)}\n" for resource in resources).encode()
