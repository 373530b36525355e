from pathlib import Path

import pytest

from postbay.config.settings import load_settings
from postbay.errors import StartupError

SHIPPED = (Path(__file__).parents[2] / "config.toml").read_text()


@pytest.fixture
def load(tmp_path):
    def load(content):
        file = tmp_path / "mes réglages" / "config.toml"
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_settings(file)

    return load


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", " \t\r\n", "\r"])
def test_a_byte_order_mark_and_line_ends_change_nothing(load, encoding, line_end):
    assert load(SHIPPED.replace("\n", line_end).encode(encoding)) == load(SHIPPED)


def test_paths_with_accents_and_spaces_are_relative_to_the_file(load, tmp_path):
    settings = load('data_dir = "boîte aux lettres"\n[tls]\ncert = "clé s/a.pem"\nkey = "/clé.pem"')
    folder = tmp_path / "mes réglages"
    assert settings.data_dir == folder / "boîte aux lettres"
    assert (settings.tls.cert, settings.tls.key) == (folder / "clé s/a.pem", Path("/clé.pem"))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (SHIPPED.encode("utf-16"), "Save it as UTF-8"),
        ('data_dir = "boîte"'.encode("cp1252"), "Save it as UTF-8"),
        ("\nhostname = “mx.example.com”", "line 2.*left double quotation mark"),
        ('hostname\u00a0= "mx.example.com"', "no-break space"),
        ('[smtp]\nmax_message_size = "big"', 'smtp.max_message_size: .*like "50MB"'),
        ('[smtp]\nlisen = ["127.0.0.1:25"]', "smtp.lisen: unknown setting; did you mean smtp.listen"),
        ('[http]\ndomains = ["example.com"]', "http.domains: unknown setting; did you mean domains"),
        ("[http]\nlisten = 8025", "http.listen: 8025 is not HOST:PORT; write it like"),
        ('[http]\npublic_url = "mail.example.com"', 'http.public_url: write it like "https://'),
        ('[log]\nformat = "xml"', "log.format: .*'text' or 'json'"),
        ('[smtp]\nmax_message_size = "2,5MB"', 'smtp.max_message_size: .*"2.5GB"'),
        ('[storage]\nmin_free_space = "25,000,000"', "storage.min_free_space: not a size"),
        ('[tls]\ncert = "a.pem"', "set both tls.cert and tls.key"),
    ],
)
def test_a_fault_names_its_place_and_its_fix(load, content, words):
    with pytest.raises(StartupError, match=words):
        load(content)


def test_a_faulty_secret_is_not_repeated(load):
    with pytest.raises(StartupError, match="metrics_key") as error:
        load('[http]\nmetrics_key = "hunter2"\n[outbound]\nrelay = "https://user:hunter2@example.com"')
    assert "hunter2" not in str(error.value)


def test_a_variable_overrides_its_own_setting_and_no_other(load, monkeypatch):
    monkeypatch.setenv("POSTBAY_SMTP__LISTEN", "0.0.0.0:25, [::]:25")
    monkeypatch.setenv("POSTBAY_DOMAINS", '["example.com"]')
    monkeypatch.setenv("POSTBAY_HTTP__TLS", "false")
    monkeypatch.setenv("POSTBAY_HTTP__METRICS_KEY", "1234567890123456")
    monkeypatch.setenv("POSTBAY_LOG__LEVEL", "WARNING")
    settings = load('[smtp]\nlisten = ["127.0.0.1:1"]\nmax_recipients = 7')
    assert settings.log.level == "warning"
    assert list(map(str, settings.smtp.listen)) == ["0.0.0.0:25", "[::]:25"]
    assert (settings.domains, settings.http.tls, settings.smtp.max_recipients) == (["example.com"], False, 7)
    assert settings.http.metrics_key.get_secret_value() == "1234567890123456"


@pytest.mark.parametrize(
    ("variable", "meant"),
    [("POSTBAY_DOMAIN", "POSTBAY_DOMAINS"), ("POSTBAY_SMTP_LISTEN", "POSTBAY_SMTP__LISTEN")],
)
def test_a_misspelled_variable_is_named_and_other_programs_variables_are_not(
    load, monkeypatch, variable, meant
):
    for other in "POSTBAY_URL", "POSTBAY_KEY", "POSTBAY_PORT", "POSTBAY_SERVICE_HOST":
        monkeypatch.setenv(other, "x")
    assert load("").domains == ["postbay.test"]
    monkeypatch.setenv(variable, "x")
    with pytest.raises(StartupError, match=f"did you mean {meant}"):
        load("")
