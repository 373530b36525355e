import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.server import eventually, mail
from tests.web.samples import hostile_pieces, newsletter, png, with_picture
from tests.web.visitor import make

pytestmark = pytest.mark.external

LOOPBACK_ONLY = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
PATIENCE_MS = 30_000


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium")
    assert program, "install chromium"
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=LOOPBACK_ONLY) as one,
    ):
        yield one


@pytest.fixture
def expect():
    from playwright.sync_api import expect

    expect.set_options(timeout=PATIENCE_MS)
    return expect


@pytest.fixture
def page(browser, server):
    with browser.new_context(base_url=server.url) as context:
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto("/")
        page.get_by_label("Key").fill(server.key)
        page.get_by_role("button", name="Sign in").click()
        page.get_by_text("No mail yet").wait_for()
        yield page
        assert not errors


@pytest.fixture
def other_site():
    """Notes each request's path and headers, and answers with `body`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            site.requests[self.path] = self.headers
            self.send_response(200)
            self.end_headers()
            self.wfile.write(site.body)

        def do_POST(self):
            self.do_GET()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as site:
        site.url, site.requests, site.body = f"http://127.0.0.1:{site.server_port}", {}, png(1, 1)
        threading.Thread(target=site.serve_forever, args=[0.05]).start()
        yield site
        site.shutdown()


def test_mail_arrives_and_is_searched_opened_and_answered_by_keyboard(page, server, expect):
    customer = make(server, "/inboxes")
    server.send(mail("Where is my parcel?", subject="Delivery", from_=customer["address"]))
    server.send(mail(subject="Invoice"))
    expect(page.locator(".subject")).to_have_text(["Invoice", "Delivery"])
    page.keyboard.type("/parcel\n")
    page.wait_for_url("**/?q=parcel*")
    expect(page.locator(".subject")).to_have_text(["Delivery"])
    page.keyboard.type("j\n")
    page.wait_for_url("**/emails/*")
    page.keyboard.type("rIt comes tomorrow.")
    page.keyboard.press("Control+Enter")
    page.wait_for_url("**/conversations/*")
    expect(page.locator(".outbound .text")).to_have_text("It comes tomorrow.")
    expect(page.get_by_label("Your reply")).to_be_empty()
    (delivered,) = eventually(lambda: server.get("/emails", inbox_id=customer["id"])["items"])
    assert delivered["snippet"].startswith("It comes tomorrow.")
    page.keyboard.press("u")
    expect(page.get_by_label("Search mail")).to_have_value("parcel")


def test_arriving_mail_disturbs_neither_a_draft_nor_an_unfolded_quote(page, server, expect):
    first = server.receive(mail())
    answering = {"in_reply_to": first["message_id"], "subject": "Re: A question"}
    server.send(
        mail("Well?\n\nOn Mon, 4 Jan 2027 at 10:00, <customer@sender.example> wrote:\n> Hello.", **answering)
    )
    page.goto(f"/conversations/{first['id']}")
    page.get_by_text("Quoted text").click()
    page.keyboard.type("rHalf a")
    server.send(mail("Are you there?", **answering))
    expect(page.get_by_text("Are you there?")).to_be_visible()
    page.keyboard.type(" thought")
    expect(page.locator(".folded .text")).to_be_visible()
    expect(page.get_by_label("Your reply")).to_have_value("Half a thought")
    page.reload()
    expect(page.get_by_label("Your reply")).to_have_value("Half a thought")


def test_more_tabs_than_a_browser_has_connections_all_stay_live(page, server, expect):
    tabs = [page, *(page.context.new_page() for _ in range(7))]
    for tab in tabs[1:]:
        tab.goto("/emails", timeout=20_000)  # a wait for changes holds its connection for longer
    for subject in "First", "After the waiting tab has closed":
        server.send(mail(subject=subject))
        for tab in tabs:
            expect(tab.locator(".subject").first).to_have_text(subject)
        tabs.pop().close(run_before_unload=True)


def test_failed_mail_is_reprocessed(page, server, expect):
    agent = make(server, "/agents", name="triage", kind="pull")["id"]
    server.send(mail(), to=make(server, "/inboxes", agent_id=agent)["address"])

    def work(outcome):
        make(server, f"/jobs/{make(server, f'/agents/{agent}/claim')['job']['id']}/finish", outcome=outcome)

    work("failed")
    page.get_by_role("link", name="Failed 1", exact=True).click()
    page.get_by_text("A question").click()
    page.get_by_role("link", name="Details").click()
    page.get_by_role("button", name="Reprocess").click()
    expect(page.locator(".timeline")).to_contain_text("Queued again")
    work("processed")
    expect(page.locator(".timeline li").last).to_contain_text("Processed")


def test_hostile_mail_runs_nothing_and_fetches_nothing_until_asked(page, server, other_site, expect):
    email_id = server.send(mail(html="".join(hostile_pieces(other_site.url))))
    page.goto(f"/emails/{email_id}/html")
    page.goto(f"/emails/{email_id}")
    frame = page.frame_locator("iframe")
    frame.locator("#script-link").click()
    with page.context.expect_page() as opened:
        frame.locator("#link").click()
    opened.value.wait_for_load_state()
    assert opened.value.evaluate("opener") is None
    assert set(other_site.requests) - {"/favicon.ico"} == {"/clicked"}

    page.get_by_role("link", name="Load images").click()
    page.wait_for_url("**images=remote")
    eventually(lambda: "/pixel" in other_site.requests)
    assert not other_site.requests.keys() & {
        "/ran",
        "/script",
        "/sheet",
        "/import",
        "/font",
        "/frame",
        "/refresh",
    }
    assert not any("Referer" in other_site.requests[path] for path in ("/clicked", "/pixel"))
    expect(page).to_have_title("A question · Postbay")


@pytest.mark.parametrize("width", [1280, 375])
def test_a_newsletter_shows_whole_without_a_scroll_bar_of_its_own(page, server, expect, width):
    page.set_viewport_size({"width": width, "height": 700})
    page.goto(f"/emails/{server.send(with_picture(newsletter('https://a.example', 12), png(600, 160)))}")
    frame = page.frame_locator("iframe")
    expect(frame.locator("#banner")).to_have_js_property("naturalWidth", 600)
    expect(frame.locator("h2").first).to_have_css("color", "rgb(91, 58, 30)")
    fits = """() => {
        const frame = document.querySelector("iframe"), root = frame.contentDocument.documentElement;
        const end = root.querySelector(".footer").getBoundingClientRect();
        return Math.abs(end.bottom - frame.clientHeight) < 4 && end.right <= frame.clientWidth + 1
            && root.style.overflow === "hidden" && document.documentElement.scrollWidth <= innerWidth;
    }"""
    eventually(lambda: page.evaluate(fits))


def test_a_page_on_another_port_cannot_delete_mail(page, server, other_site, expect):
    email_id = server.send(mail())
    other_site.body = f"""<html><form method="post" action="{server.url}/emails/{email_id}">
        <input name="id" value="{email_id}">
        <button name="action" value="delete">Go</button></form>""".encode()
    page.goto(other_site.url)
    page.get_by_role("button").click()
    expect(page.get_by_role("alert")).to_contain_text("Nothing was changed")
    assert server.get(f"/emails/{email_id}")
