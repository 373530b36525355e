CREATE TABLE workspaces (
    id TEXT NOT NULL PRIMARY KEY,
    name TEXT NOT NULL,
    quota_bytes INTEGER,
    used_bytes INTEGER NOT NULL,
    created_at INTEGER NOT NULL
);

-- Several workspaces may claim a name; it counts only for the one that has proven it.
CREATE TABLE domains (
    id TEXT NOT NULL PRIMARY KEY,
    workspace_id TEXT NOT NULL,
    name TEXT NOT NULL,
    verified_at INTEGER,
    checked_at INTEGER,
    seen TEXT NOT NULL,
    created_at INTEGER NOT NULL
);
CREATE UNIQUE INDEX domains_by_claim ON domains (workspace_id, name);
CREATE UNIQUE INDEX domains_by_proven_name ON domains (name) WHERE verified_at IS NOT NULL;

-- A deleted or expired inbox keeps its row, so that its address does not fall to the catch-all.
CREATE TABLE inboxes (
    id TEXT NOT NULL PRIMARY KEY,
    workspace_id TEXT NOT NULL,
    domain_id TEXT NOT NULL,
    address TEXT NOT NULL,
    agent_id TEXT,
    policy TEXT NOT NULL,
    retention_days INTEGER,
    created_at INTEGER NOT NULL,
    expires_at INTEGER,
    deleted_at INTEGER
);
CREATE INDEX inboxes_by_address ON inboxes (domain_id, address, created_at);
CREATE INDEX inboxes_by_workspace ON inboxes (workspace_id, created_at);
