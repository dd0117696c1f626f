-- No index may name a column that a success changes.
CREATE INDEX retry_jobs_by_kind ON retry_jobs (kind, due_at, id);
CREATE INDEX retry_jobs_with_key ON retry_jobs (key) WHERE key IS NOT NULL;
CREATE INDEX retry_jobs_by_cause ON retry_jobs (cause_group) WHERE cause_group IS NOT NULL;
CREATE INDEX retry_jobs_by_tag ON retry_jobs USING gin ((tags::jsonb)) WHERE tags IS NOT NULL;

CREATE TABLE retry_waiting (
    due_at       bigint NOT NULL,
    job          bigint NOT NULL,
    rank         integer NOT NULL DEFAULT 0,
    is_retry     smallint NOT NULL,
    priority     smallint NOT NULL DEFAULT 0,
    alone        smallint NOT NULL DEFAULT 0,
    undecodable  smallint NOT NULL DEFAULT 0,
    was_offered  smallint NOT NULL DEFAULT 0,
    line         text COLLATE "C" NOT NULL,
    kind         text COLLATE "C" NOT NULL,
    key          text COLLATE "C",
    unique_value text COLLATE "C",
    hidden_until bigint,
    PRIMARY KEY (line, kind, is_retry, rank, due_at, job)
) WITH (
    -- Claims step over dead index entries until a vacuum, however many jobs wait.
    autovacuum_vacuum_scale_factor = 0.01,
    autovacuum_vacuum_threshold = 5000,
    vacuum_index_cleanup = on,
    -- A vacuum that truncates the file would lock the workers out.
    vacuum_truncate = off
);

CREATE INDEX retry_waiting_twins ON retry_waiting (kind, unique_value, job)
    WHERE unique_value IS NOT NULL AND undecodable = 0;

CREATE INDEX retry_waiting_urgent ON retry_waiting (kind, due_at) WHERE line = 'later' AND priority > 0;

CREATE TABLE retry_leases (
    token       bigint PRIMARY KEY,
    ends_at     bigint NOT NULL,
    length      bigint NOT NULL,
    watched_for bigint,
    started_at  bigint,
    worker      text,
    kinds       text NOT NULL,
    jobs        text NOT NULL,
    places      text
) WITH (vacuum_truncate = off);

-- A lease is too short-lived to be worth compressing.
ALTER TABLE retry_leases ALTER jobs SET STORAGE EXTERNAL;

CREATE TABLE retry_order (
    position  bigint NOT NULL,
    job       bigint NOT NULL,
    is_behind smallint NOT NULL,
    is_retry  smallint NOT NULL,
    key       text COLLATE "C" NOT NULL,
    kind      text COLLATE "C" NOT NULL,
    PRIMARY KEY (key, kind, is_behind, position, job)
) WITH (autovacuum_vacuum_scale_factor = 0.01, vacuum_index_cleanup = on, vacuum_truncate = off);

CREATE TABLE retry_locks (
    job  bigint NOT NULL,
    name text COLLATE "C" NOT NULL,
    kind text COLLATE "C" NOT NULL,
    PRIMARY KEY (name, kind)
) WITH (vacuum_truncate = off);

CREATE TABLE retry_key_holds (
    ends_at    bigint NOT NULL,
    rate_until bigint NOT NULL,
    kind       text COLLATE "C" NOT NULL,
    key        text COLLATE "C" NOT NULL,
    PRIMARY KEY (kind, key)
) WITH (vacuum_truncate = off);

-- The condition is always true. It keeps the planner from using this index to look for a key.
CREATE INDEX retry_key_holds_by_end ON retry_key_holds (kind, ends_at) WHERE ends_at > 0;

CREATE TABLE retry_merges (job bigint PRIMARY KEY, survivor bigint NOT NULL);
CREATE INDEX retry_merges_by_survivor ON retry_merges (survivor);

-- Says whether a transaction committed, when the server's answer was lost.
CREATE TABLE retry_commits (
    began_at  bigint NOT NULL,
    token     bigint NOT NULL,
    committed boolean NOT NULL,
    PRIMARY KEY (began_at, token)
);

CREATE TABLE retry_counts (
    counted_at bigint NOT NULL,
    bytes      bigint NOT NULL,
    token      text COLLATE "C" PRIMARY KEY,
    change     text NOT NULL,
    jobs       text NOT NULL
);
