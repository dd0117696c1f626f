-- The table is altered in place, so that it keeps its owner, its grants and what refers to it.
ALTER TABLE retry_jobs RENAME state TO status;
ALTER TABLE retry_jobs RENAME state_time TO due_at;
ALTER TABLE retry_jobs RENAME claim TO version;
ALTER TABLE retry_jobs
    SET (fillfactor = 45),
    RESET (autovacuum_vacuum_scale_factor, autovacuum_vacuum_threshold, vacuum_index_cleanup),
    ALTER due_at DROP NOT NULL,
    ADD finished_at bigint,
    ADD absorbed_at bigint,
    ADD failed_at bigint,
    ADD follows bigint,
    ADD order_position bigint,
    ADD replaces smallint NOT NULL DEFAULT 0,
    ADD meta text,
    ADD secrets text,
    ADD priority smallint NOT NULL DEFAULT 0,
    ADD postponed smallint NOT NULL DEFAULT 0,
    ADD cause_group text COLLATE "C",
    ADD cause text COLLATE "C",
    ADD error_text text;
ALTER INDEX retry_jobs_pkey RESET (fillfactor);

-- One rewrite, which leaves no dead rows as an UPDATE would. A running job's row goes back to what it was
-- before its claim. A worker of format 1 left the checkpoint of a job that succeeded.
ALTER TABLE retry_jobs
    ALTER status TYPE text COLLATE "C" USING CASE
        WHEN status <> 'running' THEN status
        WHEN tries > (refunded_claim IS DISTINCT FROM version)::integer THEN 'retrying' ELSE 'queued' END,
    ALTER tries TYPE bigint
        USING greatest(tries - (status = 'running' AND refunded_claim IS DISTINCT FROM version)::integer, 0),
    ALTER cancelling TYPE integer USING (cancelling = 1 AND status = 'running')::integer,
    ALTER due_at TYPE bigint USING CASE
        WHEN status = 'running' THEN coalesce(started_at, created_at)
        WHEN status NOT IN ('dead', 'cancelled') THEN due_at END,
    ALTER finished_at TYPE bigint USING CASE WHEN status IN ('succeeded', 'dead', 'cancelled') THEN due_at END,
    ALTER postponed TYPE smallint USING (status IN ('queued', 'running', 'retrying')
        AND coalesce(progress, '') LIKE '%"postponements":%')::integer,
    ALTER cause_group TYPE text COLLATE "C"
        USING CASE WHEN failures IS NOT NULL OR progress LIKE '%"postponements":%' THEN '' END,
    ALTER checkpoint TYPE text USING CASE WHEN status <> 'succeeded' THEN checkpoint END;

ALTER TABLE retry_jobs
    DROP parked, DROP alone, DROP holder, DROP lease, DROP watched_lease, DROP watched_for,
    DROP refunded_claim, DROP yields_until;
