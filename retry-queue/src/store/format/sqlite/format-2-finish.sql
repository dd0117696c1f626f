INSERT INTO retry_waiting (line, kind, is_retry, due_at, job, alone, key, unique_value)
SELECT iif(key IS NULL AND state_time <= created_at, 'ready', 'later'),
    kind, state = 'retrying', state_time, id, alone, key, unique_value
FROM retry_old_jobs WHERE state IN ('queued', 'retrying');

-- A running job keeps its lease, and so its key, until another worker takes it over. If the lease is live,
-- this migration is what stops its worker, so the try is refunded.
INSERT INTO retry_leases (token, ends_at, length, kinds, jobs)
SELECT -id, state_time, coalesce(lease, 15000000), json_array(kind),
    json_array(json_array(id, claim,
        json(iif(refunded_claim IS claim OR state_time > unixepoch() * 1000000, 'true', 'false'))))
FROM retry_old_jobs WHERE state = 'running';

INSERT OR IGNORE INTO retry_locks
SELECT key, '', id FROM retry_old_jobs WHERE state = 'running' AND key IS NOT NULL
UNION ALL
SELECT unique_value, kind, id FROM retry_old_jobs WHERE state = 'running' AND unique_value IS NOT NULL;

DROP TABLE retry_old_jobs;
