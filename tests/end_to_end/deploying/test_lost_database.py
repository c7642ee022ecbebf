from tests.support import sites
from tests.support.identity_provider import IdentityProvider


def test_check_site_goes_on_past_a_database_that_does_not_answer(site):
    with IdentityProvider() as provider:
        site.env |= provider.variables | {"DATABASE_URL": f"postgres://user:secret@127.0.0.1:{sites.free_port()}/site"}
        done = site.run("check_site", check=False)
    assert (done.returncode, "secret" in done.stdout + done.stderr) == (1, False)
    assert "Check its server, and DATABASE_URL" in done.stdout
    assert "Model server:" in done.stdout
