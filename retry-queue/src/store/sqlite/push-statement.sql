INSERT INTO retry_jobs (kind, priority, key, unique_value, tags, args, actions, created_at, due_at)
SELECT job ->> 'kind', job ->> 'priority', job ->> 'key', job ->> 'unique_value', job ->> 'tags', job ->> 'args',
    job ->> 'actions', job ->> 'now', (job ->> 'now') + (job ->> 'delay')
FROM (SELECT ? AS job) RETURNING id
