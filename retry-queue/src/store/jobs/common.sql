-- name: SAVE_CHECKPOINT
UPDATE retry_jobs SET checkpoint = $3 WHERE id = $1 AND version = $2 RETURNING id;
