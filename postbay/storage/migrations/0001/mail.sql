-- A small blob is held here, compressed. A large one is at `location`, and `reading` saves parsing it again.
CREATE TABLE blobs (
    sha256 TEXT NOT NULL PRIMARY KEY,
    location TEXT,
    data BLOB,
    reading BLOB
);

-- Received and sent mail. `key` is the time of receipt, made unique, so the search index is in time order.
-- `seq` is given in commit order, and again on a late approval. `processed_at` is 0 until then.
-- `created_at` is never less than `key`. `details` is compressed JSON.
CREATE TABLE messages (
    key INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    seq INTEGER NOT NULL,
    direction TEXT NOT NULL,
    workspace_id TEXT NOT NULL,
    inbox_id TEXT NOT NULL,
    agent_id TEXT,
    thread_id TEXT,
    parent_id TEXT,
    parent_reference TEXT,
    status TEXT NOT NULL,
    status_reason TEXT,
    message_id TEXT,
    sender TEXT,
    sender_verified INTEGER NOT NULL,
    new_participant INTEGER NOT NULL,
    attachment_count INTEGER NOT NULL,
    sha256 TEXT NOT NULL,
    size_bytes INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    approved_at INTEGER,
    processed_at INTEGER NOT NULL,
    deleted_at INTEGER,
    details BLOB NOT NULL
);
CREATE INDEX messages_by_seq ON messages (seq);
CREATE INDEX messages_by_workspace ON messages (workspace_id, key);
CREATE INDEX messages_by_inbox ON messages (inbox_id, key);
CREATE INDEX messages_by_agent ON messages (agent_id, key) WHERE agent_id IS NOT NULL;
CREATE INDEX messages_by_thread ON messages (thread_id, key);
CREATE INDEX messages_by_status ON messages (status, workspace_id, direction, key) WHERE deleted_at IS NULL;
CREATE INDEX messages_by_message_id ON messages (message_id, key);
CREATE INDEX messages_by_sender ON messages (sender, key);
CREATE INDEX messages_by_blob ON messages (sha256);
CREATE INDEX messages_by_creation ON messages (created_at, key);
CREATE INDEX messages_by_processing ON messages (processed_at, key);
CREATE INDEX messages_by_inbox_status ON messages (status, inbox_id, key) WHERE deleted_at IS NULL;
CREATE INDEX messages_by_inbox_seq ON messages (inbox_id, seq);
CREATE INDEX messages_by_inbox_creation ON messages (inbox_id, created_at, key);
CREATE INDEX messages_by_inbox_processing ON messages (inbox_id, processed_at, key);
CREATE INDEX messages_with_attachments ON messages (key) WHERE attachment_count > 0;
CREATE INDEX messages_unverified ON messages (key) WHERE sender_verified = 0;
CREATE INDEX messages_by_deletion ON messages (deleted_at) WHERE deleted_at IS NOT NULL;

-- Everyone in To, Cc or the envelope.
CREATE TABLE recipients (
    address TEXT NOT NULL,
    message_key INTEGER NOT NULL,
    PRIMARY KEY (address, message_key)
) WITHOUT ROWID;

-- A thread that was merged keeps its row, with no messages, so that its id still resolves.
CREATE TABLE threads (
    id TEXT NOT NULL PRIMARY KEY,
    workspace_id TEXT NOT NULL,
    inbox_id TEXT NOT NULL,
    merged_into TEXT,
    message_count INTEGER NOT NULL,
    first_key INTEGER NOT NULL,
    last_key INTEGER NOT NULL,
    participants TEXT NOT NULL
);
CREATE INDEX threads_by_workspace ON threads (workspace_id, last_key) WHERE message_count > 0;
CREATE INDEX threads_by_inbox ON threads (inbox_id, last_key) WHERE message_count > 0;
CREATE INDEX threads_by_merge ON threads (merged_into) WHERE merged_into IS NOT NULL;

-- Each Message-ID that an inbox's mail has had or named. `owner_id` is the first message to have it.
CREATE TABLE thread_links (
    message_id TEXT NOT NULL,
    inbox_id TEXT NOT NULL,
    thread_id TEXT NOT NULL,
    owner_id TEXT,
    PRIMARY KEY (message_id, inbox_id)
) WITHOUT ROWID;

-- One-time tokens that were used, kept until they would have expired.
CREATE TABLE spent_tokens (
    nonce TEXT NOT NULL PRIMARY KEY,
    expires_at INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX spent_tokens_by_expiry ON spent_tokens (expires_at);
