import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.agents.support import Setup, settled
from tests.support.server import DOMAIN, mail

EXAMPLES = Path(__file__).parents[2] / "examples"
QUESTION = {"from_": f"customer@{DOMAIN}", "subject": "Order 7"}


@contextmanager
def example(name, *arguments, **environment):
    command = [sys.executable, EXAMPLES / name, *arguments]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def assert_answered(server, email_id):
    assert len(settled(server, email_id)["replies"]) == 1
    messages = server.get(f"/conversations/{email_id}")["messages"]
    assert messages[1]["text"].strip() == "Thank you for writing about: Order 7"


def test_the_webhook_example_answers(quick, receiver):
    setup = Setup(quick, receiver)
    with example("webhook_agent.py", "0", WEBHOOK_SECRET=setup.agent["secret"]) as process:
        port = process.stdout.readline().split()[-1]
        quick.api.patch(setup.path, json={"url": f"http://127.0.0.1:{port}/"}).raise_for_status()
        assert_answered(quick, setup.send(**QUESTION))


def test_the_pull_example_answers(quick):
    setup = Setup(quick)
    with example("pull_agent.py", quick.url, setup.agent["id"], POSTBAY_KEY=quick.key):
        assert_answered(quick, setup.send(**QUESTION))


def test_the_function_example_answers(start_server):
    declared = {"name": "greeter", "kind": "function", "function": "function_agent:handle"}
    server = start_server(
        agents={"declared": [declared], "import_path": EXAMPLES},
        inboxes=[{"address": f"support@{DOMAIN}", "agent": "greeter"}],
    )
    assert_answered(server, server.send(mail(**QUESTION)))
