-- An event without a workspace, such as mail for an unknown domain, is the operator's alone.
CREATE TABLE events (
    seq INTEGER PRIMARY KEY,
    type TEXT NOT NULL,
    workspace_id TEXT,
    inbox_id TEXT,
    email_id TEXT,
    created_at INTEGER NOT NULL,
    data TEXT NOT NULL
);
CREATE INDEX events_by_email ON events (email_id) WHERE email_id IS NOT NULL;
CREATE INDEX events_of_refusal ON events (seq) WHERE type = 'smtp.refused';
