-- The new tables go beside the old ones, wherever on the search path those are.
SELECT set_config('search_path', relnamespace::regnamespace::text, true)
FROM pg_class WHERE oid = 'retry_jobs'::regclass;

-- Each write of an older program names a table or a column that is gone after this, and so fails.
LOCK retry_jobs, retry_format, retry_unique, retry_kinds, retry_schedules;
-- A publication refuses an update to a table that has no replica identity.
ALTER TABLE retry_format REPLICA IDENTITY FULL;
UPDATE retry_format SET version = 3, revision = 3;

DROP TRIGGER retry_unique_remove ON retry_jobs;
DROP FUNCTION retry_unique_remove;
DROP TABLE retry_unique;

ALTER TABLE retry_kinds RENAME kind TO name;
ALTER TABLE retry_kinds ADD spacing bigint;

ALTER TABLE retry_schedules RENAME name TO hash;
ALTER TABLE retry_schedules RENAME schedule TO line;
ALTER TABLE retry_schedules RENAME next_tick TO next_tick_at;
ALTER TABLE retry_schedules ADD announced_at bigint NOT NULL DEFAULT 0;
UPDATE retry_schedules SET announced_at = extract(epoch FROM now()) * 1000000;

CREATE TABLE retry_old_jobs AS
SELECT id, kind, state, state_time, created_at, alone, key, unique_value, claim, lease, refunded_claim
FROM retry_jobs WHERE state IN ('queued', 'running', 'retrying');

DROP INDEX retry_jobs_by_time, retry_jobs_by_key, retry_jobs_by_tag;
