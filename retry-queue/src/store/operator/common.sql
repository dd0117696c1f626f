-- name: HIGHEST_ID
SELECT coalesce(max(id), 0) FROM retry_jobs;

-- name: COUNT_WAITING
-- Of each kind's fresh jobs and retries, the fields of `Waiting`. A ticket stands for a job that is counted in its
-- key's line, and a reminder for one that is counted in its order.
-- A job that has come due joins the line of its key or unique value only when a claim meets it, so `obstacle` looks
-- at the locks for those that no claim has met yet.
SELECT kind, is_retry, jobs, due, first_due, first_due_and_free, first_due_behind_twin,
    (SELECT progress FROM retry_jobs WHERE id = first_undecodable)
FROM (
    SELECT kind, is_retry, CAST(sum(jobs) AS bigint) AS jobs, CAST(sum(due) AS bigint) AS due,
        min(first_due) AS first_due, min(first_undecodable) AS first_undecodable,
        min(first_free) FILTER (WHERE line IN ('ready', 'later')) AS first_due_and_free,
        min(CASE WHEN line LIKE 'unique:%' THEN first_due ELSE first_behind_twin END) AS first_due_behind_twin
    FROM (
        SELECT line, kind, is_retry, min(due_at) AS first_due,
            min(due_at) FILTER (WHERE obstacle IS NULL) AS first_free,
            min(due_at) FILTER (WHERE obstacle = 'unique') AS first_behind_twin,
            min(job) FILTER (WHERE undecodable = 1) AS first_undecodable,
            count(*) FILTER (WHERE job > 0 AND (key IS NULL OR line <> 'ready')) AS jobs,
            count(*) FILTER (WHERE due_at <= $1 AND job > 0 AND (key IS NULL OR line <> 'ready')) AS due
        FROM (
            SELECT *, CASE
                WHEN (key IS NULL AND unique_value IS NULL) OR due_at > $1 OR line NOT IN ('ready', 'later') THEN NULL
                WHEN key IN (SELECT name FROM retry_locks WHERE kind = '') THEN 'key'
                WHEN EXISTS (SELECT 1 FROM retry_key_holds AS hold
                    WHERE hold.kind = entry.kind AND hold.key = entry.key AND ends_at > $1) THEN 'key'
                WHEN EXISTS (SELECT 1 FROM retry_locks AS holder
                    WHERE holder.name = entry.unique_value AND holder.kind = entry.kind) THEN 'unique' END AS obstacle
            FROM retry_waiting AS entry) AS entries
        GROUP BY line, kind, is_retry) AS lines
    GROUP BY kind, is_retry) AS kinds;

-- name: COUNT_BEHIND
-- Of the `ordered` jobs that wait for an earlier one: how many they are, how many are due, and the first due time.
SELECT behind.kind, is_retry, count(*), count(*) FILTER (WHERE due_at <= $1), min(due_at)
FROM retry_order AS behind JOIN retry_jobs ON id = behind.job WHERE is_behind = 1 GROUP BY behind.kind, is_retry;

-- name: NEXT_KIND
SELECT kind FROM retry_jobs WHERE kind > $1 ORDER BY kind LIMIT 1;

-- name: COUNT_COMING_DUE
SELECT CASE WHEN due_at < $1 THEN due_at - due_at % $2 WHEN due_at < $3 THEN due_at - due_at % $4
    ELSE due_at - due_at % $6 END, is_retry, count(*)
FROM retry_waiting WHERE line = 'later' AND due_at > $7 AND due_at < $5 GROUP BY 1, 2;

-- name: HELD_KEYS
-- The fields of `HeldKey`. Jobs at a key that is neither locked nor held wait only for a worker.
SELECT kind, key, jobs, first_due, reason, detail FROM (
    SELECT *, row_number() OVER (PARTITION BY kind, reason ORDER BY first_due, key) AS place FROM (
        SELECT lines.kind, lines.key, jobs, first_due,
            CASE WHEN ends_at IS NULL THEN 'key' WHEN rate_until >= ends_at THEN 'key_rate' ELSE 'slow_down' END AS reason,
            coalesce(ends_at, holder.job) AS detail
        FROM (
            SELECT kind, key, CAST(sum(jobs) AS bigint) AS jobs, min(first_due) AS first_due FROM (
                SELECT kind, min(key) AS key, count(*) AS jobs, min(due_at) AS first_due
                FROM retry_waiting WHERE line >= 'key:' AND line < 'key;' GROUP BY line, kind
                UNION ALL
                -- Jobs that have come due, but that no claim has moved to their key's line yet.
                SELECT kind, key, 1, due_at
                FROM retry_waiting WHERE line = 'later' AND due_at <= $1 AND key IS NOT NULL AND job > 0) AS parts
            GROUP BY kind, key) AS lines
        LEFT JOIN retry_locks AS holder ON holder.name = lines.key AND holder.kind = ''
        LEFT JOIN retry_key_holds AS hold ON hold.kind = lines.kind AND hold.key = lines.key AND ends_at > $1
        UNION ALL
        SELECT member.kind, member.key, count(*) FILTER (WHERE is_behind = 1),
            min(due_at) FILTER (WHERE is_behind = 1), 'order', min(member.job) FILTER (WHERE is_behind = 0)
        FROM retry_order AS member JOIN retry_jobs ON id = member.job
        WHERE is_behind = 0 OR due_at <= $1 GROUP BY member.key, member.kind
    ) AS held
    WHERE detail IS NOT NULL AND first_due <= $1 AND key = coalesce($3, key)) AS ranked
WHERE place <= $2;

-- name: HOLD_OF_KEY
SELECT ends_at, rate_until FROM retry_key_holds WHERE kind = $1 AND key = $2;

-- name: FIRST_OF_ORDER
SELECT job FROM retry_order WHERE key = $1 AND kind = $2 ORDER BY is_behind, position, job LIMIT 1;

-- name: DROP_TAGS
UPDATE retry_jobs SET tags = NULL WHERE id = $1;

-- name: SAVE_COUNT
INSERT INTO retry_counts (token, change, counted_at, bytes, jobs) VALUES ($1, $2, $3, $4, $5)
ON CONFLICT (token) DO UPDATE SET counted_at = excluded.counted_at;

-- name: FORGET_COUNTS
DELETE FROM retry_counts WHERE counted_at < $1 OR token IN (
    SELECT token FROM (
        SELECT token, sum(bytes) OVER (ORDER BY counted_at DESC, token) - bytes AS newer FROM retry_counts) AS counts
    WHERE newer > $2);

-- name: READ_COUNT
SELECT change, jobs FROM retry_counts WHERE token = $1 AND counted_at >= $2;

-- name: UNGROUPED
SELECT id, kind, postponed, progress, failures FROM retry_jobs WHERE cause_group = '' LIMIT $1;
