INSERT INTO retry_waiting (line, kind, is_retry, due_at, job, alone, key, unique_value)
SELECT CASE WHEN key IS NULL AND state_time <= created_at THEN 'ready' ELSE 'later' END,
    kind, (state = 'retrying')::integer, state_time, id, alone, key, unique_value
FROM retry_old_jobs WHERE state <> 'running';

-- A running job keeps its lease, and so its key, until another worker takes it over. If the lease is live,
-- this migration is what stops its worker, so the try is refunded.
INSERT INTO retry_leases (token, ends_at, length, kinds, jobs)
SELECT -id, state_time, coalesce(lease, 15000000), json_build_array(kind),
    json_build_array(json_build_array(id, claim,
        refunded_claim IS NOT DISTINCT FROM claim OR state_time > extract(epoch FROM now()) * 1000000))
FROM retry_old_jobs WHERE state = 'running';

INSERT INTO retry_locks (name, kind, job)
SELECT key, '', id FROM retry_old_jobs WHERE state = 'running' AND key IS NOT NULL
UNION ALL
SELECT unique_value, kind, id FROM retry_old_jobs WHERE state = 'running' AND unique_value IS NOT NULL
ON CONFLICT DO NOTHING;

DROP TABLE retry_old_jobs;

-- The new tables take the owner and the grants of `retry_jobs`. What was an update of a job's row is now
-- also an insert or a delete in them.
DO $$
DECLARE
    jobs pg_class := (SELECT pg_class FROM pg_class WHERE oid = 'retry_jobs'::regclass);
    name text;
    granted record;
BEGIN
    FOREACH name IN ARRAY ARRAY[
        'retry_waiting', 'retry_order', 'retry_leases', 'retry_locks', 'retry_key_holds', 'retry_merges', 'retry_commits',
        'retry_counts'
    ] LOOP
        EXECUTE format('ALTER TABLE %I OWNER TO %s', name, jobs.relowner::regrole);
        FOR granted IN SELECT * FROM aclexplode(jobs.relacl) LOOP
            EXECUTE format('GRANT %s ON %I TO %s',
                CASE granted.privilege_type WHEN 'UPDATE' THEN 'INSERT, UPDATE, DELETE' ELSE granted.privilege_type END,
                name, CASE WHEN granted.grantee = 0 THEN 'PUBLIC' ELSE granted.grantee::regrole::text END);
        END LOOP;
    END LOOP;
END $$;

ANALYZE retry_jobs;
