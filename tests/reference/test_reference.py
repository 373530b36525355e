import re

import pytest
from openapi_spec_validator import OpenAPIV31SpecValidator
from selectolax.lexbor import LexborHTMLParser

from postbay.api.table import OPERATIONS
from tools import generate


@pytest.fixture(scope="module")
def anyone(shared_server):
    with shared_server.client(None) as client:
        yield lambda path: client.get(shared_server.url + path).raise_for_status()


@pytest.fixture(scope="module")
def document(anyone):
    return anyone("/openapi.json").json()


@pytest.fixture(scope="module")
def described(document):
    return {one["operationId"]: one for methods in document["paths"].values() for one in methods.values()}


def test_the_document_is_valid_openapi_3_1_and_has_every_operation(document, described):
    OpenAPIV31SpecValidator(document).validate()
    assert described.keys() == {*OPERATIONS, "download", "healthz", "readyz", "metrics"}


def test_no_two_models_share_a_name(document):
    assert [name for name in document["components"]["schemas"] if "__" in name] == []


def test_headers_errors_streams_and_downloads_are_described(described):
    def headers(name):
        return [one["$ref"].rpartition("/")[2] for one in described[name]["parameters"] if "$ref" in one]

    assert headers("emails_get") == ["Postbay-Workspace"]
    assert headers("emails_delete") == ["Postbay-Workspace", "Idempotency-Key"]
    assert {"204", "401", "403", "404", "409", "422"} <= described["emails_delete"]["responses"].keys()
    assert "text/event-stream" in described["events_list"]["responses"]["200"]["content"]
    assert (described["download"]["security"], "410" in described["download"]["responses"]) == ([], True)


def test_the_page_has_every_operation_and_loads_nothing(anyone):
    response = anyone("/docs")
    page = LexborHTMLParser(response.text)
    anchors = [node.id for node in page.css("[id]")]
    assert len(anchors) == len(set(anchors))
    assert set(anchors) >= OPERATIONS.keys()
    targets = {node.attributes["href"] for node in page.css("[href]")}
    assert targets - {f"#{anchor}" for anchor in anchors} == {"openapi.json"}
    assert not page.css("[src], script, link")
    assert not re.search(r"url\(|@import", page.css_first("style").text())
    assert "default-src 'none'" in response.headers["content-security-policy"]


def test_generated_files_are_up_to_date():
    stale = [path.name for path, text in generate.files().items() if path.read_text(encoding="utf-8") != text]
    assert not stale, "Run `python -m tools.generate`."
