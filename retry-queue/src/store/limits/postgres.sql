-- name: LOCK_KIND
SELECT paused, next_start, spacing FROM retry_kinds WHERE name = $1 FOR UPDATE SKIP LOCKED;

-- name: ADD_LOCK
INSERT INTO retry_locks (name, kind, job) SELECT * FROM unnest($1, $2, $3);

-- name: REMOVE_LOCK
DELETE FROM retry_locks WHERE ctid = ANY(ARRAY(
    SELECT (SELECT ctid FROM retry_locks WHERE name = given.name AND kind = given.kind)
    FROM unnest($1, $2) AS given(name, kind)));

-- name: LOCK_HOLDER
SELECT number, held.job FROM unnest($1, $2, $3) AS given(number, name, kind), LATERAL (
    SELECT job FROM retry_locks WHERE name = given.name AND kind = given.kind LIMIT 1) AS held;

-- name: BLOCKERS
SELECT job,
    value IS NOT NULL AND (SELECT 1 FROM retry_locks WHERE name = value AND kind = given.kind) IS NOT NULL,
    (SELECT 1 FROM retry_locks WHERE name = given.key AND kind = '') IS NOT NULL
        OR (SELECT 1 FROM retry_key_holds WHERE kind = given.kind AND key = given.key) IS NOT NULL
FROM unnest($1, $2, $3, $4) AS given(job, kind, key, value);

-- name: NEXT_FIRST_AT_KEY
SELECT entry.*,
    (SELECT 1 FROM retry_key_holds AS hold WHERE hold.kind = entry.kind AND hold.key = entry.key) IS NOT NULL
FROM unnest($1, $2, $3) AS previous(line, kind, is_retry), LATERAL (
    SELECT job, kind, is_retry, priority, due_at, alone, undecodable, key, unique_value FROM retry_waiting
    WHERE line = previous.line AND (kind, is_retry) > (previous.kind, previous.is_retry)
    ORDER BY kind, is_retry, rank, due_at, job LIMIT 1) AS entry;

-- name: HOLD_KEY
INSERT INTO retry_key_holds AS hold (kind, key, ends_at, rate_until) SELECT * FROM unnest($1, $2, $3, $4)
ON CONFLICT (kind, key) DO UPDATE SET ends_at = greatest(hold.ends_at, excluded.ends_at);

-- name: END_SLOW_DOWN
UPDATE retry_key_holds SET ends_at = greatest(rate_until, 1) WHERE ctid = ANY(ARRAY(
    SELECT (SELECT ctid FROM retry_key_holds WHERE kind = given.kind AND key = given.key)
    FROM unnest($1, $2) AS given(kind, key)));

-- name: ENDED_HOLDS
SELECT hold.* FROM unnest($1) AS given(kind), LATERAL (
    SELECT kind, key FROM retry_key_holds WHERE kind = given.kind AND ends_at > 0 AND ends_at <= $2
    ORDER BY ends_at LIMIT $3) AS hold;

-- name: LIFT_HOLD
DELETE FROM retry_key_holds WHERE ends_at + 0 <= $3 AND ctid = ANY(ARRAY(
    SELECT (SELECT ctid FROM retry_key_holds WHERE kind = given.kind AND key = given.key)
    FROM unnest($1, $2) AS given(kind, key)))
RETURNING key;

-- name: WAITING_DUPLICATES
SELECT entry.*, (SELECT started_at FROM retry_jobs WHERE id = job) IS NOT NULL
FROM unnest($1, $2) AS given(kind, value), LATERAL (
    SELECT job, kind, is_retry, priority, due_at, alone, undecodable, key, unique_value FROM retry_waiting
    WHERE kind = given.kind AND unique_value = given.value AND undecodable = 0 ORDER BY job LIMIT $3) AS entry;

-- name: LOCK_DUPLICATES
SELECT id, kind, args, coalesce(absorbed_at, created_at), on_death_of IS NULL, replaces FROM retry_jobs
WHERE id = ANY($1) FOR NO KEY UPDATE SKIP LOCKED;

-- name: ABSORB
UPDATE retry_jobs AS job SET due_at = given.due_at, priority = given.priority,
    absorbed_at = greatest(absorbed_at, created_at, given.pushed_at),
    on_death_of = CASE WHEN given.is_ordinary = 0 THEN on_death_of END
FROM unnest($1, $2, $3, $4, $5) AS given(id, due_at, priority, pushed_at, is_ordinary)
WHERE job.ctid = (SELECT ctid FROM retry_jobs WHERE id = given.id);

-- name: MARK_MERGED
UPDATE retry_jobs SET status = 'merged', version = version + 1, due_at = NULL, cause_group = NULL WHERE id = ANY($1);

-- name: REDIRECT_MERGES
UPDATE retry_merges AS earlier SET survivor = given.survivor
FROM unnest($1, $2) AS given(job, survivor), LATERAL (
    SELECT ctid FROM retry_merges WHERE survivor = given.job OFFSET 0) AS found
WHERE earlier.ctid = found.ctid;

-- name: ADD_MERGE
INSERT INTO retry_merges (job, survivor) SELECT * FROM unnest($1, $2)
ON CONFLICT (job) DO UPDATE SET survivor = excluded.survivor;

-- name: SURVIVORS
SELECT job, survivor FROM retry_merges WHERE job = ANY($1);

-- name: MERGED_INTO
SELECT job, survivor FROM retry_merges WHERE survivor = ANY($1);

-- name: FORGET_MERGE
DELETE FROM retry_merges WHERE job = ANY($1);

-- name: REPLACE_JOB
-- The survivor also takes the duplicate's `replaces`, so that it can replace a running duplicate
-- that later comes back to wait.
UPDATE retry_jobs AS job
SET (args, key, tags, meta, secrets, on_death_of, follows)
        = (SELECT args, key, tags, meta, secrets, on_death_of, follows FROM retry_jobs WHERE id = given.twin),
    version = version + 1, status = 'queued', tries = 0, postponed = 0, progress = NULL, checkpoint = NULL,
    replaces = 1
FROM unnest($1, $2) AS given(job, twin)
WHERE job.ctid = (SELECT ctid FROM retry_jobs WHERE id = given.job);

-- name: KINDS_WITH_READY_JOBS
SELECT name FROM unnest($1) AS name
WHERE (SELECT 1 FROM retry_waiting WHERE line = 'ready' AND kind = name LIMIT 1) IS NOT NULL;

-- name: JOIN_ORDER
INSERT INTO retry_order (key, kind, is_behind, position, job, is_retry) SELECT * FROM unnest($1, $2, $3, $4, $5, $6);

-- name: LEAVE_ORDER
DELETE FROM retry_order WHERE ctid = ANY(ARRAY(
    SELECT (SELECT ctid FROM retry_order WHERE (key, kind, is_behind, position, job)
        = (given.key, given.kind, given.is_behind, given.position, given.job))
    FROM unnest($1, $2, $3, $4, $5) AS given(key, kind, is_behind, position, job)))
RETURNING job;

-- name: FIRST_IN_ORDER
SELECT first.* FROM unnest($1, $2) AS given(key, kind), LATERAL (
    SELECT key, kind, position, job, is_retry, is_behind FROM retry_order WHERE key = given.key AND kind = given.kind
    ORDER BY is_behind, position, job LIMIT 1) AS first;

-- name: ORDERED_KINDS
SELECT DISTINCT key, kind FROM retry_order WHERE key = ANY($1);

-- name: NEW_POSITION
SELECT nextval((SELECT pg_get_serial_sequence('retry_jobs', 'id')::regclass)) FROM unnest($1);

-- name: SAVE_POSITION
UPDATE retry_jobs AS job SET order_position = given.position FROM unnest($1, $2) AS given(id, position)
WHERE job.ctid = (SELECT ctid FROM retry_jobs WHERE id = given.id);
