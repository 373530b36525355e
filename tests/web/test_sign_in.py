import pytest
from click.testing import CliRunner

from postbay.api.operations import sign_in
from postbay.cli.commands.open import open_inbox
from postbay.web.sign_in import operator_link
from tests.support.server import mail, running
from tests.web.visitor import make, parsed, texts


def link_for(server, key):
    with server.client(key) as api:
        return api.post("/account/sign-in-link").raise_for_status().json()["url"]


def test_every_page_asks_a_stranger_to_sign_in(shared_server, visit):
    email_id, stranger = shared_server.send(mail()), visit(shared_server)
    parts = [f"/emails/{email_id}{part}" for part in ("", "/html", "/eml", "/files/0")]
    for path in "/", "/keys", "/activity", "/changes", f"/conversations/{email_id}", *parts:
        assert stranger.get(path).url.path == "/sign-in"


def test_a_key_gives_a_cookie_that_scripts_cannot_read_and_the_api_does_not_take(shared_server, visit):
    visitor = visit(shared_server)
    assert visitor.post("/sign-in", data={"key": "pb_wrong"}).status_code == 401
    answer = visitor.post("/sign-in?next=/held", data={"key": f" {shared_server.key}\n"})
    cookie = answer.history[0].headers["set-cookie"]
    assert answer.url.path == "/held"
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and shared_server.key not in cookie
    assert visitor.get("/api/v1/emails").status_code == 401


def test_over_https_the_cookie_is_kept_from_plain_http(start_server, visit):
    server = start_server(http={"tls": True})
    answer = visit(server).get(link_for(server, server.key))
    assert "Secure" in answer.history[0].headers["set-cookie"] and answer.url.path == "/"


@pytest.mark.parametrize("wanted", ["//other.example", "/\\other.example", "https://other.example", "/\t/a"])
def test_signing_in_leads_to_no_other_site(shared_server, visit, wanted):
    answer = visit(shared_server).post(
        "/sign-in", params={"next": wanted}, data={"key": shared_server.key}, follow_redirects=False
    )
    assert answer.headers["location"] == "/"


def test_a_link_works_once(shared_server, visit):
    link = operator_link(shared_server.running.services, shared_server.url)
    first, second = visit(shared_server), visit(shared_server)
    assert second.head(link).status_code == 200
    assert second.get(link[:-2]).status_code == 403
    assert first.get(link).url.path == "/"
    assert second.get(link).status_code == 410
    assert first.is_signed_in and not second.is_signed_in
    assert first.get(link).url.path == "/"


def test_a_link_expires(shared_server, visit, monkeypatch):
    monkeypatch.setattr(sign_in, "_SECONDS", -1)
    assert visit(shared_server).get(link_for(shared_server, shared_server.key)).status_code == 410


@pytest.mark.parametrize("headers", [{"sec-fetch-site": "cross-site"}, {"accept": "image/png,*/*"}])
def test_a_link_that_a_page_led_to_must_be_confirmed(shared_server, visit, headers):
    link, visitor = link_for(shared_server, shared_server.key), visit(shared_server)
    visitor.get(link, headers=headers)
    assert not visitor.is_signed_in
    visitor.post(link)
    assert visitor.is_signed_in


def test_a_link_and_its_session_are_no_stronger_than_their_key_and_end_with_it(shared_server, visit):
    key = make(shared_server, "/keys", scope="read")
    used, unused = (link_for(shared_server, key["api_key"]) for _ in range(2))
    visitor = visit(shared_server)
    visitor.get(used)
    assert visitor.is_signed_in and visitor.get("/keys").status_code == 403
    shared_server.api.delete(f"/keys/{key['id']}").raise_for_status()
    assert not visitor.is_signed_in
    assert visitor.get(unused).status_code == 401


def test_signing_out_ends_the_session_even_for_a_copied_cookie(shared_server, operator, visit):
    copy = visit(shared_server)
    copy.cookies.update(operator.cookies)
    assert copy.is_signed_in
    operator.post("/sign-out")
    assert not copy.is_signed_in and not operator.is_signed_in


def test_a_session_outlives_a_restart_but_not_the_operators_key(tmp_path, dns, visit):
    def is_signed_in_after_restart():
        with running(tmp_path / "data", dns) as server:
            visitor = visit(server)
            visitor.cookies.update(cookies)
            return visitor.is_signed_in

    with running(tmp_path / "data", dns) as server:
        cookies = visit(server, server.key).cookies
    assert is_signed_in_after_restart()
    (tmp_path / "data/admin.key").unlink()
    assert not is_signed_in_after_restart()


@pytest.mark.parametrize(
    "headers",
    [{"origin": "http://127.0.0.1:1"}, {"origin": "null"}, {"origin": ""}, {"sec-fetch-site": "same-site"}],
)
def test_a_form_from_another_site_changes_nothing(shared_server, operator, headers):
    email_id = shared_server.send(mail())
    form = {"action": "delete", "id": email_id, "key": shared_server.key}
    for path in f"/emails/{email_id}", "/sign-out", "/sign-in", "/workspace":
        assert operator.post(path, data=form, headers=headers).status_code == 403
    assert operator.is_signed_in and shared_server.get(f"/emails/{email_id}")


def test_a_read_key_is_offered_no_change_and_can_make_none(shared_server, visit):
    email_id = shared_server.send(mail())
    reader = visit(shared_server, make(shared_server, "/keys", scope="read")["api_key"])
    assert not reader.page(f"/emails/{email_id}").css("main button[name=action], textarea")
    refused = parsed(reader.act(f"/emails/{email_id}", "delete", id=email_id), 403)
    assert texts(refused, "[role=alert]") == ["This key lacks the permission emails.delete."]
    assert shared_server.get(f"/emails/{email_id}")


def test_a_confined_key_sees_only_its_inbox(shared_server, visit):
    inbox = make(shared_server, "/inboxes", with_key=True)
    other = shared_server.send(mail(html="<p>Private", files=[("a.txt", "text/plain", b"Private")]))
    shared_server.send(mail(subject="Its own"), to=inbox["address"])
    visitor = visit(shared_server, inbox["api_key"])
    assert texts(visitor.page("/"), ".subject") == texts(visitor.page("/emails"), ".subject") == ["Its own"]
    assert texts(visitor.page("/activity"), "#hourly .badge") == ["● 1 approved"]
    for part in "", "/html", "/eml", "/files/0", "?tab=raw":
        assert visitor.get(f"/emails/{other}{part}").status_code == 404


def test_only_the_operator_can_switch_workspace(server, visit):
    server.send(mail())
    other = make(server, "/workspaces", name="other")["id"]
    operator, admin = (
        visit(server, server.key),
        visit(server, make(server, "/keys", scope="admin")["api_key"]),
    )
    assert not parsed(operator.post("/workspace", data={"workspace": other})).css(".row")
    admin.post("/workspace", data={"workspace": other})
    assert admin.page("/").css(".row")


def test_postbay_open_prints_a_link_that_signs_in(shared_server, visit):
    result = CliRunner().invoke(
        open_inbox, ["--print", "--url", shared_server.url, "--key", shared_server.key]
    )
    visitor = visit(shared_server)
    visitor.get(result.output.strip())
    assert visitor.is_signed_in
