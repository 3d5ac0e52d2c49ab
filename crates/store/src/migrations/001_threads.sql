-- `thread` is the protocol's object and `state` is the rest of the record. The other columns serve lists.
CREATE TABLE threads (
    key INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    listed INTEGER NOT NULL,
    temporary INTEGER NOT NULL,
    archived INTEGER NOT NULL,
    copied INTEGER NOT NULL,
    created_ms INTEGER NOT NULL,
    updated_ms INTEGER NOT NULL,
    recency_ms INTEGER NOT NULL,
    cwd TEXT NOT NULL,
    source TEXT NOT NULL,
    provider TEXT NOT NULL,
    section TEXT,
    project TEXT,
    parent TEXT,
    name TEXT,
    searchable TEXT NOT NULL,
    read_state TEXT NOT NULL,
    thread TEXT NOT NULL,
    state TEXT NOT NULL
) STRICT;

-- The common filters are in each index, so that a page of few matches reads no other row.
CREATE INDEX threads_by_created_ms ON threads (archived, created_ms, id, cwd, source, provider, section) WHERE listed;
CREATE INDEX threads_by_updated_ms ON threads (archived, updated_ms, id, cwd, source, provider, section) WHERE listed;
CREATE INDEX threads_by_recency_ms ON threads (archived, recency_ms, id, cwd, source, provider, section) WHERE listed;
CREATE INDEX threads_by_parent ON threads (parent) WHERE parent IS NOT NULL;
CREATE INDEX threads_temporary ON threads (key) WHERE temporary;
CREATE INDEX threads_uncopied ON threads (key) WHERE NOT copied;
CREATE INDEX threads_unlisted ON threads (updated_ms) WHERE NOT listed;

-- A thread's turns and items take their positions from one counter.
CREATE TABLE turns (
    thread INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
    position INTEGER NOT NULL,
    id TEXT NOT NULL,
    running INTEGER NOT NULL,
    turn TEXT NOT NULL,
    -- Messages that were accepted for the turn and are not yet its items.
    waiting TEXT NOT NULL,
    PRIMARY KEY (thread, position),
    UNIQUE (thread, id)
) STRICT;
CREATE INDEX turns_running ON turns (thread) WHERE running;

CREATE TABLE items (
    key INTEGER PRIMARY KEY,
    thread INTEGER NOT NULL,
    turn INTEGER NOT NULL,
    position INTEGER NOT NULL,
    id TEXT NOT NULL,
    kind INTEGER NOT NULL,
    started_ms INTEGER,
    completed_ms INTEGER,
    -- How many chunks it has, and how many of those `item` already holds.
    chunks INTEGER NOT NULL DEFAULT 0,
    chunks_merged INTEGER NOT NULL DEFAULT 0,
    item TEXT NOT NULL,
    UNIQUE (thread, turn, id),
    FOREIGN KEY (thread, turn) REFERENCES turns ON DELETE CASCADE
) STRICT;
CREATE INDEX items_in_order ON items (thread, turn, position, kind);

-- Streamed text, appended as it comes. It goes once the item is whole, unless the item cannot carry all of it.
CREATE TABLE chunks (
    item INTEGER NOT NULL REFERENCES items ON DELETE CASCADE,
    number INTEGER NOT NULL,
    stream TEXT NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (item, number)
) STRICT;

-- `session`, cut at `anchor`, holds all that the thread shows up to `position`.
CREATE TABLE marks (
    thread INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
    agent TEXT NOT NULL,
    position INTEGER NOT NULL,
    session TEXT NOT NULL,
    anchor TEXT NOT NULL,
    PRIMARY KEY (thread, agent, position)
) STRICT, WITHOUT ROWID;

-- Messages that wait for a turn of their own. A delivered one stays, without its text, so that a repeat is harmless.
CREATE TABLE inbox (
    thread INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
    client_id TEXT NOT NULL,
    pending INTEGER NOT NULL,
    rank INTEGER NOT NULL,
    stage TEXT NOT NULL,
    submission TEXT NOT NULL,
    PRIMARY KEY (thread, client_id)
) STRICT;
CREATE INDEX inbox_pending ON inbox (thread, rank) WHERE pending;

CREATE TABLE attachments (
    thread INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
    kind TEXT NOT NULL,
    identity TEXT NOT NULL,
    id TEXT NOT NULL,
    attachment TEXT NOT NULL,
    UNIQUE (thread, kind, identity)
) STRICT;

-- The chats that another chat started. `read` is the last turn whose end that leader has been told.
CREATE TABLE led (thread INTEGER PRIMARY KEY REFERENCES threads ON DELETE CASCADE, leader TEXT NOT NULL, read TEXT) STRICT;

-- What a turn did to files. The contents are in the snapshots folder.
CREATE TABLE checkpoints (
    thread INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
    turn TEXT NOT NULL,
    checkpoint TEXT NOT NULL
) STRICT;
CREATE INDEX checkpoints_by_thread ON checkpoints (thread);

-- A model's account of a turn's commands.
CREATE TABLE explanations (
    thread INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
    turn TEXT NOT NULL,
    explanation TEXT NOT NULL,
    PRIMARY KEY (thread, turn)
) STRICT;

-- `result` is what callers see, and `plan` is the rest. The other columns serve lists.
CREATE TABLE jobs (
    key INTEGER PRIMARY KEY,
    thread TEXT NOT NULL UNIQUE REFERENCES threads (id) ON DELETE CASCADE,
    name TEXT COLLATE NOCASE,
    parent TEXT,
    ended INTEGER NOT NULL,
    result TEXT NOT NULL,
    plan TEXT NOT NULL
) STRICT;
CREATE INDEX jobs_unfinished ON jobs (key) WHERE NOT ended;
CREATE INDEX jobs_by_name ON jobs (name) WHERE name IS NOT NULL;

-- Messages between sessions, kept for a month. `letter` is all of one, and the other columns serve searches.
CREATE TABLE messages (
    key INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    answers TEXT,
    at_ms INTEGER NOT NULL,
    unsent INTEGER NOT NULL,
    letter TEXT NOT NULL
) STRICT;
CREATE INDEX messages_by_question ON messages (answers) WHERE answers IS NOT NULL;
CREATE INDEX messages_unsent ON messages (key) WHERE unsent;

-- Which thread each native session is behind. A row outlives its thread, so that a deleted one is not found again.
-- The thread has had the session up to `anchor`, where it holds all that the thread shows up to `position`.
CREATE TABLE sessions (id TEXT PRIMARY KEY, thread TEXT NOT NULL, anchor TEXT, position INTEGER) STRICT, WITHOUT ROWID;
CREATE INDEX sessions_by_thread ON sessions (thread);

-- The files that have been looked at, by the id of their session or else by their path.
CREATE TABLE sources (
    name TEXT PRIMARY KEY,
    size INTEGER NOT NULL,
    changed_ns INTEGER NOT NULL,
    copied INTEGER NOT NULL,
    cwd TEXT NOT NULL,
    path TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- The words of each item and thread name, and those that wait to be added. `search/index.rs` explains the ids.
CREATE VIRTUAL TABLE search USING fts5 (words, content = '', contentless_delete = 1, detail = none, tokenize = 'ascii');
CREATE TABLE unindexed (entry INTEGER PRIMARY KEY) STRICT;
CREATE TRIGGER item_added AFTER INSERT ON items BEGIN
    INSERT INTO unindexed VALUES (new.thread << 36 | (new.key << 1) | (new.kind IN (1, 2))) ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER item_changed AFTER UPDATE OF item ON items BEGIN
    INSERT INTO unindexed VALUES (new.thread << 36 | (new.key << 1) | (new.kind IN (1, 2))) ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER item_removed AFTER DELETE ON items BEGIN
    DELETE FROM unindexed WHERE entry = old.thread << 36 | (old.key << 1) | (old.kind IN (1, 2));
    DELETE FROM search WHERE rowid = old.thread << 36 | (old.key << 1) | (old.kind IN (1, 2));
END;
CREATE TRIGGER thread_added AFTER INSERT ON threads WHEN new.name NOT NULL BEGIN
    INSERT INTO unindexed VALUES (new.key << 36) ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER thread_named AFTER UPDATE OF name ON threads WHEN new.name IS NOT old.name BEGIN
    INSERT INTO unindexed VALUES (new.key << 36) ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER thread_removed AFTER DELETE ON threads BEGIN
    DELETE FROM unindexed WHERE entry = old.key << 36;
    DELETE FROM search WHERE rowid = old.key << 36;
END;

-- Apart from the turns, because a fork spends nothing and a rewind refunds nothing.
CREATE TABLE usage (
    turn TEXT NOT NULL,
    model TEXT NOT NULL,
    at_ms INTEGER NOT NULL,
    cwd TEXT NOT NULL,
    facts TEXT NOT NULL,
    PRIMARY KEY (turn, model)
) STRICT, WITHOUT ROWID;

-- Small facts about the home as a whole.
CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT, WITHOUT ROWID;
