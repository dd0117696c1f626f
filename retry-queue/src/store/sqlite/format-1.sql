CREATE TABLE retry_format (version INTEGER NOT NULL) STRICT;
INSERT INTO retry_format VALUES (1);

-- Times are microseconds since 1970. The last five columns hold JSON.
CREATE TABLE retry_jobs (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    kind       TEXT NOT NULL,
    state      TEXT NOT NULL DEFAULT 'queued',
    state_time INTEGER NOT NULL,
    parked     INTEGER NOT NULL DEFAULT 0,
    key        TEXT,
    alone      INTEGER NOT NULL DEFAULT 0,
    cancelling INTEGER NOT NULL DEFAULT 0,
    claim      INTEGER NOT NULL DEFAULT 0,
    tries      INTEGER NOT NULL DEFAULT 0,
    created_at INTEGER NOT NULL,
    started_at INTEGER,
    worker     TEXT,
    progress   TEXT,
    tags       TEXT,
    result     TEXT,
    failures   TEXT,
    args       TEXT NOT NULL
) STRICT;

CREATE INDEX retry_jobs_by_time ON retry_jobs (state, kind, parked, state_time);
CREATE INDEX retry_jobs_by_key ON retry_jobs (key, state, kind, state_time) WHERE key IS NOT NULL;

CREATE TABLE retry_tags (
    tag TEXT NOT NULL,
    job INTEGER NOT NULL,
    PRIMARY KEY (tag, job)
) STRICT, WITHOUT ROWID;

CREATE TRIGGER retry_tags_add AFTER INSERT ON retry_jobs WHEN new.tags IS NOT NULL BEGIN
    INSERT INTO retry_tags SELECT DISTINCT value, new.id FROM json_each(new.tags);
END;

CREATE TRIGGER retry_tags_remove AFTER DELETE ON retry_jobs WHEN old.tags IS NOT NULL BEGIN
    DELETE FROM retry_tags WHERE job = old.id AND tag IN (SELECT value FROM json_each(old.tags));
END;
