-- Each write of an older program names a table or a column that is gone after this, and so fails.
UPDATE retry_format SET version = 3, revision = 3;

DROP TRIGGER retry_tags_add;
DROP TRIGGER retry_tags_remove;
DROP TRIGGER retry_unique_take;
DROP TRIGGER retry_unique_remove;
DROP TABLE retry_unique;

ALTER TABLE retry_kinds RENAME COLUMN kind TO name;
ALTER TABLE retry_kinds ADD COLUMN spacing INTEGER;

ALTER TABLE retry_schedules RENAME COLUMN name TO hash;
ALTER TABLE retry_schedules RENAME COLUMN schedule TO line;
ALTER TABLE retry_schedules RENAME COLUMN next_tick TO next_tick_at;
ALTER TABLE retry_schedules ADD COLUMN announced_at INTEGER NOT NULL DEFAULT 0;
UPDATE retry_schedules SET announced_at = unixepoch() * 1000000;

ALTER TABLE retry_jobs RENAME TO retry_old_jobs;
