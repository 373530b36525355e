-- A revoked key has no row. `permissions` and `inbox_ids` are words with spaces between.
CREATE TABLE api_keys (
    id TEXT NOT NULL PRIMARY KEY,
    workspace_id TEXT NOT NULL,
    name TEXT NOT NULL,
    hash TEXT NOT NULL UNIQUE,
    permissions TEXT NOT NULL,
    inbox_ids TEXT,
    created_by TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    expires_at INTEGER
);
CREATE INDEX api_keys_by_workspace ON api_keys (workspace_id, created_at);
CREATE INDEX api_keys_by_inbox ON api_keys (substr(inbox_ids, 1, 37));

-- Requests that came with an idempotency key. `answer` is null until the request has succeeded.
CREATE TABLE replays (
    id TEXT NOT NULL PRIMARY KEY,
    fingerprint TEXT NOT NULL,
    answer TEXT,
    created_at INTEGER NOT NULL
);
CREATE INDEX replays_by_age ON replays (created_at);
