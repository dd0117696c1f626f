-- `version` stays 1, as programs of format 1 can use these tables.
ALTER TABLE retry_format ADD COLUMN revision INTEGER;
UPDATE retry_format SET revision = 2;

-- Programs of format 1 leave these columns as they are, so each says what it is true of.

-- The token of the request that made the claim, plus `claim`.
ALTER TABLE retry_jobs ADD COLUMN holder INTEGER;
-- The length of the holder's lease.
ALTER TABLE retry_jobs ADD COLUMN lease INTEGER;
-- The `state_time` that was found lapsed, and for how long it has been watched.
ALTER TABLE retry_jobs ADD COLUMN watched_lease INTEGER;
ALTER TABLE retry_jobs ADD COLUMN watched_for INTEGER;
-- The `claim` whose try has been given back.
ALTER TABLE retry_jobs ADD COLUMN refunded_claim INTEGER;
-- Until then the job leaves its free key to an earlier one.
ALTER TABLE retry_jobs ADD COLUMN yields_until INTEGER;

-- JSON that the job has saved.
ALTER TABLE retry_jobs ADD COLUMN checkpoint TEXT;
-- Who pushed, relaunched or cancelled it: a line of JSON each.
ALTER TABLE retry_jobs ADD COLUMN actions TEXT;
ALTER TABLE retry_jobs ADD COLUMN unique_value TEXT;
-- The job whose `on_dead` pushed it.
ALTER TABLE retry_jobs ADD COLUMN on_death_of INTEGER;

-- The job that last took each unique value. It holds the value only while it is unfinished, so no
-- worker has to write here. `revision` grows whenever the value is taken.
CREATE TABLE retry_unique (
    kind     TEXT NOT NULL,
    value    TEXT NOT NULL,
    job      INTEGER NOT NULL,
    revision INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (kind, value)
) STRICT, WITHOUT ROWID;

-- A row for each kind that has been paused or has a rate.
CREATE TABLE retry_kinds (
    kind       TEXT PRIMARY KEY,
    paused     INTEGER NOT NULL DEFAULT 0,
    next_start INTEGER
) STRICT, WITHOUT ROWID;

CREATE TABLE retry_schedules (
    kind       TEXT NOT NULL,
    -- A hash of the arguments.
    name       INTEGER NOT NULL,
    schedule   TEXT NOT NULL,
    -- Every tick until then has been seen to.
    done_until INTEGER NOT NULL,
    next_tick  INTEGER NOT NULL,
    last_job   INTEGER,
    PRIMARY KEY (kind, name)
) STRICT, WITHOUT ROWID;

-- A push in the user's transaction is one statement, which can write to only one table.
CREATE TRIGGER retry_unique_take AFTER INSERT ON retry_jobs
WHEN new.unique_value IS NOT NULL AND new.state IN ('queued', 'retrying') BEGIN
    INSERT INTO retry_unique (kind, value, job) VALUES (new.kind, new.unique_value, new.id)
    ON CONFLICT (kind, value) DO UPDATE SET job = excluded.job;
END;

CREATE TRIGGER retry_unique_remove AFTER DELETE ON retry_jobs WHEN old.unique_value IS NOT NULL BEGIN
    DELETE FROM retry_unique WHERE kind = old.kind AND value = old.unique_value AND job = old.id;
END;
