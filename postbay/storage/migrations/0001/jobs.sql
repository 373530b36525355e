-- While a job is leased, `run_at` is when the lease ends, so a dead holder's job comes back by itself.
-- Jobs of one queue with one `thread_id` take turns, and one that is waiting to be tried again keeps the
-- turn if that is before `holds_until`. `ticket` replaces `id` for callers once a holder has let a lease lapse.
CREATE TABLE jobs (
    id TEXT NOT NULL PRIMARY KEY,
    queue TEXT NOT NULL,
    message_key INTEGER NOT NULL,
    inbox_id TEXT NOT NULL,
    thread_id TEXT,
    attempts INTEGER NOT NULL,
    run_at INTEGER NOT NULL,
    lease TEXT,
    ticket TEXT,
    holds_until INTEGER,
    created_at INTEGER NOT NULL
);
CREATE INDEX jobs_by_turn ON jobs (queue, run_at);
CREATE INDEX jobs_by_inbox ON jobs (inbox_id, queue, run_at);
CREATE INDEX jobs_by_thread ON jobs (thread_id, queue, run_at) WHERE thread_id IS NOT NULL;
CREATE INDEX jobs_by_lease ON jobs (queue, run_at) WHERE lease IS NOT NULL;
CREATE INDEX jobs_by_ticket ON jobs (ticket) WHERE ticket IS NOT NULL;
CREATE INDEX jobs_by_message ON jobs (message_key);
