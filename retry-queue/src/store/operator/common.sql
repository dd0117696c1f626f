-- name: HIGHEST_ID
SELECT coalesce(max(id), 0) FROM retry_jobs;

-- name: COUNT_WAITING
-- Of each kind's fresh jobs and retries: how many wait, the first due time, and the first of those that wait
-- only for a worker. A ticket stands for a job that is counted in its key's line, and a reminder for one that
-- is counted in its order.
SELECT kind, is_retry, CAST(sum(jobs) AS bigint), min(first_due),
    min(CASE WHEN line IN ('ready', 'later') THEN first_due END)
FROM (
    SELECT line, kind, is_retry, min(due_at) AS first_due,
        count(*) FILTER (WHERE job > 0 AND (key IS NULL OR line <> 'ready')) AS jobs
    FROM retry_waiting GROUP BY line, kind, is_retry) AS lines
GROUP BY kind, is_retry;

-- name: COUNT_BEHIND
SELECT kind, is_retry, count(*) FROM retry_order WHERE is_behind = 1 GROUP BY kind, is_retry;

-- name: NEXT_KIND
SELECT kind FROM retry_jobs WHERE kind > $1 ORDER BY kind LIMIT 1;

-- name: COUNT_ENDINGS
SELECT finished_at / $2, count(*) FILTER (WHERE status = 'succeeded'), count(*) FILTER (WHERE status = 'dead'),
    count(*) FILTER (WHERE status = 'cancelled')
FROM retry_jobs WHERE finished_at >= $1 GROUP BY 1;

-- name: COUNT_COMING_DUE
SELECT due_at / $3, is_retry, count(*) FROM retry_waiting
WHERE line = 'later' AND due_at >= $1 AND due_at < $2 GROUP BY 1, 2;

-- name: UNGROUPED
SELECT id, kind, postponed, progress, failures FROM retry_jobs WHERE cause_group = '' LIMIT $1;
