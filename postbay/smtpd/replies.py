"""Everything the server says (RFC 5321 §4.2, with the enhanced codes of RFC 3463).

A failure of ours is always 4xx, so that the sender tries again. No reply repeats the client's text.
"""

from enum import StrEnum, unique


@unique
class Reply(StrEnum):
    """A refusal's name, in lower case, is its reason in the log and the events feed."""

    READY_FOR_TLS = "220 2.0.0 Ready to start TLS"
    BYE = "221 2.0.0 Bye"
    HELP = "214 2.0.0 Commands: EHLO HELO STARTTLS MAIL RCPT DATA RSET NOOP VRFY HELP QUIT"
    AUTHENTICATED = "235 2.7.0 Authentication successful"
    OK = "250 2.0.0 Ok"
    SENDER_OK = "250 2.1.0 Ok"
    RECIPIENT_OK = "250 2.1.5 Ok"
    STORED = "250 2.0.0 Ok: stored as {id}"
    NOT_VERIFIED = "252 2.0.0 Send a message to find out"
    ASK_CREDENTIALS = "334 "
    ASK_USERNAME = "334 VXNlcm5hbWU6"
    ASK_PASSWORD = "334 UGFzc3dvcmQ6"
    SEND_MESSAGE = "354 End the message with <CR><LF>.<CR><LF>"

    # The connection is closed after these.
    SHUTTING_DOWN = "421 4.3.2 Shutting down, try again later"
    TOO_MANY_CONNECTIONS = "421 4.3.2 Too many connections, try again later"
    TOO_MANY_FROM_ADDRESS = "421 4.7.0 Too many connections from your address, try again later"
    TOO_MANY_ERRORS = "421 4.7.0 Too many errors"
    TOO_MANY_REFUSED_RECIPIENTS = "421 4.7.0 Too many refused recipients"
    TOO_MANY_COMMANDS = "421 4.7.0 Too many commands without a message"
    IDLE_TIMEOUT = "421 4.4.2 Idle for too long"
    TOTAL_TIMEOUT = "421 4.4.2 Too long without a complete message"
    CUT_SHORT = "421 4.4.2 The connection ended before the final dot"
    STORAGE_TIMEOUT = "421 4.3.0 Local processing took too long, try again later"
    BAD_PROXY_HEADER = "421 4.5.0 Expected a valid PROXY protocol header"
    UNTRUSTED_PROXY = "421 4.7.0 PROXY protocol is not accepted from your address"
    NOT_SMTP = "421 4.7.0 This port speaks SMTP, not HTTP"
    ENDLESS_LINE = "500 5.5.2 Line too long, closing the connection"

    # The client cannot hear these: they are for the log.
    TLS_FAILED = "421 4.7.0 TLS handshake failed"
    REPLIES_UNREAD = "421 4.7.0 Too many unread replies"

    LOCAL_ERROR = "451 4.3.0 Local error, try again later"
    QUOTA_EXCEEDED = "452 4.2.2 Mailbox full, try again later"
    DISK_FULL = "452 4.3.1 Out of storage, try again later"
    TOO_MUCH_IN_FLIGHT = "452 4.3.1 Too much mail is arriving, try again later"
    TOO_MANY_RECIPIENTS = "452 4.5.3 Too many recipients"

    UNKNOWN_COMMAND = "500 5.5.2 Command not recognized"
    LINE_TOO_LONG = "500 5.5.2 Line too long"
    BAD_HELO = "501 5.5.4 Syntax: EHLO hostname"
    BAD_SENDER = "501 5.1.7 Bad sender address. Syntax: MAIL FROM:<address>"
    BAD_RECIPIENT = "501 5.1.3 Bad recipient address. Syntax: RCPT TO:<address>"
    BAD_SIZE = "501 5.5.4 SIZE takes a number of bytes"
    NO_ARGUMENT_ALLOWED = "501 5.5.4 This command takes no argument"
    AUTH_CANCELLED = "501 5.7.0 Authentication cancelled"
    NOT_IMPLEMENTED = "502 5.5.1 Command not offered here"
    HELO_FIRST = "503 5.5.1 Send EHLO first"
    MAIL_FIRST = "503 5.5.1 Send MAIL first"
    SENDER_ALREADY_GIVEN = "503 5.5.1 Sender already given"
    TLS_ALREADY_ACTIVE = "503 5.5.1 TLS is already active"
    UNKNOWN_MECHANISM = "504 5.5.4 Use AUTH PLAIN or AUTH LOGIN"
    UNKNOWN_PARAMETER = "555 5.5.4 Parameter not supported"

    UNKNOWN_DOMAIN = "550 5.7.1 Relaying denied: this server does not receive mail for that domain"
    UNKNOWN_INBOX = "550 5.1.1 No such recipient"
    POLICY = "550 5.7.1 Refused by the recipient's policy"
    MESSAGE_TOO_LARGE = "552 5.3.4 Message is larger than the size limit"
    NO_RECIPIENTS = "554 5.5.1 No valid recipients"


class Rejection(Exception):
    """The listener's own no. `detail` is for the operator; the sender sees only `reply`."""

    def __init__(self, reply: Reply, detail: str) -> None:
        super().__init__(detail)
        self.reply = reply
        self.detail = detail
