"""A Bulk Data export, through the command, the page and the endpoint."""

import errno
import gzip
import io
import zipfile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from grading.trials import deliveries, facts, intake
from grading.trials.deliveries import SentFile
from reviews.core import disk
from reviews.core.errors import UserError
from tests.grading.trials import fhir
from tests.grading.trials.fhir import ndjson
from tests.grading.trials.test_charts import chart
from tests.grading.trials.test_intake import everything, post

BY_NUMBER = {"reference": "Patient?identifier=urn:oid:1.2.36.1|MRN-0042"}
EXPORT = {
    "DocumentReference.ndjson": ndjson(
        fhir.linked_note("https://example.org/fhir/Binary/b1", id="note-1", subject=BY_NUMBER),
        fhir.linked_note("Binary/b2"),
    ),
    "MedicationRequest.ndjson.gz": gzip.compress(
        ndjson(fhir.order(None, medicationReference={"reference": "Medication/m1"}))
    ),
    "Observation.ndjson": ndjson(fhir.decision()),
    "Claim.ndjson": ndjson(*[{"resourceType": "Claim"}] * 2),
    "Condition.ndjson": b"",
    "Medication.ndjson": ndjson({"resourceType": "Medication", "id": "m1", "code": {"text": "Heparin"}}),
    "Binary.ndjson": ndjson(fhir.binary(b"<p>Cough</p>", "text/html"), fhir.binary(b"%", "application/pdf", id="b2")),
    "Patient.ndjson": ndjson(fhir.patient()),
    "manifest.json": b'{\n"output": []}',
}
PASSED_OVER = {"Claim resources": 2, "an attachment of type application/pdf": 1, deliveries.NOT_FHIR: 1}
SAID = "Not read: Claim resources (2); "
CHART = ["DocumentReference: Cough", "Medication order: Heparin (may have ended since)"]


def zipped(files):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(f"export/{name}", content)
    return out.getvalue()


def uploads():
    return {"files": [SimpleUploadedFile(name, content) for name, content in EXPORT.items()]}


def test_the_command_reads_a_folder(running, command, tmp_path):
    for name, content in EXPORT.items():
        (tmp_path / name).write_bytes(content)
    assert SAID in command("trial_data", tmp_path, "--project", "p")
    assert chart(running) == CHART
    assert [word for word in ("MRN-0042", "pat-1", "note-1", "Testfamily") if word in everything()] == []


def test_the_page_reads_the_files_together(running, admin):
    assert SAID in admin.post(f"{running.url}data/", uploads(), follow=True).text
    assert chart(running) == CHART


def test_the_endpoint_takes_an_archive_or_a_form(running):
    token = intake.new_token(running.trial)
    reply = post(running, zipped(EXPORT), token).json()
    assert (reply["stored"], reply["passed_over"], chart(running)) == (4, PASSED_OVER, CHART)
    again = Client().post(
        f"/trials/{running.trial.pk}/intake/", uploads(), headers={"Authorization": f"Bearer {token}"}
    )
    assert (again.json()["passed_over"], chart(running)) == (PASSED_OVER, CHART)


def test_what_a_later_export_deletes_is_withdrawn_for_good(running):
    token = intake.new_token(running.trial)
    entry = {"request": {"method": "DELETE", "url": "DocumentReference/note-1"}}
    for body in zipped(EXPORT), ndjson(*[{"resourceType": "Bundle", "entry": [entry]}] * 2), zipped(EXPORT):
        reply = post(running, body, token).json()
    assert chart(running) == CHART[1:]
    assert reply["passed_over"]["a copy of what was entered in error or deleted"] == 1


def test_a_full_disk_stores_nothing_and_asks_for_the_same_again(running, monkeypatch):
    def fill(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(facts, "store", fill)
    reply = post(running, zipped(EXPORT), intake.new_token(running.trial))
    assert (reply.status_code, reply.json()["error"]) == (507, f"{disk.NO_ROOM} Nothing was stored.")
    assert not running.trial.encounters.exists()


def test_a_damaged_or_oversized_file_is_refused_and_nothing_is_stored(running, monkeypatch):
    monkeypatch.setattr(deliveries, "MAX_SIZE", 50_000)
    monkeypatch.setattr(deliveries, "MAX_RESOURCES", 30)
    lines = ndjson(fhir.patient(), fhir.patient())
    for content, cause in [
        (lines + lines[:300], "f, line 3: not valid JSON"),
        (lines + b"[]\n", "f, line 3: this is not a FHIR resource"),
        (lines + ndjson(fhir.decision("mars")), "f, line 3: “mars”"),
        (gzip.compress(lines)[:-20], "f is a damaged archive"),
        (zipped(EXPORT)[:-30], "f is a damaged archive"),
        (gzip.compress(b" " * 60_000), "passes the limit of .* MB"),
        (ndjson(fhir.binary(b"x" * 9000), *[fhir.linked_note()] * 9), "passes the limit of .* MB"),
        (ndjson(*[{"resourceType": "Claim"}] * 30), "passes the limit of 30 resources"),
    ]:
        files = [SentFile.of(io.BytesIO(ndjson(fhir.decision())), "good"), SentFile.of(io.BytesIO(content), "f")]
        with pytest.raises(UserError, match=cause) as refusal:
            intake.receive_together(running.trial, files)
        assert "Testfamily" not in str(refusal.value)
    assert not running.trial.encounters.exists()
