import random

from tests.support.server import DOMAIN, mail


def test_a_conversation_shows_only_what_is_left_after_each_deletion(shared_server):
    chance, left = random.Random(1), {}
    hidden = f"hidden@{DOMAIN}"  # in every envelope, but in the Cc of only the first and the last
    for number in range(25):
        author = f"writer{chance.randrange(8)}@sender.example"
        copied = hidden if number in (0, 24) else f"reader{chance.randrange(8)}@sender.example"
        raw = mail(from_=author, cc=copied, references="<thinned@sender.example>")
        left[shared_server.send(raw, to=hidden)] = {author, copied, f"support@{DOMAIN}"}
    first, *others = left
    path = f"/conversations/{shared_server.get(f'/emails/{first}')['thread_id']}"
    for email_id in [first, *chance.sample(others, len(others))]:
        found = shared_server.get(path)
        assert set(found["participants"]) == set().union(*left.values())
        assert (found["message_count"], found["truncated"]) == (len(left), False)
        assert [one["id"] for one in found["messages"]] == list(left)
        assert found["last_message_at"] == found["messages"][-1]["timestamp"]
        assert shared_server.api.delete(f"/emails/{email_id}").status_code == 204
        del left[email_id]
    assert shared_server.api.get(path).status_code == 404
