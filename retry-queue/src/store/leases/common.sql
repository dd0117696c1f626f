-- name: ADD_LEASE
INSERT INTO retry_leases (token, ends_at, length, started_at, worker, kinds, jobs, places)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8);

-- name: ALL_LEASES
SELECT token, ends_at, length, watched_for, started_at, worker, kinds, jobs FROM retry_leases;

-- name: LEASE_ENDS
SELECT token, kinds, ends_at, length FROM retry_leases;
