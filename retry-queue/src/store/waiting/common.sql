-- name: LEASE_ENDS
SELECT kinds, ends_at, length FROM retry_leases;
