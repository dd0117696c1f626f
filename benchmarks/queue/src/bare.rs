//! The least that a queue on PostgreSQL can do: claim a batch, then mark it done.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::{CONCURRENCY, JOBS};

pub async fn drain(url: &str) -> Result<Duration> {
    let client = crate::connect(url).await?;
    let set_up = format!(
        "CREATE TABLE jobs (id bigserial PRIMARY KEY, state text NOT NULL DEFAULT 'queued',
                            due timestamptz NOT NULL DEFAULT now(), args text NOT NULL);
         CREATE INDEX ON jobs (due, id) WHERE state = 'queued';
         INSERT INTO jobs (args) SELECT '{{\"number\":' || n || '}}' FROM generate_series(1, {JOBS}) n;
         ANALYZE jobs"
    );
    client.batch_execute(&set_up).await?;
    let claim = format!(
        "UPDATE jobs SET state = 'running' WHERE id = ANY(ARRAY(
             SELECT id FROM jobs WHERE state = 'queued' AND due <= now()
             ORDER BY due, id LIMIT {CONCURRENCY} FOR UPDATE SKIP LOCKED))
         RETURNING id, args"
    );
    let claim = client.prepare(&claim).await?;
    let complete = client.prepare("UPDATE jobs SET state = 'done' WHERE id = ANY($1)").await?;

    let (start, mut done) = (Instant::now(), 0);
    loop {
        let ids: Vec<i64> = client.query(&claim, &[]).await?.iter().map(|row| row.get(0)).collect();
        if ids.is_empty() {
            ensure!(done == JOBS as u64);
            return Ok(start.elapsed());
        }
        done += client.execute(&complete, &[&ids]).await?;
    }
}
