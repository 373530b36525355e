"""How much of one message is read. Past a limit the message is kept whole, with a warning."""

KIB = 1024
MIB = 1024 * KIB

# The most that one call into C works on, so that other threads get their turn.
CHUNK_BYTES = 256 * KIB

MAX_HEADER_BYTES = 512 * KIB
MAX_PART_HEADER_BYTES = MIB  # of all parts together
MAX_DEPTH = 50
MAX_PARTS = 2000
MAX_FALSE_BOUNDARIES = 200_000
MAX_BODY_BYTES = 8 * MIB  # plain text and HTML together

MAX_ADDRESSES = 2000  # in each of From, To, Cc and Reply-To
MAX_IDS = 500  # in each of In-Reply-To and References
MAX_SUBJECT_CHARS = 4000
MAX_VALUE_CHARS = 998  # a name, address or id: the longest line of RFC 5322
MAX_FILENAME_CHARS = 255

MAX_TNEF_RECORDS = 100_000
MAX_RTF_BYTES = 4 * MIB  # once decompressed
MAX_RTF_TOKENS = 250_000

MAX_REPORT_BYTES = 256 * KIB
MAX_BOUNCED_RECIPIENTS = 1000
