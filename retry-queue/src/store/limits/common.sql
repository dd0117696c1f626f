-- name: ADD_KIND
INSERT INTO retry_kinds (name) VALUES ($1) ON CONFLICT (name) DO NOTHING;

-- name: SPEND_RATE
UPDATE retry_kinds SET next_start = $2, spacing = $3 WHERE name = $1;

-- name: SET_PAUSED
UPDATE retry_kinds SET paused = $2 WHERE name = $1 AND paused <> $2 RETURNING name;

-- name: ALL_KIND_LIMITS
SELECT name, paused, next_start, spacing FROM retry_kinds;

-- name: LOCKS_OF_DELETED_JOBS
SELECT name, kind FROM retry_locks WHERE (SELECT id FROM retry_jobs WHERE id = job) IS NULL;

-- name: PLACES
SELECT places FROM retry_leases WHERE places IS NOT NULL;
