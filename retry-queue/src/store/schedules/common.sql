-- name: READ_SCHEDULE
SELECT done_until, last_job, announced_at FROM retry_schedules WHERE kind = $1 AND hash = $2;

-- name: ADOPT_SCHEDULE
-- Format 2 named a schedule by its arguments alone.
UPDATE retry_schedules SET hash = $2 WHERE kind = $1 AND hash = $3 AND line = $4
    AND NOT EXISTS (SELECT 1 FROM retry_schedules WHERE kind = $1 AND hash = $2);

-- name: LOCK_SCHEDULE
-- A new schedule starts at its next tick.
INSERT INTO retry_schedules (kind, hash, line, done_until, next_tick_at, announced_at) VALUES ($1, $2, $3, $4, $4, $4)
ON CONFLICT (kind, hash) DO UPDATE SET announced_at = $4 RETURNING done_until, last_job, announced_at;

-- name: ADVANCE_SCHEDULE
UPDATE retry_schedules SET done_until = $3, next_tick_at = $4, last_job = $5 WHERE kind = $1 AND hash = $2;

-- name: ALL_SCHEDULES
SELECT kind, hash, line, done_until, next_tick_at, last_job, announced_at FROM retry_schedules
WHERE announced_at > $1 ORDER BY next_tick_at;

-- name: IMPORT_SCHEDULE
INSERT INTO retry_schedules (kind, hash, line, done_until, next_tick_at, last_job, announced_at)
VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (kind, hash) DO NOTHING;

-- name: FORGET_SCHEDULES
DELETE FROM retry_schedules WHERE announced_at <= $1;
