-- name: HEADS
SELECT id, kind, status, tries, priority, due_at, key, unique_value, worker, progress, order_position, finished_at
FROM retry_jobs WHERE id = ANY($1) AND status <> 'merged';

-- name: DELETE_JOB
DELETE FROM retry_jobs WHERE id = ANY($1);

-- name: DELETE_MERGED_JOBS
DELETE FROM retry_jobs WHERE id = ANY(ARRAY(SELECT job FROM retry_merges WHERE survivor = ANY($1)));

-- name: DELETE_MERGES
DELETE FROM retry_merges WHERE survivor = ANY($1);

-- name: PUSH
INSERT INTO retry_jobs (kind, priority, due_at, key, unique_value, tags, args, actions, on_death_of,
    order_position, replaces, meta, secrets, follows, created_at)
SELECT *, $16 FROM unnest($2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)
RETURNING id;

-- name: IMPORT
INSERT INTO retry_jobs (
    id, kind, priority, due_at, key, unique_value, tags, args, actions, on_death_of,
    order_position, replaces, meta, secrets, follows,
    status, tries, created_at, started_at, finished_at, worker, progress, postponed, result, checkpoint, failures,
    failed_at, cause_group, cause, error_text, absorbed_at)
SELECT coalesce(id, nextval((SELECT pg_get_serial_sequence('retry_jobs', 'id')::regclass))),
    kind, priority, due_at, key, unique_value, tags, args, actions, on_death_of,
    order_position, replaces, meta, secrets, follows,
    status, tries, created_at, started_at, finished_at, worker, progress, postponed, result, checkpoint, failures,
    failed_at, cause_group, cause, error_text, absorbed_at
FROM unnest($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21,
    $22, $23, $24, $25, $26, $27, $28, $29, $30, $31) AS job(
    id, kind, priority, due_at, key, unique_value, tags, args, actions, on_death_of,
    order_position, replaces, meta, secrets, follows,
    status, tries, created_at, started_at, finished_at, worker, progress, postponed, result, checkpoint, failures,
    failed_at, cause_group, cause, error_text, absorbed_at)
RETURNING id;

-- name: RESERVE_IDS
SELECT setval(ids, greatest($1, nextval(ids))) FROM pg_get_serial_sequence('retry_jobs', 'id') AS ids;

-- name: SET_ORIGIN
UPDATE retry_jobs AS job SET on_death_of = given.dead, follows = given.follows
FROM unnest($1, $2, $3) AS given(id, dead, follows)
WHERE job.ctid = (SELECT ctid FROM retry_jobs WHERE id = given.id);

-- name: TAKEN_IDS
SELECT id FROM retry_jobs WHERE id = ANY($1) UNION ALL SELECT job FROM retry_merges WHERE job = ANY($1);

-- name: OLDEST
SELECT cursor.number, job.* FROM unnest($1, $2, $3, $4) AS cursor(number, kind, due_at, id), LATERAL (
    SELECT due_at, id, status = 'succeeded' AND finished_at <= $5 FROM retry_jobs
    WHERE kind = cursor.kind AND (due_at, id) > (cursor.due_at, cursor.id) AND due_at <= $5
    ORDER BY due_at, id LIMIT $6) AS job;

-- name: LOCK_SUCCEEDED
SELECT id FROM retry_jobs WHERE id = ANY($1) AND status = 'succeeded' FOR UPDATE SKIP LOCKED;
