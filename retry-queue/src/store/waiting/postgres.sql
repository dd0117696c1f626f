-- name: ADD_ENTRY
INSERT INTO retry_waiting (line, kind, is_retry, rank, due_at, job,
    priority, alone, undecodable, was_offered, hidden_until, key, unique_value)
SELECT * FROM unnest($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13) ON CONFLICT DO NOTHING;

-- name: ADD_PUSHED
INSERT INTO retry_waiting (line, kind, is_retry, rank, due_at, job, priority, key, unique_value)
SELECT CASE WHEN due_at > $4 THEN 'later' ELSE coalesce('key:' || key, 'ready') END,
    kind, 0, CASE WHEN due_at > $4 THEN 0 ELSE -priority::integer END, due_at, id, priority, key, unique_value
FROM retry_jobs WHERE id = ANY($1) AND order_position IS NULL;

-- name: REMOVE_ENTRY
DELETE FROM retry_waiting WHERE ctid = ANY(ARRAY(
    SELECT (SELECT ctid FROM retry_waiting WHERE (line, kind, is_retry, rank, due_at, job)
        = (given.line, given.kind, given.is_retry, given.rank, given.due_at, given.job))
    FROM unnest($1, $2, $3, $4, $5, $6) AS given(line, kind, is_retry, rank, due_at, job)));

-- name: REMOVE_CLAIMED
DELETE FROM retry_waiting WHERE ctid = ANY($10::tid[]);

-- name: TAKE_ENTRY
DELETE FROM retry_waiting WHERE ctid = ANY(ARRAY(
    SELECT (SELECT ctid FROM retry_waiting WHERE (line, kind, is_retry, rank, due_at, job)
        = (given.line, given.kind, given.is_retry, given.rank, given.due_at, given.job))
    FROM unnest($1, $2, $3, $4, $5, $6) AS given(line, kind, is_retry, rank, due_at, job)))
RETURNING job, was_offered;

-- name: TAKE_LINE
DELETE FROM retry_waiting WHERE ctid = ANY(ARRAY(
    SELECT entry.ctid FROM unnest($1, $2) AS given(line, kind), LATERAL (
        SELECT ctid FROM retry_waiting WHERE line = given.line AND kind = given.kind OFFSET 0) AS entry))
RETURNING job, kind, is_retry, priority, due_at, alone, undecodable, key, unique_value;

-- name: TAKE_DUE_FROM_LATER
DELETE FROM retry_waiting WHERE ctid = ANY(ARRAY(
    SELECT due.ctid FROM unnest($1, $2) AS given(kind, is_retry), LATERAL (
        SELECT ctid FROM retry_waiting
        WHERE line = 'later' AND kind = given.kind AND is_retry = given.is_retry AND rank = 0 AND due_at <= $3
        ORDER BY due_at, job LIMIT $4 FOR UPDATE SKIP LOCKED) AS due))
RETURNING job, kind, is_retry, priority, due_at, alone, undecodable, key, unique_value;

-- name: NEXT_READY
SELECT cursor.number, entry.*
FROM unnest($1, $2, $3, $4, $5, $6) AS cursor(number, kind, is_retry, rank, due_at, job), LATERAL (
    SELECT job, kind, is_retry, priority, due_at, alone, undecodable, key, unique_value, ctid::text FROM retry_waiting
    WHERE line = 'ready' AND kind = cursor.kind AND is_retry = cursor.is_retry
        AND (rank, due_at, job) > (cursor.rank, cursor.due_at, cursor.job)
        AND (hidden_until IS NULL OR hidden_until NOT BETWEEN $7 AND $8)
    ORDER BY rank, due_at, job LIMIT $9 FOR UPDATE SKIP LOCKED) AS entry;

-- name: KINDS_TO_TEND
SELECT * FROM (
    SELECT number - 1, coalesce(paused, 0) AS paused, next_start, spacing,
        (SELECT 1 FROM retry_waiting
         WHERE line = 'later' AND kind = known.kind AND is_retry IN (0, 1) AND rank = 0 AND due_at <= $2
         LIMIT 1) IS NOT NULL AS has_due,
        (SELECT 1 FROM retry_key_holds WHERE kind = known.kind AND ends_at > 0 AND ends_at <= $2
         ORDER BY ends_at LIMIT 1) IS NOT NULL AS has_ended_hold
    FROM unnest($1) WITH ORDINALITY AS known(kind, number) LEFT JOIN retry_kinds ON name = known.kind
    OFFSET 0) AS kinds
WHERE paused = 1 OR next_start IS NOT NULL OR has_due OR has_ended_hold;

-- name: OUTLOOK
SELECT number - 1, coalesce(paused, 0), next_start, spacing,
    (SELECT 1 FROM retry_waiting WHERE line = 'ready' AND kind = known.kind LIMIT 1) IS NOT NULL,
    (SELECT 1 FROM retry_waiting WHERE line = 'ready' AND kind = known.kind
        AND (hidden_until IS NULL OR hidden_until NOT BETWEEN $2 AND $3) LIMIT 1) IS NOT NULL,
    (SELECT due_at FROM retry_waiting WHERE line = 'later' AND kind = known.kind AND is_retry = 0 AND rank = 0
     ORDER BY due_at LIMIT 1),
    (SELECT due_at FROM retry_waiting WHERE line = 'later' AND kind = known.kind AND is_retry = 1 AND rank = 0
     ORDER BY due_at LIMIT 1),
    (SELECT ends_at FROM retry_key_holds WHERE kind = known.kind AND ends_at > 0 ORDER BY ends_at LIMIT 1)
FROM unnest($1) WITH ORDINALITY AS known(kind, number) LEFT JOIN retry_kinds ON name = known.kind;

-- name: WAITS_FOR_A_RUNNING_JOB
SELECT 1 FROM retry_locks AS held, unnest($1) AS known(kind)
WHERE held.kind = ''
    AND (SELECT 1 FROM retry_waiting WHERE line = 'key:' || held.name AND kind = known.kind LIMIT 1) IS NOT NULL
    AND (SELECT 1 FROM retry_key_holds WHERE kind = known.kind AND key = held.name) IS NULL
LIMIT 1;

-- name: WAITS_FOR_A_KEY_RATE
SELECT 1 FROM retry_key_holds AS hold
WHERE kind = ANY($1) AND rate_until = ends_at
    AND (SELECT 1 FROM retry_waiting WHERE line = 'key:' || hold.key AND kind = hold.kind LIMIT 1) IS NOT NULL
LIMIT 1;

-- name: URGENT_AND_DUE
SELECT entry.* FROM unnest($1) AS given(kind), LATERAL (
    SELECT job, kind, is_retry, priority, due_at, alone, undecodable, key, unique_value FROM retry_waiting
    WHERE line = 'later' AND priority > 0 AND kind = given.kind AND due_at <= $2
    ORDER BY due_at LIMIT $3 FOR UPDATE SKIP LOCKED) AS entry;
