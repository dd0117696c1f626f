-- The new tables go beside the old ones, wherever on the search path those are.
SELECT set_config('search_path', relnamespace::regnamespace::text, true)
FROM pg_class WHERE oid = 'retry_jobs'::regclass;

-- A publication refuses an update to a table that has no replica identity.
ALTER TABLE retry_format ADD COLUMN revision bigint, REPLICA IDENTITY FULL;
UPDATE retry_format SET revision = 2;

-- Programs of format 1 leave these columns as they are, so each says what it is true of.

-- The token of the request that made the claim, plus `claim`.
ALTER TABLE retry_jobs ADD COLUMN holder bigint;
-- The length of the holder's lease.
ALTER TABLE retry_jobs ADD COLUMN lease bigint;
-- The `state_time` that was found lapsed, and for how long it has been watched.
ALTER TABLE retry_jobs ADD COLUMN watched_lease bigint;
ALTER TABLE retry_jobs ADD COLUMN watched_for bigint;
-- The `claim` whose try has been given back.
ALTER TABLE retry_jobs ADD COLUMN refunded_claim bigint;
-- Until then the job leaves its free key to an earlier one.
ALTER TABLE retry_jobs ADD COLUMN yields_until bigint;

-- JSON that the job has saved.
ALTER TABLE retry_jobs ADD COLUMN checkpoint text;
-- Who pushed, relaunched or cancelled it: a line of JSON each.
ALTER TABLE retry_jobs ADD COLUMN actions text;
ALTER TABLE retry_jobs ADD COLUMN unique_value text COLLATE "C";
-- The job whose `on_dead` pushed it.
ALTER TABLE retry_jobs ADD COLUMN on_death_of bigint;

-- The job that last took each unique value. It holds the value only while it is unfinished, so no
-- worker has to write here. `revision` grows whenever the value is taken.
CREATE TABLE retry_unique (
    kind     text COLLATE "C" NOT NULL,
    value    text COLLATE "C" NOT NULL,
    job      bigint NOT NULL,
    revision bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (kind, value)
);

-- A row for each kind that has been paused or has a rate.
CREATE TABLE retry_kinds (
    kind       text COLLATE "C" PRIMARY KEY,
    paused     bigint NOT NULL DEFAULT 0,
    next_start bigint
);

CREATE TABLE retry_schedules (
    kind       text COLLATE "C" NOT NULL,
    -- A hash of the arguments.
    name       bigint NOT NULL,
    schedule   text NOT NULL,
    -- Every tick until then has been seen to.
    done_until bigint NOT NULL,
    next_tick  bigint NOT NULL,
    last_job   bigint,
    PRIMARY KEY (kind, name)
);

CREATE FUNCTION retry_unique_remove() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('DELETE FROM %I.retry_unique WHERE kind = $1 AND value = $2 AND job = $3', TG_TABLE_SCHEMA)
    USING old.kind, old.unique_value, old.id;
    RETURN NULL;
END $$;

CREATE TRIGGER retry_unique_remove AFTER DELETE ON retry_jobs
FOR EACH ROW WHEN (old.unique_value IS NOT NULL) EXECUTE FUNCTION retry_unique_remove();

-- They take the owner and the grants of `retry_jobs`.
DO $$
DECLARE
    jobs pg_class := (SELECT pg_class FROM pg_class WHERE oid = 'retry_jobs'::regclass);
    name text;
    granted record;
BEGIN
    EXECUTE format('ALTER FUNCTION retry_unique_remove OWNER TO %s', jobs.relowner::regrole);
    FOREACH name IN ARRAY ARRAY['retry_unique', 'retry_kinds', 'retry_schedules'] LOOP
        EXECUTE format('ALTER TABLE %I OWNER TO %s', name, jobs.relowner::regrole);
        FOR granted IN SELECT * FROM aclexplode(jobs.relacl) LOOP
            EXECUTE format('GRANT %s ON %I TO %s', granted.privilege_type, name,
                CASE WHEN granted.grantee = 0 THEN 'PUBLIC' ELSE granted.grantee::regrole::text END);
        END LOOP;
    END LOOP;
END $$;
