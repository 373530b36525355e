import asyncio
import subprocess
import sys

import pytest

from postbay.mail.reading.documents import DocumentReader, Unreadable, attachment_kind
from tests.support.pdfs import make_pdf


@pytest.mark.parametrize(
    ("content_type", "filename", "kind"),
    [
        ("application/pdf", None, "pdf"),
        ("application/octet-stream", "Invoice.PDF", "pdf"),
        ("application/octet-stream", "mail.eml", "message"),
        ("application/octet-stream", "photo.jpg", "image"),
        ("application/octet-stream", "pdf", "binary"),
        ("application/vnd.ms-excel", "export.csv", "text"),
        ("application/ld+json", None, "text"),
        ("message/delivery-status", None, "text"),
        ("text/html", "page.txt", "html"),
        ("image/svg+xml", "logo.svg", "text"),
        ("application/zip", "files.zip", "binary"),
    ],
)
def test_the_kind_comes_from_the_type_or_else_the_name(content_type, filename, kind):
    assert attachment_kind(content_type, filename) == kind


@pytest.mark.parametrize(
    ("data", "kind", "charset", "text"),
    [
        (b"caf\xe9\r\nau lait", "text", "iso-8859-1", "café\nau lait"),
        ("a;é\r\n".encode("utf-16"), "text", None, "a;é\n"),
        ('<meta charset="koi8-r"><p>Привет<p hidden>x'.encode("koi8-r"), "html", None, "Привет"),
        (
            b"From: Sales <sales@example.com>\r\nSubject: Offer\r\nContent-Type: text/html\r\n\r\n<p>Hello",
            "message",
            None,
            "From: Sales <sales@example.com>\nSubject: Offer\n\nHello",
        ),
    ],
)
async def test_documents_read_as_text(data, kind, charset, text):
    assert await DocumentReader().text(data, kind, charset) == text


@pytest.mark.parametrize("password", [None, ""], ids=["plain", "restricted only"])
async def test_a_pdf_reads_page_by_page(password):
    assert await DocumentReader().text(make_pdf("One", "Two", password=password), "pdf", None) == "One\n\nTwo"


@pytest.mark.parametrize(
    ("data", "limits", "reason"),
    [
        (make_pdf("One", password="secret"), {}, "encrypted"),
        (b"%PDF-1.7 and no more", {}, "damaged"),
        (make_pdf(""), {}, "scan"),
        (make_pdf("Too long"), {"pdf_chars": 5}, "more than 5 characters"),
        (make_pdf("x", repeat=500_000), {"pdf_seconds": 0.2}, "more than 0.2 seconds"),
        (make_pdf("x", repeat=500_000), {"pdf_memory_bytes": 70 << 20}, "memory"),
    ],
    ids=["encrypted", "damaged", "scanned", "output", "time", "memory"],
)
async def test_an_unreadable_pdf_says_why(data, limits, reason):
    with pytest.raises(Unreadable, match=reason):
        await DocumentReader(**limits).text(data, "pdf", None)


async def test_readers_wait_their_turn_and_a_cancelled_one_ends_its_child(monkeypatch):
    children = asyncio.Queue()
    start = asyncio.create_subprocess_exec

    async def recording(*arguments, **options):
        children.put_nowait(child := await start(*arguments, **options))
        return child

    monkeypatch.setattr(asyncio, "create_subprocess_exec", recording)
    reader = DocumentReader(max_children=1)
    slow = asyncio.create_task(reader.text(make_pdf("x", repeat=500_000), "pdf", None))
    waiting = asyncio.create_task(reader.text(make_pdf("Next"), "pdf", None))
    child = await children.get()
    await asyncio.sleep(0.05)
    assert children.empty()
    slow.cancel()
    with pytest.raises(asyncio.CancelledError):
        await slow
    assert child.returncode < 0
    assert await waiting == "Next"


def test_the_server_does_not_import_the_pdf_library():
    check = "import sys, postbay.mail.reading.documents; sys.exit('pypdf' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
