WITH pushed AS (
    INSERT INTO {schema}.retry_jobs (
        kind, priority, key, unique_value, tags, args, actions, order_position, replaces, meta, secrets,
        created_at, due_at)
    SELECT kind, priority, key, unique_value, tags, args, actions, order_position, replaces, meta, secrets,
        time, greatest(time + delay, not_before)
    FROM json_to_record($1::text::json) AS job(
            kind text, priority smallint, key text, unique_value text, tags text, args text, actions text,
            order_position bigint, replaces smallint, meta text, secrets text,
            now bigint, delay bigint, not_before bigint),
        coalesce(now, (extract(epoch FROM clock_timestamp()) * 1000000)::bigint) AS time
    RETURNING id, kind, priority, key, unique_value, due_at,
        order_position IS NOT NULL AS is_ordered, key IS NULL AND due_at <= created_at AS is_ready),
entry AS (
    INSERT INTO {schema}.retry_waiting (line, kind, is_retry, rank, due_at, job, priority, key, unique_value)
    SELECT CASE WHEN is_ready THEN 'ready' ELSE 'later' END, kind, 0,
        CASE WHEN is_ready THEN -priority::integer ELSE 0 END, due_at, CASE WHEN is_ordered THEN -id ELSE id END,
        priority, key, unique_value
    FROM pushed),
turn AS (
    INSERT INTO {schema}.retry_order (key, kind, is_behind, position, job, is_retry)
    SELECT key, kind, 1, id, id, 0 FROM pushed WHERE is_ordered)
SELECT id FROM pushed, pg_notify('retry_jobs', '')
