-- name: LOCK_KIND
SELECT paused, next_start, spacing FROM retry_kinds WHERE name = $1;

-- name: ADD_LOCK
INSERT INTO retry_locks (name, kind, job) VALUES ($1, $2, $3);

-- name: REMOVE_LOCK
DELETE FROM retry_locks WHERE name = $1 AND kind = $2;

-- name: LOCK_HOLDER
SELECT $1, job FROM retry_locks WHERE name = $2 AND kind = $3;

-- name: BLOCKERS
SELECT $1,
    EXISTS (SELECT 1 FROM retry_locks WHERE name = $4 AND kind = $2),
    EXISTS (SELECT 1 FROM retry_locks WHERE name = $3 AND kind = '')
        OR EXISTS (SELECT 1 FROM retry_key_holds WHERE kind = $2 AND key = $3);

-- name: NEXT_FIRST_AT_KEY
-- The rank is above any real one, so that the search skips the whole of the previous kind's line.
SELECT job, kind, is_retry, priority, due_at, alone, undecodable, key, unique_value,
    EXISTS (SELECT 1 FROM retry_key_holds AS hold WHERE hold.kind = entry.kind AND hold.key = entry.key)
FROM retry_waiting AS entry WHERE line = $1 AND (kind, is_retry, rank) > ($2, $3, 100000)
ORDER BY kind, is_retry, rank, due_at, job LIMIT 1;

-- name: HOLD_KEY
INSERT INTO retry_key_holds (kind, key, ends_at, rate_until) VALUES ($1, $2, $3, $4)
ON CONFLICT (kind, key) DO UPDATE SET ends_at = max(ends_at, excluded.ends_at);

-- name: END_SLOW_DOWN
UPDATE retry_key_holds SET ends_at = max(rate_until, 1) WHERE kind = $1 AND key = $2;

-- name: ENDED_HOLDS
SELECT kind, key FROM retry_key_holds WHERE kind = $1 AND ends_at <= $2 ORDER BY ends_at LIMIT $3;

-- name: LIFT_HOLD
DELETE FROM retry_key_holds WHERE kind = $1 AND key = $2 AND ends_at <= $3 RETURNING key;

-- name: WAITING_DUPLICATES
SELECT job, entry.kind, is_retry, entry.priority, entry.due_at, alone, undecodable, entry.key, entry.unique_value,
    started_at IS NOT NULL
FROM retry_waiting AS entry INDEXED BY retry_waiting_twins JOIN retry_jobs ON id = job
WHERE entry.kind = $1 AND entry.unique_value = $2 AND undecodable = 0 ORDER BY job LIMIT $3;

-- name: LOCK_DUPLICATES
SELECT id, kind, args, coalesce(absorbed_at, created_at), on_death_of IS NULL, replaces FROM retry_jobs WHERE id = $1;

-- name: ABSORB
UPDATE retry_jobs SET due_at = $2, priority = $3, absorbed_at = max(coalesce(absorbed_at, created_at), $4),
    on_death_of = iif($5, NULL, on_death_of)
WHERE id = $1;

-- name: MARK_MERGED
UPDATE retry_jobs SET status = 'merged', version = version + 1, due_at = NULL, cause_group = NULL WHERE id = $1;

-- name: REDIRECT_MERGES
UPDATE retry_merges SET survivor = $2 WHERE survivor = $1;

-- name: ADD_MERGE
INSERT INTO retry_merges (job, survivor) VALUES ($1, $2) ON CONFLICT (job) DO UPDATE SET survivor = $2;

-- name: SURVIVORS
SELECT job, survivor FROM retry_merges WHERE job IN (SELECT value FROM json_each($1));

-- name: MERGED_INTO
SELECT job, survivor FROM retry_merges WHERE survivor = $1;

-- name: FORGET_MERGE
DELETE FROM retry_merges WHERE job = $1;

-- name: REPLACE_JOB
-- The survivor also takes the duplicate's `replaces`, so that it can replace a running duplicate
-- that later comes back to wait.
UPDATE retry_jobs
SET (args, key, tags, meta, secrets, on_death_of, follows)
        = (SELECT args, key, tags, meta, secrets, on_death_of, follows FROM retry_jobs WHERE id = $2),
    version = version + 1, status = 'queued', tries = 0, postponed = 0, progress = NULL, checkpoint = NULL,
    replaces = 1
WHERE id = $1;

-- name: KINDS_WITH_READY_JOBS
SELECT value FROM json_each($1) WHERE EXISTS (SELECT 1 FROM retry_waiting WHERE line = 'ready' AND kind = value);

-- name: JOIN_ORDER
INSERT INTO retry_order (key, kind, is_behind, position, job, is_retry) VALUES ($1, $2, $3, $4, $5, $6);

-- name: LEAVE_ORDER
DELETE FROM retry_order WHERE key = $1 AND kind = $2 AND is_behind = $3 AND position = $4 AND job = $5
RETURNING job;

-- name: FIRST_IN_ORDER
SELECT key, kind, position, job, is_retry, is_behind FROM retry_order WHERE key = $1 AND kind = $2
ORDER BY is_behind, position, job LIMIT 1;

-- name: ORDERED_KINDS
SELECT DISTINCT key, kind FROM retry_order WHERE key = $1;

-- name: NEW_POSITION
UPDATE sqlite_sequence SET seq = seq + $1 WHERE name = 'retry_jobs' RETURNING seq;

-- name: SAVE_POSITION
UPDATE retry_jobs SET order_position = $2 WHERE id = $1;
