-- Times are microseconds since 1970. docs/architecture.md says how the tables work together.

-- `version` is the oldest format whose programs can use the store, and `revision` the format that it has.
CREATE TABLE retry_format (version INTEGER NOT NULL, revision INTEGER) STRICT;
INSERT INTO retry_format VALUES (3, 3);

CREATE TABLE retry_tags (
    tag TEXT NOT NULL,
    job INTEGER NOT NULL,
    PRIMARY KEY (tag, job)
) STRICT, WITHOUT ROWID;

-- A row for each kind that has been paused, or has a rate or a concurrency.
CREATE TABLE retry_kinds (
    name       TEXT PRIMARY KEY,
    paused     INTEGER NOT NULL DEFAULT 0,
    next_start INTEGER,
    -- The time between two starts, by the worker that set `next_start`.
    spacing    INTEGER
) STRICT, WITHOUT ROWID;

CREATE TABLE retry_schedules (
    kind         TEXT NOT NULL,
    -- A hash of the line, the zone and the arguments.
    hash         INTEGER NOT NULL,
    line         TEXT NOT NULL,
    -- Every tick up to this time has been handled.
    done_until   INTEGER NOT NULL,
    next_tick_at INTEGER NOT NULL,
    last_job     INTEGER,
    -- When a worker last said that it has the schedule.
    announced_at INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (kind, hash)
) STRICT, WITHOUT ROWID;
