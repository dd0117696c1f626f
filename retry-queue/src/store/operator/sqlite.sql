-- name: COUNT_JOBS
-- Of each kind: all its jobs, the dead and the cancelled. Only indexes are read.
SELECT kind,
    count(*) - (SELECT count(*) FROM retry_jobs INDEXED BY retry_jobs_stopped
                WHERE due_at IS NULL AND kind = job.kind AND status = 'merged'),
    (SELECT count(*) FROM retry_jobs INDEXED BY retry_jobs_stopped
     WHERE due_at IS NULL AND kind = job.kind AND status = 'dead'),
    (SELECT count(*) FROM retry_jobs INDEXED BY retry_jobs_stopped
     WHERE due_at IS NULL AND kind = job.kind AND status = 'cancelled')
FROM retry_jobs AS job GROUP BY kind;

-- name: STATUSES
SELECT id, status FROM retry_jobs WHERE id = $1;

-- name: LOCK_JOBS
-- There is one writer at a time.
SELECT $1;

-- name: SET_CAUSE
UPDATE retry_jobs SET failed_at = $2, cause_group = $3, cause = $4, error_text = $5 WHERE id = $1 AND cause_group = '';

-- name: RELAUNCH
UPDATE retry_jobs SET version = version + 1, status = $2, tries = $3, due_at = $4, progress = $5,
    args = coalesce($6, args), checkpoint = iif($7, NULL, checkpoint),
    finished_at = NULL, absorbed_at = NULL, result = NULL, postponed = 0, cancelling = 0
WHERE id = $1;

-- name: CANCEL_WAITING
UPDATE retry_jobs SET version = version + 1, status = 'cancelled', due_at = NULL, finished_at = $2, postponed = 0
WHERE id = $1;

-- name: CANCEL_RUNNING
UPDATE retry_jobs SET cancelling = 1 WHERE id = $1;

-- name: ADD_ACTION
-- Keeps about the latest hundred.
UPDATE retry_jobs SET actions = coalesce(substr(actions, -4000), '') || $2 WHERE id = $1;
