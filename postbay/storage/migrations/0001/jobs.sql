-- While a job is leased, `run_at` is when the lease ends, so a dead holder's job comes back by itself.
CREATE TABLE jobs (
    id TEXT NOT NULL PRIMARY KEY,
    queue TEXT NOT NULL,
    message_key INTEGER NOT NULL,
    attempts INTEGER NOT NULL,
    run_at INTEGER NOT NULL,
    lease TEXT,
    created_at INTEGER NOT NULL
);
CREATE INDEX jobs_by_turn ON jobs (queue, run_at);
CREATE INDEX jobs_by_message ON jobs (message_key);
