-- Times are microseconds since 1970. docs/architecture.md says how the tables work together, and the
-- scripts for SQLite what each column holds.

CREATE TABLE retry_format (version bigint NOT NULL, revision bigint);
-- A publication refuses an update to a table that has no replica identity.
ALTER TABLE retry_format REPLICA IDENTITY FULL;
INSERT INTO retry_format VALUES (3, 3);

CREATE TABLE retry_kinds (
    name       text COLLATE "C" PRIMARY KEY,
    paused     bigint NOT NULL DEFAULT 0,
    next_start bigint,
    spacing    bigint
);

CREATE TABLE retry_schedules (
    kind         text COLLATE "C" NOT NULL,
    hash         bigint NOT NULL,
    line         text NOT NULL,
    done_until   bigint NOT NULL,
    next_tick_at bigint NOT NULL,
    last_job     bigint,
    announced_at bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (kind, hash)
);
