CREATE INDEX thread_links_by_thread ON thread_links (thread_id);
