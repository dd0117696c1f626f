-- name: ADD_ENTRY
INSERT INTO retry_waiting (line, kind, is_retry, rank, due_at, job,
    priority, alone, undecodable, was_offered, hidden_until, key, unique_value)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13) ON CONFLICT DO NOTHING;

-- name: ADD_PUSHED
-- There is one writer, so the ids of a push follow one another.
INSERT OR FAIL INTO retry_waiting (line, kind, is_retry, rank, due_at, job, priority, key, unique_value)
SELECT iif(due_at > $4, 'later', coalesce('key:' || key, 'ready')),
    kind, 0, iif(due_at > $4, 0, -priority), due_at, id, priority, key, unique_value
FROM retry_jobs WHERE id BETWEEN $2 AND $3 AND order_position IS NULL;

-- name: REMOVE_ENTRY
DELETE FROM retry_waiting
WHERE line = $1 AND kind = $2 AND is_retry = $3 AND rank = $4 AND due_at = $5 AND job = $6;

-- name: REMOVE_CLAIMED
-- The entries of a kind lie together, so one pass over the index finds them.
DELETE FROM retry_waiting
WHERE line = 'ready' AND kind = $1 AND is_retry = $2
    AND (rank, due_at, job) >= ($3, $4, $5) AND (rank, due_at, job) <= ($6, $7, $8)
    AND +job IN (SELECT value FROM json_each($9));

-- name: TAKE_ENTRY
DELETE FROM retry_waiting
WHERE line = $1 AND kind = $2 AND is_retry = $3 AND rank = $4 AND due_at = $5 AND job = $6
RETURNING job, was_offered;

-- name: TAKE_LINE
DELETE FROM retry_waiting WHERE line = $1 AND kind = $2
RETURNING job, kind, is_retry, priority, due_at, alone, undecodable, key, unique_value;

-- name: TAKE_DUE_FROM_LATER
DELETE FROM retry_waiting
WHERE line = 'later' AND kind = $1 AND is_retry = $2 AND rank = 0 AND (due_at, job) IN (
    SELECT due_at, job FROM retry_waiting
    WHERE line = 'later' AND kind = $1 AND is_retry = $2 AND rank = 0 AND due_at <= $3
    ORDER BY due_at, job LIMIT $4)
RETURNING job, kind, is_retry, priority, due_at, alone, undecodable, key, unique_value;

-- name: NEXT_READY
SELECT $1, job, kind, is_retry, priority, due_at, alone, undecodable, key, unique_value, NULL FROM retry_waiting
WHERE line = 'ready' AND kind = $2 AND is_retry = $3 AND (rank, due_at, job) > ($4, $5, $6)
    AND (hidden_until IS NULL OR hidden_until NOT BETWEEN $7 AND $8)
ORDER BY rank, due_at, job LIMIT $9;

-- name: KINDS_TO_TEND
SELECT * FROM (
    SELECT known.key, coalesce(paused, 0) AS paused, next_start, spacing,
        EXISTS (SELECT 1 FROM retry_waiting
                WHERE line = 'later' AND kind = known.value AND is_retry = 0 AND rank = 0 AND due_at <= $2)
        OR EXISTS (SELECT 1 FROM retry_waiting
                WHERE line = 'later' AND kind = known.value AND is_retry = 1 AND rank = 0 AND due_at <= $2) AS has_due,
        EXISTS (SELECT 1 FROM retry_key_holds WHERE kind = known.value AND ends_at <= $2) AS has_ended_hold
    FROM json_each($1) AS known LEFT JOIN retry_kinds ON name = known.value)
WHERE paused OR next_start IS NOT NULL OR has_due OR has_ended_hold;

-- name: OUTLOOK
SELECT known.key, coalesce(paused, 0), next_start, spacing,
    EXISTS (SELECT 1 FROM retry_waiting WHERE line = 'ready' AND kind = known.value),
    EXISTS (SELECT 1 FROM retry_waiting WHERE line = 'ready' AND kind = known.value
            AND (hidden_until IS NULL OR hidden_until NOT BETWEEN $2 AND $3)),
    (SELECT min(due_at) FROM retry_waiting WHERE line = 'later' AND kind = known.value AND is_retry = 0 AND rank = 0),
    (SELECT min(due_at) FROM retry_waiting WHERE line = 'later' AND kind = known.value AND is_retry = 1 AND rank = 0),
    (SELECT min(ends_at) FROM retry_key_holds WHERE kind = known.value)
FROM json_each($1) AS known LEFT JOIN retry_kinds ON name = known.value;

-- name: WAITS_FOR_A_RUNNING_JOB
SELECT 1 FROM retry_locks AS held CROSS JOIN json_each($1) AS known
WHERE held.kind = ''
    AND EXISTS (SELECT 1 FROM retry_waiting WHERE line = 'key:' || held.name AND kind = known.value)
    AND NOT EXISTS (SELECT 1 FROM retry_key_holds WHERE kind = known.value AND key = held.name)
LIMIT 1;

-- name: WAITS_FOR_A_KEY_RATE
SELECT 1 FROM json_each($1) AS known CROSS JOIN retry_key_holds AS hold ON hold.kind = known.value
WHERE rate_until = ends_at
    AND EXISTS (SELECT 1 FROM retry_waiting WHERE line = 'key:' || hold.key AND kind = hold.kind)
LIMIT 1;

-- name: URGENT_AND_DUE
SELECT job, kind, is_retry, priority, due_at, alone, undecodable, key, unique_value
FROM retry_waiting INDEXED BY retry_waiting_urgent
WHERE line = 'later' AND priority > 0 AND kind = $1 AND due_at <= $2 ORDER BY due_at LIMIT $3;
