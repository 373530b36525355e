-- What a sent email has beyond its row in `messages`. The two counts are what it takes from the caps.
CREATE TABLE sent (
    message_key INTEGER PRIMARY KEY,
    workspace_id TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    token TEXT NOT NULL UNIQUE,
    fingerprint TEXT NOT NULL,
    idempotency_key TEXT,
    answers_id TEXT,
    by_agent INTEGER NOT NULL,
    recipient_count INTEGER NOT NULL,
    stranger_count INTEGER NOT NULL,
    details TEXT NOT NULL
);
CREATE INDEX sent_by_time ON sent (workspace_id, created_at, recipient_count, stranger_count);
CREATE INDEX sent_by_fingerprint ON sent (fingerprint, created_at);
CREATE UNIQUE INDEX sent_by_idempotency_key ON sent (idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX sent_by_answered ON sent (answers_id) WHERE answers_id IS NOT NULL;

CREATE TABLE sent_tags (
    message_key INTEGER NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (message_key, name, value)
) WITHOUT ROWID;

CREATE TABLE dkim_keys (
    domain_id TEXT NOT NULL PRIMARY KEY,
    selector TEXT NOT NULL,
    private_key TEXT NOT NULL,
    record TEXT NOT NULL
);
