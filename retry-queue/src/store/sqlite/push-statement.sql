INSERT INTO retry_jobs (
    kind, priority, key, unique_value, tags, args, actions, order_position, replaces, meta, secrets, created_at, due_at)
SELECT job ->> 'kind', job ->> 'priority', job ->> 'key', job ->> 'unique_value', job ->> 'tags', job ->> 'args',
    job ->> 'actions', job ->> 'order_position', job ->> 'replaces', job ->> 'meta', job ->> 'secrets', job ->> 'now',
    max((job ->> 'now') + (job ->> 'delay'), job ->> 'not_before')
FROM (SELECT ? AS job) RETURNING id
