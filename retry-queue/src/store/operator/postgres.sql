-- name: COUNT_JOBS
-- Of each kind: all its jobs, the dead and the cancelled.
SELECT kind, count(*), count(*) FILTER (WHERE status = 'dead'), count(*) FILTER (WHERE status = 'cancelled')
FROM retry_jobs WHERE status <> 'merged' GROUP BY kind;

-- name: STATUSES
SELECT id, status FROM retry_jobs WHERE id = ANY($1);

-- name: LOCK_JOBS
SELECT count(*) FROM (SELECT FROM retry_jobs WHERE id = ANY($1) ORDER BY id FOR NO KEY UPDATE) AS locked;

-- name: SET_CAUSE
UPDATE retry_jobs AS job
SET failed_at = given.failed_at, cause_group = given.cause_group, cause = given.cause, error_text = given.error_text
FROM unnest($1, $2, $3, $4, $5) AS given(id, failed_at, cause_group, cause, error_text)
WHERE job.ctid = (SELECT ctid FROM retry_jobs WHERE id = given.id) AND (job.cause_group = '') IS TRUE;

-- name: RELAUNCH
UPDATE retry_jobs AS job SET version = version + 1, status = given.status, tries = given.tries, due_at = given.due_at,
    progress = given.progress, args = coalesce($6, args), checkpoint = CASE WHEN $7 = 0 THEN checkpoint END,
    finished_at = NULL, absorbed_at = NULL, result = NULL, postponed = 0, cancelling = 0
FROM unnest($1, $2, $3, $4, $5) AS given(id, status, tries, due_at, progress)
WHERE job.ctid = (SELECT ctid FROM retry_jobs WHERE id = given.id);

-- name: CANCEL_WAITING
UPDATE retry_jobs SET version = version + 1, status = 'cancelled', due_at = NULL, finished_at = $2, postponed = 0
WHERE id = ANY($1);

-- name: CANCEL_RUNNING
UPDATE retry_jobs SET cancelling = 1 WHERE id = ANY($1);

-- name: ADD_ACTION
-- Keeps about the latest hundred.
UPDATE retry_jobs SET actions = coalesce(right(actions, 4000), '') || $2 WHERE id = ANY($1);
