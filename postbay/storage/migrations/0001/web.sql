-- A signed-in browser. Only the hash of its cookie is kept.
CREATE TABLE browser_sessions (
    token_hash TEXT NOT NULL PRIMARY KEY,
    key_id TEXT NOT NULL,
    key_mark TEXT NOT NULL,
    workspace_id TEXT,
    expires_at INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX browser_sessions_by_expiry ON browser_sessions (expires_at);
