-- name: READ_LEASES
SELECT token, ends_at, length, watched_for, started_at, worker, kinds, jobs FROM retry_leases
WHERE token = ANY($1);

-- name: LOCK_LEASES
SELECT token, ends_at, length, watched_for, started_at, worker, kinds, jobs FROM retry_leases
WHERE token = ANY($1) FOR UPDATE SKIP LOCKED;

-- name: SAVE_LEASE
UPDATE retry_leases AS lease
SET ends_at = given.ends_at, watched_for = given.watched_for, kinds = given.kinds, jobs = given.jobs
FROM unnest($1, $2, $3, $4, $5) AS given(token, ends_at, watched_for, kinds, jobs)
WHERE lease.ctid = (SELECT ctid FROM retry_leases WHERE token = given.token);

-- name: REMOVE_LEASE
DELETE FROM retry_leases WHERE token = ANY($1);

-- name: BODIES
SELECT id, version, tries, cancelling, absorbed_at, on_death_of, progress, args, checkpoint, failures,
    order_position, meta
FROM retry_jobs WHERE id = ANY($1) AND finished_at IS NULL;

-- name: VERSIONS
SELECT id, version, cancelling, kind FROM retry_jobs WHERE id = ANY($1);

-- name: LOCK_VERSIONS
SELECT id, version, cancelling, kind FROM retry_jobs WHERE id = ANY($1) FOR NO KEY UPDATE SKIP LOCKED;

-- name: TAKE_OVER
UPDATE retry_jobs AS job SET version = version + 1,
    started_at = coalesce(given.started_at, job.started_at), worker = coalesce(given.worker, job.worker)
FROM unnest($1, $2, $3) AS given(id, started_at, worker)
WHERE job.ctid = (SELECT ctid FROM retry_jobs WHERE id = given.id);

-- name: SUCCEED
-- A row that another transaction may have locked has an `xmax`. It is skipped so that it does not
-- delay the rest of the batch, and is left to `LOCK_VERSIONS`.
UPDATE retry_jobs AS job SET status = 'succeeded', version = job.version + 1, tries = given.tries,
    started_at = given.started_at, progress = given.progress, result = given.result, worker = $7, finished_at = $8,
    cancelling = 0, postponed = 0, checkpoint = NULL
FROM unnest($1, $2, $3, $4, $5, $6) AS given(id, version, tries, started_at, progress, result)
WHERE job.ctid = (SELECT ctid FROM retry_jobs WHERE id = given.id AND xmax = 0) AND job.version = given.version
RETURNING job.id;

-- name: END_TRY
UPDATE retry_jobs AS job SET version = version + 1, cancelling = 0, status = given.status, tries = given.tries,
    due_at = given.due_at, finished_at = given.finished_at, started_at = coalesce(given.started_at, job.started_at),
    worker = coalesce(given.worker, job.worker), progress = given.progress, postponed = given.postponed,
    result = given.result, failures = coalesce(given.failures, job.failures),
    checkpoint = CASE WHEN given.status <> 'succeeded' THEN checkpoint END,
    failed_at = coalesce(given.failed_at, job.failed_at), cause_group = coalesce(given.cause_group, job.cause_group),
    cause = coalesce(given.cause, job.cause), error_text = coalesce(given.error_text, job.error_text)
FROM unnest($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)
    AS given(id, status, tries, due_at, finished_at, started_at, worker, progress, postponed, result, failures,
        failed_at, cause_group, cause, error_text)
WHERE job.ctid = (SELECT ctid FROM retry_jobs WHERE id = given.id);
