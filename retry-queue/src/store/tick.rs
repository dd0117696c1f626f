//! Pushes one job for each tick of a schedule, however many workers ask.

use std::sync::Arc;
use std::time::Duration;

use super::sql::{Row, Value};
use super::{Access, Operation, Transaction, insert};
use crate::error::Result;
use crate::schedule::Schedule;
use crate::time::{self, Micros};
use crate::{JobId, State};

const READ: &str = "SELECT done_until, schedule FROM retry_schedules WHERE kind = $1 AND name = $2";

/// A new schedule starts at its next tick.
const LOCK: &str = "
    INSERT INTO retry_schedules (kind, name, schedule, done_until, next_tick) VALUES ($1, $2, $3, $4, $4)
    ON CONFLICT (kind, name) DO UPDATE SET schedule = $3 RETURNING done_until, last_job";

/// A job that no worker can decode may never finish, so it does not count.
const STATE: &str = "
    SELECT state FROM retry_jobs WHERE id = $1 AND coalesce(progress, '') NOT LIKE '%\"undecodable\":true%'";

const ADVANCE: &str = "
    UPDATE retry_schedules SET done_until = $3, next_tick = $4, last_job = $5 WHERE kind = $1 AND name = $2";

pub(crate) struct Tick(pub(crate) Arc<[Schedule]>);

pub(crate) struct Ticked {
    pub(crate) until_next: Duration,
    pub(crate) pushed: Vec<JobId>,
    /// The kind of each tick that was skipped, and its last job, which is unfinished.
    pub(crate) skipped: Vec<(String, JobId)>,
}

impl Operation for Tick {
    type Output = Ticked;

    const ACCESS: Access = Access::Write;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Ticked> {
        let mut ticked =
            Ticked { until_next: Duration::MAX, pushed: Vec::new(), skipped: Vec::new() };
        for schedule in &*self.0 {
            let name = [schedule.job.kind.as_str().into(), schedule.name.into()];
            let next = match tx
                .query(READ, &name)
                .await?
                .pop()
                .map(|row| next_tick(row, schedule))
                .transpose()?
            {
                Some(Some(next)) if next > tx.now() => next,
                _ => advance(tx, schedule, &mut ticked).await?,
            };
            ticked.until_next = ticked.until_next.min(time::between(tx.now(), next));
        }
        Ok(ticked)
    }
}

/// `None` if the row is of another text, and so must be written.
fn next_tick(mut row: Row, schedule: &Schedule) -> Result<Option<Micros>> {
    let is_current = row.take::<String>("schedule")? == schedule.text;
    Ok(Some(schedule.next_after(row.take("done_until")?)).filter(|_| is_current))
}

/// Returns the next tick. Any number that were missed make one job.
async fn advance<T: Transaction>(
    tx: &mut T,
    schedule: &Schedule,
    ticked: &mut Ticked,
) -> Result<Micros> {
    let (kind, now) = (schedule.job.kind.as_str(), tx.now());
    let values = [kind.into(), schedule.name.into(), schedule.text.as_str().into(), now.into()];
    let mut row = tx.query(LOCK, &values).await?.swap_remove(0);
    let (mut done_until, mut last_job): (Micros, Option<JobId>) =
        (row.take("done_until")?, row.take("last_job")?);
    if schedule.next_after(done_until) <= now {
        done_until = now;
        let state = tx.query(STATE, &[Value::Int(last_job.map(i64::from))]).await?.pop();
        match last_job.zip(state.map(|mut row| row.take::<State>("state")).transpose()?) {
            Some((id, state)) if !state.is_finished() => ticked.skipped.push((kind.to_owned(), id)),
            _ => {
                last_job = insert::insert(tx, std::slice::from_ref(&schedule.job)).await?.pop();
                ticked.pushed.extend(last_job);
            }
        }
    }
    let next = schedule.next_after(done_until);
    let values = [
        kind.into(),
        schedule.name.into(),
        done_until.into(),
        next.into(),
        Value::Int(last_job.map(i64::from)),
    ];
    tx.query(ADVANCE, &values).await?;
    Ok(next)
}
