import json
import random
import re
import signal
import unicodedata
from base64 import b64encode
from contextlib import ExitStack

import pytest
from rich.cells import cell_len

from postbay.cli import text
from postbay.cli.saving import safe_name
from postbay.testing import start
from tests.support.server import mail

HOSTILE = "\x1b]0;title\x07\x1b[2J\x9b31m\u202egnp.exe\u2066\rover\x08"
OUR_STYLES = re.compile(r"\x1b\[[012]m")


def encoded(words):
    return f"=?utf-8?b?{b64encode(words.encode()).decode()}?="


def is_inert(shown):
    return not any(unicodedata.category(char) in ("Cc", "Cf", "Zl", "Zp") for char in shown.replace("\n", ""))


def test_a_piped_list_has_one_whole_line_for_each_email(cli, captured):
    subject = "A long subject " + "that goes on " * 10 + "to its end"
    id = captured.send(mail(subject=subject), to="piped@app.example")
    heading, row = cli("emails", "list", "--to", "piped@app.example").splitlines()
    assert heading.split() == ["ID", "RECEIVED", "STATUS", "FROM", "VERIFIED", "SUBJECT"]
    assert re.fullmatch(rf"{id}  [\d-]+ [\d:]+  approved  customer@sender.example  no +{subject}", row)


@pytest.mark.parametrize("columns", [80, 140])
def test_a_table_fits_the_terminal_and_keeps_ids_whole(cli, captured, columns):
    id = captured.send(mail(subject="請求書の送付について" * 12), to=f"wide{columns}@app.example")
    shown = cli.on_terminal("emails", "list", "--to", f"wide{columns}@app.example", columns=columns)
    assert columns - 3 < max(map(cell_len, OUR_STYLES.sub("", shown).splitlines())) <= columns
    assert id in shown
    assert "請求書" in shown


def test_all_follows_the_cursor_and_a_single_page_says_that_there_is_more(cli, captured):
    ids = [captured.send(mail(subject="Pelican"), to="pages@app.example") for _ in range(5)]
    whole = json.loads(cli("emails", "search", "pelican", "--limit", 2, "--all", "--json"))
    assert ([item["id"] for item in whole["items"]], whole["cursor"]) == (ids[::-1], None)
    assert "--all" in cli.run("emails_search", "--q", "pelican", "--limit", 2)[2]


def test_one_email_shows_its_verdicts_files_and_text(cli, captured):
    raw = mail("Status: forged\nYour code is 493021.", files=[("a.pdf", "application/pdf", b"%PDF")])
    shown = cli("emails", "get", captured.send(raw, to="one@app.example"))
    for expected in r"^Sender verified: +no$", r"^Codes: +493021$", r"a\.pdf +application/pdf", "DMARC":
        assert re.search(expected, shown, re.MULTILINE), shown
    assert "\n    Status: forged\n" in shown


def test_mail_cannot_control_the_terminal(cli, captured):
    raw = mail(HOSTILE, subject="SUBJECT", from_="NAME <a@sender.example>", files=[("FILE", "a/b", b"x")])
    for place in b"SUBJECT", b"NAME", b"FILE":
        raw = raw.replace(place, encoded(HOSTILE).encode())
    id = captured.send(raw, to="hostile@app.example")
    for words in [
        ("emails", "list", "--to", "hostile@app.example"),
        ("emails", "get", id),
        ("emails", "get", id, "--json"),
        ("emails", "source", id),
        ("conversations", "get", id),
    ]:
        shown = OUR_STYLES.sub("", cli.on_terminal(*words, columns=300))
        assert "gnp.exe" in shown
        assert is_inert(shown), shown
    assert "Pipe it" in cli.on_terminal("emails", "download-eml", id, "-o", "-")


def test_any_text_is_inert_and_any_name_is_a_plain_file():
    generator = random.Random(1)
    alphabet = HOSTILE + "ab@ ./\\-~\n\t\0\x85\u2028\u200d\u200f\xa0\ud800é\u061c"
    for _ in range(2000):
        sample = "".join(generator.choices(alphabet, k=generator.choice([2, 12, 400])))
        assert is_inert(text.paragraphs(sample).replace("\u200d", ""))
        assert "\n" not in text.line(sample)
        name = safe_name(sample)
        assert name.isprintable()
        assert re.fullmatch(r"[^./\\-][^/\\]*", name)
        assert len(name.encode()) < 255


def test_ordinary_writing_is_left_readable_but_an_address_hides_nothing():
    assert text.line("10\xa0€ می\u200cخواهم 👩\u200d💻 \u200fשלום") == "10 € می\u200cخواهم 👩\u200d💻 שלום"
    assert text.line("a@exam\u200bple.com") == r"a@exam\u200bple.com"


def test_an_eml_is_saved_exactly_and_never_over_another_file(cli, captured):
    raw = mail("Exact.")
    id = captured.send(raw, to="eml@app.example")
    assert cli("emails", "download-eml", id) == f"{id}.eml\n"
    assert (cli.folder / f"{id}.eml").read_bytes() == raw
    (mine := cli.folder / "mine").write_text("mine")
    status, _, errors = cli.run("emails", "download-eml", id, "-o", "mine")
    assert (status, "--force" in errors, mine.read_text()) == (1, True, "mine")
    cli("emails", "download-eml", id, "-o", "mine", "--force")
    assert mine.read_bytes() == raw


def test_attachments_stay_in_their_folder_and_replace_nothing(cli, captured):
    names = ["../../up.txt", "/etc/root.txt", ".bashrc", "twin.txt", "twin.txt", "link.txt"]
    id = captured.send(
        mail(files=[(name, "a/b", bytes([place])) for place, name in enumerate(names)]),
        to="files@app.example",
    )
    (folder := cli.folder / "files").mkdir()
    (folder / "link.txt").symlink_to(cli.folder / "outside")
    saved = [cli.folder / path for path in cli("attachments", "save", id, "-o", "files").splitlines()]
    assert [path.read_bytes() for path in saved] == [bytes([place]) for place in range(len(names))]
    assert {path.parent for path in saved} == {folder}
    assert not any(path.name.startswith(".") for path in saved)
    assert list(cli.folder.iterdir()) == [folder]
    assert cli.run("attachments", "get", id, 4, "-o", "-")[1] == b"\4"


def test_tail_shows_earlier_and_new_mail_until_it_is_interrupted(cli, captured):
    captured.send(mail(subject="Before"), to="tail@app.example")
    with cli.start("tail", "--to", "tail@app.example", "-n", 1) as tail:
        try:
            assert tail.stdout.readline().endswith(b"(unverified) -> tail@app.example  Before\n")
            captured.send(mail(subject="Other"), to="other@app.example")
            captured.send(mail(subject="After"), to="tail@app.example")
            assert tail.stdout.readline().endswith(b"After\n")
        finally:
            tail.send_signal(signal.SIGINT)
        tail.communicate()  # writing to a closed pipe would change its exit code
    assert tail.returncode == 130


def test_tail_shows_rejected_mail_and_outlasts_a_restart(cli, dns, tmp_path, reserved_port):
    settings = {"data_dir": tmp_path / "data", "http": {"listen": f"127.0.0.1:{reserved_port}"}}
    dns.add("_dmarc.sender.example", "TXT", "v=DMARC1; p=reject")
    with ExitStack() as stack:
        with start(dns, **settings) as first:
            tail = stack.enter_context(cli.start("tail", "--json", "--url", first.url, "--key", first.key))
            stack.callback(tail.terminate)
            assert b"Waiting for mail" in tail.stderr.readline()
        assert b"Trying again" in tail.stderr.readline()
        with start(dns, **settings) as second:
            id = second.send(mail(), to="support@postbay.test")
            shown = json.loads(tail.stdout.readline())
    assert (shown["id"], shown["status"]) == (id, "rejected")


def test_a_closed_pipe_ends_the_command_quietly(cli, captured):
    id = captured.send(mail("line\n" * 50_000), to="long@app.example")
    with cli.start("emails", "get", id) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)
