//! The statements that only PostgreSQL has.

use crate::store::insert::inserted_columns;

// In these two, `schema.` stands for the queue's, and `schema_as_text.` for the same inside quotes.

pub(super) const PUSH: &str = "\
    WITH pushed AS ( \
        INSERT INTO schema.retry_jobs (kind, key, tags, args, actions, created_at, state_time) \
        SELECT kind, key, tags, args, actions, time, time + delay \
        FROM json_to_record($1::text::json) \
                AS job(kind text, key text, tags text, args text, actions text, now bigint, delay bigint), \
            coalesce(now, (extract(epoch FROM clock_timestamp()) * 1000000)::bigint) AS time \
        RETURNING id) \
    SELECT id FROM pushed, pg_notify('retry_jobs', '')";

/// The conflict may wait for another transaction, whose job this statement then cannot see. So the value
/// is free only if its row is still as this statement sees it.
pub(super) const PUSH_UNIQUE: &str = "\
    WITH job AS MATERIALIZED ( \
        SELECT *, nextval('schema_as_text.retry_jobs_id_seq') AS id \
        FROM json_to_record($1::text::json) AS job( \
                kind text, key text, tags text, args text, actions text, unique_value text, now bigint, delay bigint), \
            coalesce(now, (extract(epoch FROM clock_timestamp()) * 1000000)::bigint) AS time), \
    holder AS ( \
        INSERT INTO schema.retry_unique AS taken (kind, value, job) SELECT kind, unique_value, id FROM job \
        ON CONFLICT (kind, value) DO UPDATE SET (job, revision) = ( \
            SELECT CASE WHEN is_free THEN excluded.job ELSE taken.job END, taken.revision + is_free::int \
            FROM (SELECT EXISTS ( \
                SELECT FROM schema.retry_unique AS seen \
                WHERE (seen.kind, seen.value, seen.job, seen.revision) \
                        = (taken.kind, taken.value, taken.job, taken.revision) \
                    AND NOT EXISTS (SELECT FROM schema.retry_jobs \
                        WHERE id = seen.job AND state IN ('queued', 'running', 'retrying') \
                            AND coalesce(progress, '') NOT LIKE '%\"undecodable\":true%'))) AS found(is_free)) \
        RETURNING job AS id), \
    pushed AS ( \
        INSERT INTO schema.retry_jobs (id, kind, key, tags, args, actions, unique_value, created_at, state_time) \
        SELECT id, kind, key, tags, args, actions, unique_value, time, time + delay FROM job JOIN holder USING (id)) \
    SELECT id FROM holder, pg_notify('retry_jobs', '')";

pub(super) const INSERT: &str = concat!(
    "INSERT INTO retry_jobs (id, ",
    inserted_columns!(),
    ")
     SELECT coalesce(id, nextval((SELECT pg_get_serial_sequence('retry_jobs', 'id')::regclass))), ",
    inserted_columns!(),
    "
     FROM unnest($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20)
         AS job(id, ",
    inserted_columns!(),
    ")
     RETURNING id"
);

pub(super) const RESERVE_IDS: &str = "
    SELECT setval(ids, greatest($1, nextval(ids)))
    FROM pg_get_serial_sequence('retry_jobs', 'id') AS ids";

pub(super) const SETTLE: &str = "
    UPDATE retry_jobs AS job SET
        state = CASE WHEN cancelling = 1 AND ended.state <> 'succeeded'
                     THEN 'cancelled' ELSE ended.state END,
        state_time = CASE WHEN cancelling = 1 THEN $10 ELSE ended.state_time END,
        claim = job.claim + 1, cancelling = 0, tries = ended.tries, alone = ended.alone,
        progress = ended.progress, result = ended.result,
        failures = coalesce(ended.failures, job.failures),
        checkpoint = CASE WHEN ended.state = 'succeeded' THEN NULL ELSE checkpoint END
    FROM unnest($1, $2, $3, $4, $5, $6, $7, $8, $9)
        AS ended(id, claim, state, state_time, tries, alone, progress, result, failures)
    WHERE job.id = ended.id AND job.claim = ended.claim
    RETURNING job.id";

pub(super) const DUE: &str = "
    SELECT line.position - 1 AS line, job.*
    FROM unnest($1, $2, $3, $4) WITH ORDINALITY AS line(state, kind, after_time, after_id, position),
        LATERAL (
            SELECT id, state_time, key, alone, yields_until FROM retry_jobs
            WHERE state = line.state AND kind = line.kind AND parked = 0 AND state_time <= $5
                AND (state_time, id) > (line.after_time, line.after_id)
            ORDER BY state_time, id LIMIT $6
            FOR UPDATE SKIP LOCKED) AS job";

/// Hops along the key's index from one kind to the next, however many jobs each has.
pub(super) const FIRSTS_IN_LINE: &str = r#"
    WITH RECURSIVE firsts(key, state, kind, id, state_time, parked, yields_until) AS (
        SELECT free.key COLLATE "C", line.state COLLATE "C", '' COLLATE "C",
            NULL::bigint, 0::bigint, 0, 0::bigint
        FROM unnest($1) AS free(key), unnest(ARRAY['queued', 'retrying']) AS line(state)
        WHERE (SELECT id FROM retry_jobs WHERE key = free.key AND state = 'running'
               ORDER BY kind, state_time LIMIT 1) IS NULL
      UNION ALL
        SELECT previous.key, previous.state, next.*
        FROM firsts AS previous, LATERAL (
            SELECT kind, id, state_time, parked, yields_until FROM retry_jobs
            WHERE key = previous.key AND state = previous.state AND kind > previous.kind
            ORDER BY kind, state_time, id LIMIT 1) AS next)
    SELECT key, kind, id, state_time, parked, yields_until FROM firsts WHERE id IS NOT NULL"#;
