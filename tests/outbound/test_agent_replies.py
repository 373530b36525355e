import pytest

from tests.outbound.support import new_inbox, post, settled, unique
from tests.support.server import mail


class Desk:
    """An inbox whose pull agent answers whatever it is handed."""

    def __init__(self, server):
        self.server = server
        self.agent = post(server.api, "/agents", 201, name=unique("agent").partition("@")[0], kind="pull")
        self.address = new_inbox(server, agent_id=self.agent["id"])["address"]

    def claim(self):
        return post(self.server.api, f"/agents/{self.agent['id']}/claim", 200)["job"]

    def answer(self, job):
        """The sent email, if there is one."""
        post(
            self.server.api,
            f"/jobs/{job['id']}/finish",
            200,
            outcome="processed",
            reply={"body_text": "Noted."},
        )
        replies = self.server.get(f"/emails/{job['data']['email']['id']}")["replies"]
        return self.server.get(f"/sent-emails/{replies[-1]['id']}") if replies else None

    def ask(self, raw, **envelope):
        self.server.send(raw, **{"to": self.address} | envelope)
        return self.answer(self.claim())


@pytest.fixture
def desk(sender):
    return Desk(sender)


def refusing(sent):
    return [gate["name"] for gate in sent["gates"]]


def test_an_agents_answer_is_marked_and_completes_the_conversation(desk, sender, relay):
    author = unique("a")
    sent = settled(sender, desk.ask(mail(from_=author)), "delivered")
    message = relay.first_for(author).message
    assert message["auto-submitted"] == "auto-replied" and message["x-postbay-agent"]
    conversation = sender.get(f"/conversations/{sent['id']}")
    assert (conversation["status"], conversation["agent_id"]) == ("completed", desk.agent["id"])


def test_an_agent_passes_the_same_gates(desk, sender):
    sent = desk.ask(mail(from_=unique("a")))
    post(sender.api, f"/emails/{sent['in_reply_to']}/reprocess")
    assert refusing(desk.answer(desk.claim())) == ["reply_once"]


def test_a_run_that_is_repeated_after_a_crash_does_not_answer_again(desk, sender, relay, monkeypatch):
    author, outbox = unique("a", "known.example"), sender.running.services.outbox
    asked = sender.send(mail(from_=author), to=desk.address, mail_from=author)
    job, reply_as_agent = desk.claim(), outbox.reply_as_agent

    async def then_crash(*arguments, **named):
        await reply_as_agent(*arguments, **named)
        raise OSError("the answer is stored, and the job is not finished")

    with monkeypatch.context() as patched:
        patched.setattr(outbox, "reply_as_agent", then_crash)
        post(sender.api, f"/jobs/{job['id']}/finish", 500, outcome="processed", reply={"body_text": "First."})
    post(sender.api, f"/jobs/{job['id']}/finish", 200, outcome="retry", retry_after=0)
    settled(sender, desk.answer(desk.claim()), "delivered")
    assert len(sender.get(f"/emails/{asked}")["replies"]) == 1
    assert [one.message.get_content().strip() for one in relay.mail_for(author)] == ["First."]


@pytest.mark.parametrize(
    ("headers", "mail_from"),
    [
        ({"auto_submitted": "auto-replied"}, "a@far.example"),
        ({}, ""),
        ({"list_id": "<a.b>"}, "a@far.example"),
    ],
)
def test_an_agent_never_answers_automated_mail(desk, headers, mail_from):
    sent = desk.ask(mail(from_="a@partner.example", **headers), mail_from=mail_from)
    assert (sent["status"], refusing(sent)) == ("gate_denied", ["automated_mail"])


def test_mail_with_nobody_to_answer_is_processed_and_the_events_say_why(desk, sender):
    asked = sender.send(mail(from_=None), to=desk.address)
    assert desk.answer(desk.claim()) is None
    assert "reply.refused" in [event["type"] for event in sender.get("/events", email_id=asked)["items"]]


def test_two_agents_stop_by_themselves(desk, sender):
    other = Desk(sender)
    assert not refusing(desk.ask(mail(from_=other.address)))
    job = other.claim()
    assert job["data"]["email"]["automated"] == "own" and refusing(other.answer(job)) == ["automated_mail"]


def test_a_responder_that_marks_nothing_is_stopped_in_its_conversation_and_then_in_all(desk):
    author, to, refusals = unique("robot", "known.example"), desk.address, []
    for starts_afresh in False, False, False, False, True, True:
        sent = desk.ask(mail(from_=author), to=desk.address if starts_afresh else to, mail_from=author)
        to = sent["reply_to"][0]["address"]
        refusals.append(refusing(sent))
    assert refusals == [[], [], [], ["conversation_cap"], [], ["recipient_cap"]]


def test_a_responder_with_a_new_tag_for_each_ticket_is_stopped_too(desk):
    author = unique("robot", "known.example")
    tickets = [mail(from_=author, reply_to=author.replace("@", f"+{number}@")) for number in range(5)]
    assert [refusing(desk.ask(raw, mail_from=author)) for raw in tickets] == [[]] * 4 + [["recipient_cap"]]
