import io
import re
from pathlib import Path

import pytest
from django.core.management import CommandError, call_command
from django.db.migrations.recorder import MigrationRecorder

from healthbench_web.checkup import variables
from reviews.core import disk
from tests.support import sites
from tests.support.model_server import Raw

ROOT = Path(__file__).parents[2]
KEY = "a-key-that-must-not-show"


@pytest.fixture
def faults(db, model_server):
    """What the command calls wrong, having checked that it fails just if there is any."""
    model_server.answer = lambda received: Raw(200, {"data": [{"id": "m"}]})

    def run(*args):
        out, has_failed = io.StringIO(), False
        try:
            call_command("check_site", *args, stdout=out)
        except CommandError:
            has_failed = True
        run.printed = out.getvalue()
        found = re.findall(r"^WRONG +(.+)", run.printed, re.M)
        assert has_failed == bool(found)
        return "\n".join(found)

    return run


def test_a_sound_site_passes_and_no_model_is_asked_to_write(faults, model_server):
    assert faults() == ""
    assert f"{model_server.url} lists 1 model." in faults.printed
    assert [(one.method, one.path) for one in model_server.received] == [("GET", "/v1/models")]


def test_every_fault_is_named_in_one_run(faults, model_server, monkeypatch, settings, tmp_path):
    monkeypatch.setenv("HEALTHBENCH_SMPT_URL", "smtp://127.0.0.1")
    monkeypatch.setenv("HEALTHBENCH_REQUIRE_2FA", "true")
    monkeypatch.setenv("HEALTHBENCH_MODEL_SERVERS", f"{model_server.url}/other=HEALTHBENCH_OTHER_KEY")
    monkeypatch.setenv("HEALTHBENCH_OTHER_KEY", "")
    monkeypatch.setattr(disk, "spare", lambda: 0)
    settings.DATA_DIR, settings.CELERY_BROKER_URL = tmp_path, f"redis://:{KEY}@127.0.0.1:{sites.free_port()}"
    tmp_path.chmod(0o755)
    MigrationRecorder.Migration.objects.create(app="reviews", name="9999_later")
    remedies = [
        "Set it to 1 or 0",
        "Did you mean HEALTHBENCH_SMTP_URL?",
        "chmod 700",
        "Free some space",
        "later release",
        "HEALTHBENCH_SMTP_URL is not set",
        "Check CELERY_BROKER_URL",
        "HEALTHBENCH_OTHER_KEY, which is not set",
    ]
    found = faults("--mail-to", "simulated@example.test").splitlines()
    assert [line for line, remedy in zip(found, remedies, strict=True) if remedy not in line] == []
    assert KEY not in faults.printed


def test_a_model_servers_refusal_is_explained_without_its_key(faults, model_server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    for reply, words in [
        (Raw(401, {"error": {"message": f"Wrong key {KEY}"}}), "refused the key"),
        (Raw(200, b"<html>Sign in to the guest network</html>"), "Something between us and the server"),
        (Raw(None), "Connection dropped"),
    ]:
        model_server.answer = lambda received, reply=reply: reply
        assert (words in faults(), KEY in faults.printed) == (True, False)
    model_server.answer = lambda received: Raw(301, headers={"Location": "/sign-in"})
    assert "redirects to another address" in str(faults())
    model_server.answer = lambda received: Raw(404)
    assert (faults(), "lists no models" in faults.printed) == ("", True)


def test_a_list_of_servers_that_cannot_be_read_is_named(faults, monkeypatch):
    monkeypatch.setenv("HEALTHBENCH_TRIAL_SERVERS", "models")
    assert faults().startswith("Model server: HEALTHBENCH_TRIAL_SERVERS cannot be read.")


def test_the_sites_address_is_tried_as_a_visitor_would(faults, model_server, settings):
    settings.PUBLIC_URL = model_server.url.removesuffix("/v1")
    for status, words in {200: "not this site's", 301: "X-Forwarded-Proto", 400: "Host", 502: "Start `serve`"}.items():
        model_server.answer = lambda received, status=status: Raw(status if "login" in received.path else 404)
        assert words in faults()
    settings.PUBLIC_URL = f"http://127.0.0.1:{sites.free_port()}"
    assert "does not answer" in faults()


def test_the_known_variables_are_those_of_the_code_and_of_the_manual():
    def named(text):
        return set(re.findall(r"[\"`]HEALTHBENCH_(\w*[A-Z])[\"`]", text))

    sources = (path for room in ("healthbench_web", "grading", "reviews") for path in (ROOT / room).rglob("*.py"))
    manual = (ROOT / "docs/deployment.md").read_text()
    assert named("".join(path.read_text() for path in sources)) == named(manual) == set(variables.KNOWN)


def test_an_unknown_host_is_told_which_variable_names_it(client, caplog):
    reply = client.get("/accounts/link/secret/", headers={"Host": "grading.example.test"})
    assert (reply.status_code, reply["Content-Type"]) == (400, "text/plain; charset=utf-8")
    for text in reply.text, caplog.text:
        assert re.search("'grading.example.test'.+HEALTHBENCH_URL", text)
