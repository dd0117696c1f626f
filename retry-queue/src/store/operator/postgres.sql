-- name: COUNT_JOBS
-- Of each kind: all its jobs, the dead and the cancelled.
SELECT kind, count(*), count(*) FILTER (WHERE status = 'dead'), count(*) FILTER (WHERE status = 'cancelled')
FROM retry_jobs WHERE status <> 'merged' GROUP BY kind;

-- name: COUNT_JOBS_AND_ENDINGS
-- As `COUNT_JOBS`, split by the span in which the jobs ended, so that the table is read once for both.
SELECT kind, CASE WHEN finished_at >= $1 THEN finished_at - finished_at % $2 WHEN finished_at >= $3 THEN finished_at - finished_at % $4
    WHEN finished_at >= $5 THEN finished_at - finished_at % $6 END,
    count(*), count(*) FILTER (WHERE status = 'dead'), count(*) FILTER (WHERE status = 'cancelled')
FROM retry_jobs WHERE status <> 'merged' GROUP BY 1, 2;

-- name: FAILING_KEYS
-- The dead and the other failing jobs of each key and kind. The keys that are listed go first.
SELECT key, kind, count(*) FILTER (WHERE status = 'dead'), count(*) FILTER (WHERE status <> 'dead')
FROM retry_jobs
WHERE cause_group IS NOT NULL AND (status IN ('dead', 'retrying') OR postponed = 1) AND key = coalesce($2, key)
GROUP BY key, kind ORDER BY key = ANY($1) DESC, count(*) DESC, key, kind LIMIT $3;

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
    progress = given.progress, args = coalesce($7, args), checkpoint = CASE WHEN $8 = 0 THEN checkpoint END,
    actions = coalesce(coalesce(right(actions, 8000), '') || given.ending, actions),
    finished_at = NULL, absorbed_at = NULL, result = NULL, postponed = 0, cancelling = 0
FROM unnest($1, $2, $3, $4, $5, $6) AS given(id, status, tries, due_at, progress, ending)
WHERE job.ctid = (SELECT ctid FROM retry_jobs WHERE id = given.id);

-- name: CANCEL_WAITING
UPDATE retry_jobs SET version = version + 1, status = 'cancelled', due_at = NULL, finished_at = $2, postponed = 0
WHERE id = ANY($1);

-- name: CANCEL_RUNNING
UPDATE retry_jobs SET cancelling = 1 WHERE id = ANY($1);

-- name: ADD_ACTION
-- Keeps about the latest hundred actions and endings.
UPDATE retry_jobs SET actions = coalesce(right(actions, 8000), '') || $2 WHERE id = ANY($1);
