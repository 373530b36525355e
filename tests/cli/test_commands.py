import json
import shlex
import subprocess
import sys
from itertools import takewhile

import click
import pytest
from click.testing import CliRunner

from postbay.api.table import OPERATIONS
from postbay.cli import postbay
from postbay.cli.nouns import command_named, words_of
from postbay.cli.parameters import arguments_from
from postbay.client.table import operations
from tools import cli_table

SLOW = {"pydantic", "httpx", "starlette", "cryptography", "asyncio", "rich.console", "postbay.api"}


def test_the_shipped_description_is_that_of_the_table():
    for file, content in cli_table.files().items():
        assert file.read_text() == content, "Run `python -m tools.generate`."


def test_every_operation_is_a_command_with_help_and_examples():
    for name in OPERATIONS:
        result = CliRunner().invoke(postbay, [*words_of(name), "--help"])
        assert result.exit_code == 0, result.output
        assert f"Examples:\n  postbay {' '.join(words_of(name))}" in result.output
        flags = [flag for one in command_named(name).params for flag in one.opts + one.secondary_opts]
        assert len(flags) == len(set(flags)), name


def test_every_example_gives_arguments_that_its_operation_takes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for file in "invoice.pdf", "answer.txt":
        (tmp_path / file).write_text("Text.")
    stand_ins = dict.fromkeys(["ID", "AGENT_ID"], "00000000-0000-4000-8000-000000000000") | {
        "PART_INDEX": "0"
    }
    for name, operation in OPERATIONS.items():
        command = command_named(name)
        for example in command.examples:
            words = takewhile(lambda word: word not in "|<", shlex.split(example)[2:])
            with (
                CliRunner().isolation("Text."),
                command.make_context(name, [stand_ins.get(one, one) for one in words]) as context,
            ):
                operation.arguments.model_validate(arguments_from(operations()[name], context.params))


@pytest.mark.parametrize(("words", "slow"), [(["--help"], SLOW | {"ssl"}), (["emails", "list"], SLOW)])
def test_help_and_lists_import_nothing_slow(cli, words, slow):
    status, _, imports = cli.run(*words, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert (status, "click" in imported, imported & slow) == (0, True, set())


def test_bash_completes_verbs_and_choices(cli):
    script = f"""{cli("completion", "bash")}
        try() {{ COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); COMPREPLY=()
            _postbay_completion postbay; echo "${{COMPREPLY[@]}}"; }}
        try postbay emails dow
        try postbay emails list --status proc
    """
    path = f"{sys.prefix}/bin:{cli.environment['PATH']}"
    shown = subprocess.check_output(["bash", "-c", script], env=cli.environment | {"PATH": path}, text=True)
    assert shown == "download-eml\nprocessing processed\n"


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("emails get 00000000-0000-4000-8000-000000000000", 3, "No such email"),
        ("emails get ../keys", 3, "nothing at this path"),
        ("emails list --limit 500", 2, "limit"),
        ("emails list --key wrong", 4, "unknown"),
        ("emails list --url 127.0.0.1:8025", 1, "must look like http://"),
        ("emails wait --to nobody@app.example --timeout 0", 6, ""),
    ],
)
def test_each_kind_of_failure_has_its_exit_code(cli, words, status, cause):
    ended, _, errors = cli.run(*words.split())
    assert (ended, cause in errors, "Traceback" in errors) == (status, True, False), errors


def test_a_script_gets_the_error_as_json(cli):
    assert json.loads(cli.run("emails", "get", "x", "--json")[1])["error"]["code"] == "invalid_argument"


def test_a_file_and_a_piped_body_are_sent(cli, captured):
    (cli.folder / "bericht ü.pdf").write_bytes(content := bytes(range(256)))
    words = "emails send --from billing@postbay.test --to sent@postbay.test --subject Report --tags run=7"
    sent = cli(*words.split(), "--body-text-file", "-", "--attach", "bericht ü.pdf", input="Grüße".encode())
    email = captured.wait_for("sent@postbay.test")
    assert (email.body_text.strip(), email.attachments[0].filename) == ("Grüße", "bericht ü.pdf")
    assert email.attachments[0].content_type == "application/pdf"
    assert captured.client.attachment(email.id, 0) == content
    assert "Grüße" in sent


def test_an_agent_is_made_given_to_an_inbox_and_taken_away(cli, captured):
    agent = json.loads(cli("agents", "create", "worker", "--kind", "pull", "--json"))
    inbox = captured.new_inbox(agent_id=agent["id"])
    assert json.loads(cli("inboxes", "update", inbox.id, "--clear", "agent_id", "--json"))["agent_id"] is None


def test_making_an_inbox_again_says_that_nothing_changed(cli):
    words = ["inboxes", "create", "--address", "twice@postbay.test"]
    assert "left as it is" not in cli.run(*words)[2]
    assert "left as it is" in cli.run(*words, "--retention-days", "3")[2]


def test_a_webhook_address_is_not_taken_for_the_server(captured):
    words = ["create", "hook", "--kind", "webhook", "--url", f"{captured.url}/hook"]
    with pytest.raises(click.UsageError, match="--webhook-url"):
        postbay.main(["agents", *words], standalone_mode=False)
