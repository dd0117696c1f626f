-- A running job's row goes back to what it was before its claim. A worker of format 1 left the checkpoint
-- of a job that succeeded.
INSERT INTO retry_jobs (
    id, kind, status, version, tries, cancelling, postponed, created_at, due_at, started_at, finished_at,
    on_death_of, key, unique_value, cause_group, worker, tags, progress, actions, args, result, checkpoint, failures)
SELECT id, kind,
    CASE WHEN state <> 'running' THEN state WHEN ended_tries > 0 THEN 'retrying' ELSE 'queued' END,
    claim, ended_tries, cancelling AND state = 'running', is_postponed, created_at,
    CASE WHEN state = 'running' THEN coalesce(started_at, created_at)
         WHEN state NOT IN ('dead', 'cancelled') THEN state_time END,
    started_at, iif(state IN ('succeeded', 'dead', 'cancelled'), state_time, NULL),
    on_death_of, key, unique_value, iif(failures IS NOT NULL OR is_postponed, '', NULL),
    worker, tags, progress, actions, args, result, iif(state = 'succeeded', NULL, checkpoint), failures
FROM (
    SELECT *, max(tries - (state = 'running' AND refunded_claim IS NOT claim), 0) AS ended_tries,
        state IN ('queued', 'running', 'retrying') AND coalesce(progress, '') LIKE '%"postponements":%' AS is_postponed
    FROM retry_old_jobs);

-- The ids of purged jobs are not given out again.
DELETE FROM sqlite_sequence WHERE name = 'retry_jobs';
UPDATE sqlite_sequence SET name = 'retry_jobs' WHERE name = 'retry_old_jobs';
