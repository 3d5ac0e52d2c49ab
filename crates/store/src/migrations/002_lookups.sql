-- Each of these spares a look-up the reading of a whole table.
CREATE INDEX threads_by_name ON threads (name COLLATE NOCASE) WHERE name IS NOT NULL;
CREATE INDEX threads_by_ending ON threads (substr(id, -4));
CREATE INDEX threads_by_project ON threads (project, archived, recency_ms) WHERE listed AND project IS NOT NULL;
CREATE INDEX threads_by_attachment ON threads (thread ->> 'attachedToThreadId') WHERE thread ->> 'attachedToThreadId' IS NOT NULL;
CREATE INDEX jobs_by_parent ON jobs (parent) WHERE parent IS NOT NULL;
CREATE INDEX attachments_by_identity ON attachments (identity);
CREATE INDEX led_by_leader ON led (leader);
CREATE INDEX usage_by_time ON usage (at_ms);

-- Merging eight parts at a time, and not four, rewrites a large index less often.
INSERT INTO search (search, rank) VALUES ('automerge', 8);
