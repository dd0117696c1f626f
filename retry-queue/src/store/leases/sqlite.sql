-- name: READ_LEASES
SELECT token, ends_at, length, watched_for, started_at, worker, kinds, jobs FROM retry_leases
WHERE token IN (SELECT value FROM json_each($1));

-- name: LOCK_LEASES
SELECT token, ends_at, length, watched_for, started_at, worker, kinds, jobs FROM retry_leases
WHERE token IN (SELECT value FROM json_each($1));

-- name: SAVE_LEASE
UPDATE retry_leases SET ends_at = $2, watched_for = $3, kinds = $4, jobs = $5 WHERE token = $1;

-- name: REMOVE_LEASE
DELETE FROM retry_leases WHERE token = $1;

-- name: BODIES
SELECT job.id, version, tries, cancelling, absorbed_at, on_death_of, progress, args, checkpoint, failures,
    order_position, meta
FROM json_each($1) AS given CROSS JOIN retry_jobs AS job ON job.id = given.value WHERE finished_at IS NULL;

-- name: VERSIONS
SELECT id, version, cancelling, kind FROM retry_jobs WHERE id = $1;

-- name: LOCK_VERSIONS
SELECT id, version, cancelling, kind FROM retry_jobs WHERE id = $1;

-- name: TAKE_OVER
UPDATE retry_jobs SET version = version + 1, started_at = coalesce($2, started_at), worker = coalesce($3, worker)
WHERE id = $1;

-- name: SUCCEED
UPDATE retry_jobs SET status = 'succeeded', version = version + 1, tries = $3, started_at = $4, progress = $5,
    result = $6, worker = $7, finished_at = $8, cancelling = 0, postponed = 0, checkpoint = NULL
WHERE id = $1 AND version = $2;

-- name: END_TRY
UPDATE retry_jobs SET version = version + 1, cancelling = 0, status = $2, tries = $3, due_at = $4, finished_at = $5,
    started_at = coalesce($6, started_at), worker = coalesce($7, worker), progress = $8, postponed = $9,
    result = $10, failures = coalesce($11, failures), checkpoint = iif($2 = 'succeeded', NULL, checkpoint),
    failed_at = coalesce($12, failed_at), cause_group = coalesce($13, cause_group), cause = coalesce($14, cause),
    error_text = coalesce($15, error_text)
WHERE id = $1;
