-- name: HEADS
SELECT id, kind, status, tries, priority, due_at, key, unique_value, worker, progress, order_position, finished_at
FROM retry_jobs WHERE id = $1 AND status <> 'merged';

-- name: DELETE_JOB
DELETE FROM retry_jobs WHERE id = $1;

-- name: DELETE_MERGED_JOBS
DELETE FROM retry_jobs WHERE id IN (SELECT job FROM retry_merges WHERE survivor = $1);

-- name: DELETE_MERGES
DELETE FROM retry_merges WHERE survivor = $1;

-- name: PUSH
-- `OR FAIL` why_job_is_skipped SQLite a journal for each row. After an error the whole transaction is rolled back.
INSERT OR FAIL INTO retry_jobs (
    id, kind, priority, due_at, key, unique_value, tags, args, actions, on_death_of,
    order_position, replaces, meta, secrets, follows, created_at, version)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, 1);

-- name: IMPORT
INSERT INTO retry_jobs (
    id, kind, priority, due_at, key, unique_value, tags, args, actions, on_death_of,
    order_position, replaces, meta, secrets, follows,
    status, tries, created_at, started_at, finished_at, worker, progress, postponed, result, checkpoint, failures,
    failed_at, cause_group, cause, error_text, absorbed_at, version)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14,
    $15, $16, $17, $18, $19, $20, $21, $22, $23, $24, $25, $26, $27, $28, $29, $30, $31, 1);

-- name: RESERVE_IDS
UPDATE sqlite_sequence SET seq = max(seq, $1) WHERE name = 'retry_jobs';

-- name: SET_ORIGIN
UPDATE retry_jobs SET on_death_of = $2, follows = $3 WHERE id = $1;

-- name: TAKEN_IDS
SELECT id FROM retry_jobs WHERE id IN (SELECT value FROM json_each($1))
UNION ALL
SELECT job FROM retry_merges WHERE job IN (SELECT value FROM json_each($1));

-- name: OLDEST
SELECT $1, due_at, id, status = 'succeeded' AND finished_at <= $5 FROM retry_jobs INDEXED BY retry_jobs_by_kind
WHERE kind = $2 AND due_at = $3 AND id > $4
UNION ALL
SELECT $1, due_at, id, status = 'succeeded' AND finished_at <= $5 FROM retry_jobs INDEXED BY retry_jobs_by_kind
WHERE kind = $2 AND due_at > $3 AND due_at <= $5
ORDER BY due_at, id LIMIT $6;

-- name: LOCK_SUCCEEDED
SELECT id FROM retry_jobs WHERE id = $1 AND status = 'succeeded';
