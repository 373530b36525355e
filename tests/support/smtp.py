"""A blocking SMTP client on a bare socket, which sends exactly what it is told to."""

import re
import socket
import ssl

PATIENCE_SECONDS = 30
MESSAGE = b"From: customer@example.org\r\nSubject: Hello\r\n\r\nHello.\r\n"


def stuffed(message):
    """A message, which ends in CRLF, as it travels after DATA: dot-stuffed, with the final dot."""
    return re.sub(rb"(\A|\r\n)\.", rb"\1..", message) + b".\r\n"


class RawSmtp:
    """Replies are text without the last line end; the lines of a long one are joined by newlines."""

    def __init__(self, address, *, source=None):
        self.socket = socket.create_connection(tuple(address), PATIENCE_SECONDS, source and (source, 0))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._input = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.socket.close()

    def write(self, data):
        self.socket.sendall(data)

    def reply(self):
        """The next reply, or "" once the server has closed the connection."""
        while not (last_line := re.search(rb"^\d{3} .*\r\n", self._input, re.MULTILINE)):
            try:
                data = self.socket.recv(65536)
            except ConnectionResetError:
                data = b""
            if not data:
                assert not self._input, f"unfinished reply: {self._input!r}"
                return ""
            self._input += data
        text, self._input = self._input[: last_line.end() - 2], self._input[last_line.end() :]
        return text.decode().replace("\r\n", "\n")

    def expect(self, *starts):
        """Read one reply for each of `starts`, which it must begin with. Returns the last."""
        for start in starts:
            reply = self.reply()
            assert reply.startswith(start), f"expected {start!r}, got {reply!r}"
        return reply

    def expect_hang_up(self, *starts):
        for start in starts:
            self.expect(start)
        reply = self.reply()
        assert reply == "", f"expected the connection to close, got {reply!r}"

    def say(self, command, expect=""):
        self.write((command if isinstance(command, bytes) else command.encode()) + b"\r\n")
        return self.expect(expect)

    def hello(self, name="client.example.org"):
        """Read the greeting and send EHLO."""
        self.expect("220 ")
        self.say(f"EHLO {name}", "250")
        return self

    def start_tls(self):
        """STARTTLS, trusting any certificate as mail servers do. Returns it, in DER."""
        self.say("STARTTLS", "220 ")
        return self.handshake()

    def handshake(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        self.socket = context.wrap_socket(self.socket)
        return self.socket.getpeercert(binary_form=True)

    def begin(self, *recipients, sender="customer@example.org"):
        """MAIL, RCPT and DATA."""
        self.say(f"MAIL FROM:<{sender}>", "250 ")
        for recipient in recipients:
            self.say(f"RCPT TO:<{recipient}>", "250 ")
        self.say("DATA", "354 ")

    def stored_id(self):
        return self.expect("250 2.0.0 Ok: stored as ").split()[-1]

    def send(self, *recipients, message=MESSAGE, sender="customer@example.org"):
        """One whole transaction. Returns the id in the 250."""
        self.begin(*recipients, sender=sender)
        self.write(stuffed(message))
        return self.stored_id()
