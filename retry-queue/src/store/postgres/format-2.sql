-- `version` stays 1, as programs of format 1 can use these tables.
ALTER TABLE retry_format ADD COLUMN revision bigint;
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
