WITH pushed AS (
    INSERT INTO {schema}.retry_jobs (kind, priority, key, unique_value, tags, args, actions, created_at, due_at)
    SELECT kind, priority, key, unique_value, tags, args, actions, time, time + delay
    FROM json_to_record($1::text::json) AS job(
            kind text, priority smallint, key text, unique_value text, tags text, args text, actions text,
            now bigint, delay bigint),
        coalesce(now, (extract(epoch FROM clock_timestamp()) * 1000000)::bigint) AS time
    RETURNING id, kind, priority, key, unique_value, created_at, due_at),
entry AS (
    INSERT INTO {schema}.retry_waiting (line, kind, is_retry, due_at, job, priority, key, unique_value)
    SELECT CASE WHEN key IS NULL AND priority = 0 AND due_at <= created_at THEN 'ready' ELSE 'later' END,
        kind, 0, due_at, id, priority, key, unique_value
    FROM pushed)
SELECT id FROM pushed, pg_notify('retry_jobs', '')
