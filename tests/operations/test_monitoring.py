import json
import logging
import smtplib
import sqlite3
from contextlib import closing

import pytest
from prometheus_client.parser import text_string_to_metric_families

from postbay.api import health
from postbay.logs import JsonFormatter
from tests.support.server import eventually, mail, running, running_process

SCRAPER = "a-key-for-prometheus-alone"


def scrape(server):
    text = server.api.get(f"{server.url}/metrics").raise_for_status().text
    return {
        (sample.name.removeprefix("postbay_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def readiness(server):
    with server.client(None) as anyone:
        answer = anyone.get(f"{server.url}/readyz")
    return answer.json()["status"] if answer.status_code == 200 else answer.json()["error"]["code"]


def test_metrics_count_what_happened_on_this_server_alone(server, shared_server, dns):
    dns.add("sender.example", "TXT", "v=spf1 ip4:127.0.0.1 -all")
    shared_server.send(mail())
    raw = mail()
    server.send(raw), server.send(raw), server.ids()
    with pytest.raises(smtplib.SMTPResponseException):
        server.send(raw, to="someone@elsewhere.example")
    expected = {
        ("messages_total",): 2,
        ("messages_repeated_total",): 1,
        ("messages_verified_total",): 2,
        ("message_bytes_total",): 2 * len(raw),
        ("emails_total", "approved"): 1,
        ("verdicts_total", "spf", "pass"): 2,
        ("smtp_refusals_total", "unknown_domain"): 1,
        ("operations_total", "emails_list", "200"): 1,
        ("intake_duration_seconds_count",): 2,
        ("operation_duration_seconds_count", "emails_list"): 1,
        ("connections", "http"): 1,
        ("disk_low",): 0,
    }
    figures = scrape(server)
    assert {name: figures.get(name) for name in expected} == expected
    eventually(lambda: scrape(server)["index_backlog_messages",] == 0)


def test_a_queue_shows_its_depth_and_age(server, dns):
    dns.fail("sender.example")
    server.send(mail())
    figures = scrape(server)
    assert figures["queue_jobs", "dns"] == 1
    assert 0 < figures["queue_oldest_age_seconds", "dns"] < 300


def test_metrics_are_closed_to_a_workspaces_keys_and_the_scrapers_key_opens_nothing_else(start_server):
    server = start_server(http={"metrics_key": SCRAPER})
    admin = server.api.post("/keys", json={"name": "all", "scope": "admin"}).json()["api_key"]
    for key, path, status in [
        (None, "/metrics", 401),
        ("wrong", "/metrics", 401),
        (admin, "/metrics", 403),
        (SCRAPER, "/metrics", 200),
        (SCRAPER, "/api/v1/emails", 401),
    ]:
        with server.client(key) as client:
            assert client.get(server.url + path).status_code == status


def test_readiness_follows_whether_files_can_be_written(server, monkeypatch):
    monkeypatch.setattr(health, "_TRIAL_LASTS_SECONDS", 0)
    assert readiness(server) == "ready"
    away = (server.data_dir / "spool").rename(server.data_dir / "away")
    assert readiness(server) == "writes_failing"
    away.rename(server.data_dir / "spool")
    assert readiness(server) == "ready"


@pytest.mark.sqlite_only
def test_a_database_that_can_be_read_but_not_written_is_not_ready(server, monkeypatch):
    monkeypatch.setattr(health, "_TRIAL_TIMEOUT_SECONDS", 0.1)
    with closing(sqlite3.connect(server.data_dir / "postbay.db", timeout=30)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert (readiness(server), server.ids()) == ("writes_failing", [])
    eventually(lambda: readiness(server) == "ready")


def test_below_the_floor_smtp_answers_452_while_reading_and_deleting_work(tmp_path, dns):
    with running(tmp_path / "data", dns) as server:
        kept = server.send(mail())
    with running(tmp_path / "data", dns, storage={"min_free_space": "1000PB"}) as server:
        with pytest.raises(smtplib.SMTPResponseException) as refusal:
            server.send(mail())
        assert refusal.value.smtp_code == 452
        assert (readiness(server), scrape(server)["disk_low",]) == ("disk_full", 1)
        assert server.get(f"/emails/{kept}")["subject"] == "A question"
        assert server.api.delete(f"/emails/{kept}").status_code == 204
        assert server.ids() == []


def test_a_stopping_server_is_not_ready_but_finishes_its_mail_and_logs_it_as_json(tmp_path, dns):
    with running_process(tmp_path / "data", dns, log={"format": "json"}) as server:
        with closing(smtplib.SMTP(*server.smtp_address, local_hostname="client.example")) as smtp:
            smtp.ehlo(), smtp.mail("you@localhost"), smtp.rcpt("support@postbay.test"), smtp.docmd("DATA")
            assert (readiness(server), scrape(server)["connections", "smtp"]) == ("ready", 1)
            server.process.terminate()
            eventually(lambda: readiness(server) == "shutting_down")
            smtp.send((raw := mail()) + b".\r\n")
            assert smtp.getreply()[0] == 250
        assert server.process.wait() == 0
    lines = [json.loads(line) for line in server.log.read_text().splitlines()]
    (stored,) = [line for line in lines if line["message"].startswith("stored")]
    facts = {"from": "<you@localhost>", "client": "127.0.0.1", "size": len(raw), "level": "info"}
    assert stored.items() >= facts.items()
    assert server.key not in server.log.read_text() + server.banner


def test_a_senders_text_adds_no_field_and_no_line_to_a_json_log():
    forged = 'x> spf=pass level="error"\n\x1b[2J\udc80'
    record = logging.makeLogRecord({"msg": "100%% %s from=<%s> spf=%s", "args": ("stored", forged, "fail")})
    line = JsonFormatter().format(record)
    assert line.isprintable()
    assert json.loads(line).items() >= {"from": f"<{forged}>", "spf": "fail"}.items()
