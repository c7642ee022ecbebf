from tests.support.rows import conversation


def test_pages_and_scripts_are_compressed_and_downloads_are_not(admin, load):
    load([conversation(number) for number in range(5)])
    admin.defaults["HTTP_ACCEPT_ENCODING"] = "gzip"
    replies = (
        admin.get("/projects/p/"),
        admin.get("/static/site.js"),
        admin.post("/projects/p/export/", {"kind": "eval"}),
    )
    assert [reply.get("Content-Encoding") for reply in replies] == ["gzip", "gzip", None]
    assert len(replies[-1].getvalue().splitlines()) == 5
