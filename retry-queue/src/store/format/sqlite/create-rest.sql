CREATE INDEX retry_jobs_by_kind ON retry_jobs (kind, due_at);
CREATE INDEX retry_jobs_stopped ON retry_jobs (kind, status) WHERE due_at IS NULL;
CREATE INDEX retry_jobs_with_key ON retry_jobs (key) WHERE key IS NOT NULL;
-- A covering index for the query of `errors`.
CREATE INDEX retry_jobs_by_cause ON retry_jobs (cause_group, kind, cause, failed_at, id, status, postponed)
    WHERE cause_group IS NOT NULL;

-- The jobs that are neither running nor finished, in the order in which they start.
CREATE TABLE retry_waiting (
    -- 'ready', 'later', or 'key:' or 'unique:' and the name of what the job waits for.
    line         TEXT NOT NULL,
    kind         TEXT NOT NULL,
    is_retry     INTEGER NOT NULL,
    -- The negated priority, but 0 in the line 'later'.
    rank         INTEGER NOT NULL DEFAULT 0,
    due_at       INTEGER NOT NULL,
    -- A negative id is not a job, but a reminder to advance the `ordered` jobs of this kind and
    -- key.
    job          INTEGER NOT NULL,
    priority     INTEGER NOT NULL DEFAULT 0,
    alone        INTEGER NOT NULL DEFAULT 0,
    undecodable  INTEGER NOT NULL DEFAULT 0,
    was_offered  INTEGER NOT NULL DEFAULT 0,
    hidden_until INTEGER,
    key          TEXT,
    unique_value TEXT,
    PRIMARY KEY (line, kind, is_retry, rank, due_at, job)
) STRICT, WITHOUT ROWID;

CREATE INDEX retry_waiting_twins ON retry_waiting (kind, unique_value, job)
    WHERE unique_value IS NOT NULL AND undecodable = 0;

CREATE INDEX retry_waiting_urgent ON retry_waiting (kind, due_at) WHERE line = 'later' AND priority > 0;

-- The running jobs: a row for each batch that was claimed.
CREATE TABLE retry_leases (
    token       INTEGER PRIMARY KEY,
    ends_at     INTEGER NOT NULL,
    length      INTEGER NOT NULL,
    -- For how long other workers have watched it stay lapsed.
    watched_for INTEGER,
    -- NULL after a take-over, when each job's own row says who started it.
    started_at  INTEGER,
    worker      TEXT,
    -- JSON: the names of the kinds, and `[id, version, whether its try is refunded]` for each job.
    kinds       TEXT NOT NULL,
    jobs        TEXT NOT NULL,
    -- JSON: `[id, version, kind, limit]` for each job whose kind has a `concurrency`.
    places      TEXT
) STRICT;

-- The unfinished jobs that are `ordered`. Those that are behind another are in no line.
CREATE TABLE retry_order (
    key       TEXT NOT NULL,
    kind      TEXT NOT NULL,
    is_behind INTEGER NOT NULL,
    position  INTEGER NOT NULL,
    job       INTEGER NOT NULL,
    is_retry  INTEGER NOT NULL,
    PRIMARY KEY (key, kind, is_behind, position, job)
) STRICT, WITHOUT ROWID;

-- What running jobs hold: keys, whose `kind` is '', and unique values.
CREATE TABLE retry_locks (
    name TEXT NOT NULL,
    kind TEXT NOT NULL,
    job  INTEGER NOT NULL,
    PRIMARY KEY (name, kind)
) STRICT, WITHOUT ROWID;

-- No job of this kind and key starts until then.
CREATE TABLE retry_key_holds (
    kind    TEXT NOT NULL,
    key     TEXT NOT NULL,
    ends_at INTEGER NOT NULL,
    -- The part of the hold that is due to `key_rate`, which a relaunch does not lift.
    rate_until INTEGER NOT NULL,
    PRIMARY KEY (kind, key)
) STRICT, WITHOUT ROWID;

CREATE INDEX retry_key_holds_by_end ON retry_key_holds (kind, ends_at);

-- The ids of jobs that were merged into a duplicate.
CREATE TABLE retry_merges (job INTEGER PRIMARY KEY, survivor INTEGER NOT NULL) STRICT;
CREATE INDEX retry_merges_by_survivor ON retry_merges (survivor);

CREATE TRIGGER retry_tags_add AFTER INSERT ON retry_jobs WHEN new.tags IS NOT NULL BEGIN
    INSERT INTO retry_tags SELECT DISTINCT value, new.id FROM json_each(new.tags);
END;

CREATE TRIGGER retry_tags_remove AFTER DELETE ON retry_jobs WHEN old.tags IS NOT NULL BEGIN
    DELETE FROM retry_tags WHERE job = old.id AND tag IN (SELECT value FROM json_each(old.tags));
END;

CREATE TRIGGER retry_tags_replace AFTER UPDATE OF tags ON retry_jobs BEGIN
    DELETE FROM retry_tags WHERE job = old.id AND tag IN (SELECT value FROM json_each(old.tags));
    INSERT INTO retry_tags SELECT DISTINCT value, new.id FROM json_each(new.tags);
END;

-- A push in the user's transaction is one statement, which can write to only one table. The queue's own
-- pushes have version 1, and line their jobs up themselves.
CREATE TRIGGER retry_waiting_add AFTER INSERT ON retry_jobs WHEN new.version = 0 AND new.status = 'queued' BEGIN
    INSERT INTO retry_waiting (line, kind, is_retry, rank, due_at, job, priority, key, unique_value)
    SELECT iif(is_ready, 'ready', 'later'), new.kind, 0, iif(is_ready, -new.priority, 0), new.due_at,
        iif(new.order_position IS NULL, new.id, -new.id), new.priority, new.key, new.unique_value
    FROM (SELECT new.key IS NULL AND new.due_at <= new.created_at AS is_ready);
    INSERT INTO retry_order (key, kind, is_behind, position, job, is_retry)
    SELECT new.key, new.kind, 1, new.id, new.id, 0 WHERE new.order_position IS NOT NULL;
END;

-- The jobs that dry runs have counted, for the changes that follow them.
CREATE TABLE retry_counts (
    token      TEXT PRIMARY KEY,
    change     TEXT NOT NULL,
    counted_at INTEGER NOT NULL,
    bytes      INTEGER NOT NULL,
    jobs       TEXT NOT NULL
) STRICT;
