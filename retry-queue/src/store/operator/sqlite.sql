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

-- name: COUNT_JOBS_AND_ENDINGS
-- The jobs that ended in each span, with no kind, and then the rows of `COUNT_JOBS`, with no span.
SELECT NULL, CASE WHEN finished_at >= $1 THEN finished_at - finished_at % $2 WHEN finished_at >= $3 THEN finished_at - finished_at % $4
    WHEN finished_at >= $5 THEN finished_at - finished_at % $6 END,
    count(*), count(*) FILTER (WHERE status = 'dead'), count(*) FILTER (WHERE status = 'cancelled')
FROM retry_jobs WHERE finished_at >= $5 GROUP BY 2
UNION ALL
SELECT kind, NULL,
    count(*) - (SELECT count(*) FROM retry_jobs INDEXED BY retry_jobs_stopped
                WHERE due_at IS NULL AND kind = job.kind AND status = 'merged'),
    (SELECT count(*) FROM retry_jobs INDEXED BY retry_jobs_stopped
     WHERE due_at IS NULL AND kind = job.kind AND status = 'dead'),
    (SELECT count(*) FROM retry_jobs INDEXED BY retry_jobs_stopped
     WHERE due_at IS NULL AND kind = job.kind AND status = 'cancelled')
FROM retry_jobs AS job GROUP BY kind;

-- name: FAILING_KEYS
-- The dead and the other failing jobs of each key and kind. The keys that are listed go first.
SELECT key, kind, count(*) FILTER (WHERE status = 'dead'), count(*) FILTER (WHERE status <> 'dead')
FROM retry_jobs INDEXED BY retry_jobs_by_cause
WHERE cause_group IS NOT NULL AND (status IN ('dead', 'retrying') OR postponed = 1) AND key = coalesce($2, key)
GROUP BY key, kind ORDER BY key IN (SELECT value FROM json_each($1)) DESC, count(*) DESC, key, kind LIMIT $3;

-- name: STATUSES
SELECT id, status FROM retry_jobs WHERE id = $1;

-- name: LOCK_JOBS
-- There is one writer at a time.
SELECT $1;

-- name: SET_CAUSE
UPDATE retry_jobs SET failed_at = $2, cause_group = $3, cause = $4, error_text = $5 WHERE id = $1 AND cause_group = '';

-- name: RELAUNCH
UPDATE retry_jobs SET version = version + 1, status = $2, tries = $3, due_at = $4, progress = $5,
    actions = coalesce(coalesce(substr(actions, -8000), '') || $6, actions),
    args = coalesce($7, args), checkpoint = iif($8, NULL, checkpoint),
    finished_at = NULL, absorbed_at = NULL, result = NULL, postponed = 0, cancelling = 0
WHERE id = $1;

-- name: CANCEL_WAITING
UPDATE retry_jobs SET version = version + 1, status = 'cancelled', due_at = NULL, finished_at = $2, postponed = 0
WHERE id = $1;

-- name: CANCEL_RUNNING
UPDATE retry_jobs SET cancelling = 1 WHERE id = $1;

-- name: ADD_ACTION
-- Keeps about the latest hundred actions and endings.
UPDATE retry_jobs SET actions = coalesce(substr(actions, -8000), '') || $2 WHERE id = $1;
