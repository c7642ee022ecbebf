"""Caddy and nginx, each running its file from deploy/ with TLS on loopback, in front of a served site."""

import io
import re
import secrets

import pytest
import requests
from requests.adapters import HTTPAdapter

from tests.end_to_end.deploying.programs import program, shipped, wait_for_port
from tests.end_to_end.test_crashes import until
from tests.support import rows, sites
from tests.support.certificates import Authority
from tests.support.files import json_lines
from tests.support.simulated_physician import Case

VISITOR, FORGED = "127.0.0.7", "127.0.0.8"
# These keep Caddy to its own loopback ports, away from certificate authorities, and out of the machine's trust store.
CADDY_CONFINED = """{{
admin off
auto_https disable_certs
ocsp_stapling off
skip_install_trust
default_bind 127.0.0.1
http_port {plain}
https_port {secure}
"""
NGINX_MAIN = """
daemon off; master_process off; pid nginx.pid; events {}
http {
    access_log access.log;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    include site.conf;
}
"""
MAKE_TOKEN = """
from healthbench_web.accounts import links
from reviews.people import access, tokens
print(tokens.issue(access.membership(links.site_owner(), "p"), "notebook"))
"""
LIMITS = """
from django.db import connection
cursor = connection.cursor()
cursor.execute("SELECT cache_key FROM sign_in_limits")
print(cursor.fetchall())
"""


def start_caddy(site, folder, changes, plain, secure):
    text = shipped("Caddyfile", changes).replace("\n{\n", "\n" + CADDY_CONFINED.format(plain=plain, secure=secure), 1)
    assert "admin off" in text
    (folder / "Caddyfile").write_text(text)
    home = [f"{name}={folder}" for name in ("HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME")]
    with (folder / "caddy.log").open("w") as log:
        return site.spawn(["env", *home, program("caddy"), "run"], cwd=folder, stdout=log, stderr=log)


def start_nginx(site, folder, changes, plain, secure):
    changes |= {"listen 80": f"listen 127.0.0.1:{plain}", "listen 443": f"listen 127.0.0.1:{secure}"}
    (folder / "site.conf").write_text(shipped("nginx.conf", changes | {"/var/log/nginx": folder}))
    (folder / "nginx.conf").write_text(NGINX_MAIN)
    return site.spawn([program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "error.log"])


class FromVisitor(HTTPAdapter):
    def init_poolmanager(self, *args, **options):
        super().init_poolmanager(*args, source_address=(VISITOR, 0), **options)


class Browser(requests.Session):
    def __init__(self, url, authority):
        super().__init__()
        self.url, self.verify, self.trust_env = url, str(authority.path), False
        self.headers.update({"Origin": url, "X-Forwarded-For": FORGED, "X-Forwarded-Proto": "http"})
        self.mount("https://", FromVisitor())

    def submit(self, url, **options):
        return self.post(url, headers={"X-CSRFToken": self.cookies["csrftoken"]}, **options)


@pytest.mark.parametrize("start", [start_caddy, start_nginx])
def test_the_site_works_through_the_shipped_file_and_no_link_is_logged(start, site, tmp_path):
    program(start.__name__.removeprefix("start_"))
    authority, plain, secure = Authority(tmp_path), sites.free_port(), sites.free_port()
    url = site.env["HEALTHBENCH_URL"] = f"https://localhost:{secure}"
    (site.folder / "run.jsonl").write_bytes(json_lines([rows.answered(1)]))
    printed = site.run_all(
        [
            ["import_data", "run.jsonl", "--project", "p"],
            ["open_study", "--project", "p"],
            ["add_member", "simulated@example.test", "--project", "p", "--role", "physician"],
            ["shell", "--no-imports", "-c", MAKE_TOKEN],
        ]
    )
    link, token = printed.splitlines()[-2:]
    server = site.spawn([*site.program, "serve", "--port", site.port])
    changes = {
        "healthbench.example.org": "localhost",
        "127.0.0.1:8000": f"127.0.0.1:{site.port}",
        "/etc/ssl/healthbench/certificate.pem": authority.certificate,
        "/etc/ssl/healthbench/key.pem": authority.key,
    }
    proxy = start(site, tmp_path, changes, plain, secure)
    wait_for_port(site.port, server)
    wait_for_port(secure, proxy)
    browser = Browser(url, authority)

    moved = browser.get(link.replace(url, f"http://localhost:{plain}"), allow_redirects=False)
    assert (moved.status_code, moved.headers["Location"].startswith("https://localhost")) == (308, True)
    site.env["SSL_CERT_FILE"] = str(authority.path)
    assert f"Address: {url} gives the sign-in page" in site.run("check_site", check=False).stdout
    assert "max-age" in browser.get(link).headers["Strict-Transport-Security"]
    browser.submit(f"{url}/accounts/login/", data={"login": "nobody@example.test", "password": "wrong"})
    assert set(re.findall(r"127\.0\.0\.\d", site.run("shell", "-c", LIMITS).stdout)) == {VISITOR}

    browser.headers["Referer"] = link
    assert browser.submit(link).url.startswith(f"{url}/projects/p/")
    screen = browser.get(f"{url}/projects/p/review/").text
    case, member = Case.parse(screen), int(re.search(r'data-member="(\d+)"', screen)[1])
    answers = [{"item": item, "outcome": 1} for item in case.items]
    action = {"id": "a", "assignment": case.assignment, "kind": "submit", "answers": answers}
    saved = browser.submit(f"{url}/projects/p/review/sync/", json={"member": member, "actions": [action]})
    assert saved.json()["a"]["error"] == ""

    # Past nginx's own limit of 1 MB.
    large = json_lines(rows.answered(number, secrets.token_hex(20_000)) for number in range(2, 52))
    browser.headers["Authorization"] = f"Bearer {token}"
    job = browser.post(f"{url}/api/v1/imports", files={"files": ("large.jsonl", io.BytesIO(large))}).json()
    until(lambda: browser.get(f"{url}/api/v1/jobs/{job['id']}").json()["state"] not in ("queued", "running"))
    assert [run["responses"] for run in browser.get(f"{url}/api/v1/runs").json()] == [1, 50]
    assert len(browser.get(f"{url}/api/v1/labels").json()["items"]) == 3

    # A proxy says most about a request when it cannot pass it on.
    site.kill(server)
    assert [browser.get(address).status_code for address in (link, f"{url}/?q=searched-for")] == [502, 502]
    proxy.terminate()
    proxy.wait(60)
    log = "".join(path.read_text() for path in tmp_path.glob("*.log"))
    assert ("502" in log, VISITOR in log) == (True, True)
    assert [secret for secret in (link.split("/")[-2], token, "searched-for") if secret in log] == []
