-- `target` is a webhook's URL or a function's `module:callable`. `permissions` is a JSON list.
-- `origin` is `api`, `config`, or `dropped` once the configuration no longer declares the agent.
-- A deleted agent keeps its row, so that a job queued for it at that very moment can be found.
CREATE TABLE agents (
    id TEXT NOT NULL PRIMARY KEY,
    workspace_id TEXT NOT NULL,
    name TEXT NOT NULL,
    kind TEXT NOT NULL,
    target TEXT NOT NULL,
    secret TEXT NOT NULL,
    timeout_ms INTEGER NOT NULL,
    max_attempts INTEGER NOT NULL,
    concurrency INTEGER NOT NULL,
    permissions TEXT NOT NULL,
    origin TEXT NOT NULL,
    last_error TEXT,
    created_at INTEGER NOT NULL,
    deleted_at INTEGER
);
CREATE INDEX agents_by_workspace ON agents (workspace_id, created_at);
