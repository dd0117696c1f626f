CREATE TABLE retry_jobs (
    id             INTEGER PRIMARY KEY AUTOINCREMENT,
    kind           TEXT NOT NULL,
    -- Never 'running': a claim leaves this row as it is, and lists the job in a lease.
    -- 'merged' once a duplicate has taken the job's place.
    status         TEXT NOT NULL DEFAULT 'queued',
    -- Grows whenever a claim ends. A worker's write names the version that it claimed.
    version        INTEGER NOT NULL DEFAULT 0,
    tries          INTEGER NOT NULL DEFAULT 0,
    priority       INTEGER NOT NULL DEFAULT 0,
    cancelling     INTEGER NOT NULL DEFAULT 0,
    postponed      INTEGER NOT NULL DEFAULT 0,
    created_at     INTEGER NOT NULL,
    -- NULL once it is dead or cancelled. A success leaves it, and retention finds the job by it.
    due_at         INTEGER,
    started_at     INTEGER,
    finished_at    INTEGER,
    -- When it last absorbed a push.
    absorbed_at    INTEGER,
    on_death_of    INTEGER,
    -- The job whose `then` pushed it.
    follows        INTEGER,
    -- NULL unless it is `ordered`. Lower goes first, and 0 stands for its id.
    order_position INTEGER,
    -- Whether the job is to replace a waiting duplicate.
    replaces       INTEGER NOT NULL DEFAULT 0,
    key            TEXT,
    unique_value   TEXT,
    -- The time and cause of the latest failure or postponement. The group is '' until a migration
    -- has worked it out.
    failed_at      INTEGER,
    cause_group    TEXT,
    cause          TEXT,
    -- In lower case, to search in.
    error_text     TEXT,
    worker         TEXT,
    -- These hold JSON. `actions` holds one line of JSON for each action or earlier ending.
    tags           TEXT,
    meta           TEXT,
    secrets        TEXT,
    progress       TEXT,
    actions        TEXT,
    args           TEXT NOT NULL,
    result         TEXT,
    checkpoint     TEXT,
    failures       TEXT
) STRICT;
