-- name: NOW
SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint;

-- name: COMMIT_TO_DISK
SELECT set_config('synchronous_commit', 'local', true) WHERE current_setting('synchronous_commit') = 'off';

-- name: PLAN_BY_INDEX
-- Leaves the planner nothing but nested index scans. Parallel workers would be forked for each page of a scan,
-- which takes longer than to read it.
SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off;
SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off;
SET LOCAL enable_sort = off; SET LOCAL enable_incremental_sort = off;
SET LOCAL enable_material = off; SET LOCAL max_parallel_workers_per_gather = 0;

-- name: END_FROZEN_TRANSACTIONS
-- No server setting ends a session that is stuck halfway through a message. So each write takes a
-- shared advisory lock whose number is its statement time limit. This ends the sessions that have
-- exceeded that limit, whose clients have given up in any case.
SELECT count(*) FILTER (WHERE pg_terminate_backend(pid)) FROM (
    SELECT pid FROM pg_stat_activity AS session
    WHERE usename = current_user AND datname = current_database()
        AND state = 'active' AND wait_event IN ('ClientRead', 'ClientWrite')
        AND state_change + interval '1 ms' * (
            SELECT max(objid::bigint) FROM pg_locks
            WHERE pid = session.pid AND locktype = 'advisory' AND classid::bigint = $1 AND objsubid = 2
        ) < clock_timestamp()
    OFFSET 0) AS frozen;

-- name: FENCE_COMMIT
-- If the transaction has inserted its token, this waits for it to end. If it has not, this keeps it
-- from ever committing.
INSERT INTO retry_commits (began_at, token, committed) VALUES ($1, $2, false) ON CONFLICT DO NOTHING;

-- name: READ_COMMIT
SELECT committed FROM retry_commits WHERE began_at = $1 AND token = $2;

-- name: FORGET_COMMITS
DELETE FROM retry_commits WHERE ctid = ANY(ARRAY(
    SELECT ctid FROM retry_commits WHERE began_at < $1 ORDER BY began_at LIMIT $2 FOR UPDATE SKIP LOCKED))
RETURNING 1;

-- name: OUR_TABLES
-- Not `to_regclass`, whose cache may predate the lock that we waited for.
SELECT tablename::text FROM pg_tables
WHERE tablename IN ('retry_format', 'retry_jobs') AND schemaname = ANY(current_schemas(false));

-- name: FORMAT
SELECT version, (to_jsonb(retry_format) ->> 'revision')::bigint FROM retry_format ORDER BY version DESC;

-- name: SCHEMA
SELECT relnamespace::regnamespace FROM pg_class WHERE oid = 'retry_jobs'::regclass;

-- name: LIVE_LEASES
SELECT count(*) FROM retry_jobs WHERE state = 'running' AND state_time > $1;
