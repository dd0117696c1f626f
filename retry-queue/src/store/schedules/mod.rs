//! Pushes one job for each tick of a schedule, however many workers ask.

pub(crate) mod schedule;

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use self::schedule::Schedule;
use super::limits::unique;
use super::sql::{row, statements, values};
use super::{Access, Operation, Transaction, jobs, leases, push};
use crate::JobId;
use crate::error::Result;
use crate::time::{self, Micros};

statements!(
    in "common.sql": READ_SCHEDULE, ADOPT_SCHEDULE, LOCK_SCHEDULE, ADVANCE_SCHEDULE, ALL_SCHEDULES,
    IMPORT_SCHEDULE, FORGET_SCHEDULES
);

const MINUTE: Micros = 60_000_000;
/// How often a worker records that it runs a schedule. After three times this long without a
/// record, the schedule counts as having no worker.
const ANNOUNCE_EVERY: Micros = MINUTE;
const FORGET_AFTER: Micros = 30 * 24 * 60 * MINUTE;

pub(crate) struct Tick(pub(crate) Arc<[Schedule]>);

pub(crate) struct Ticked {
    pub(crate) until_next: Duration,
    pub(crate) pushed: Vec<JobId>,
    /// The kind of each tick that was skipped, and its last job, which is unfinished.
    pub(crate) skipped: Vec<(String, JobId)>,
}

row! {
    struct TickState {
        done_until: Micros,
        last_job: Option<JobId>,
        announced_at: Micros,
    }
}

impl Operation for Tick {
    type Output = Ticked;

    const ACCESS: Access = Access::Write;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Ticked> {
        let mut ticked =
            Ticked { until_next: Duration::MAX, pushed: Vec::new(), skipped: Vec::new() };
        for schedule in &*self.0 {
            let (Schedule { job, hash, format_2_hash, text, .. }, now) = (schedule, tx.now());
            let stored =
                tx.query::<TickState>(READ_SCHEDULE, &values![&job.kind, *hash]).await?.pop();
            if stored.is_none() {
                tx.execute(ADOPT_SCHEDULE, &values![&job.kind, *hash, *format_2_hash, text])
                    .await?;
            }
            let is_current = |it: &TickState| {
                it.done_until <= now && (now - it.announced_at).abs() < ANNOUNCE_EVERY
            };
            let next = match stored.filter(is_current).map(|it| schedule.next_after(it.done_until))
            {
                Some(next) if next > now => next,
                _ => advance(tx, schedule, &mut ticked).await?,
            };
            ticked.until_next = ticked.until_next.min(time::between(now, next));
        }
        Ok(ticked)
    }
}

/// Pushes the schedule's job if a tick is due, and returns the time of the next tick. Any number of
/// missed ticks make one job.
async fn advance<T: Transaction>(
    tx: &mut T,
    schedule: &Schedule,
    ticked: &mut Ticked,
) -> Result<Micros> {
    let (Schedule { job, hash, text, .. }, now) = (schedule, tx.now());
    let mut locked: Vec<TickState> =
        tx.query(LOCK_SCHEDULE, &values![&job.kind, *hash, text, now]).await?;
    let TickState { mut done_until, mut last_job, .. } = locked.swap_remove(0);
    if done_until > now {
        // Either a worker that began after this one has ticked, or the clock has stepped back. A small
        // step repeats no tick. After a larger one the ticks go on from now.
        let now = tx.read_clock().await?;
        if done_until > now + MINUTE || done_until >= schedule.next_after(schedule.next_after(now))
        {
            done_until = now;
            // The last job's due time came from the clock before it stepped back. If that time is
            // now in the future, the job must not make the schedule skip ticks.
            let last = unfinished(tx, last_job).await?;
            last_job = last_job.filter(|_| last.is_none_or(|(_, due_at)| due_at <= now));
        }
    }
    if schedule.next_after(done_until) <= now {
        done_until = now;
        if let Some((id, _)) = unfinished(tx, last_job).await? {
            ticked.skipped.push((job.kind.clone(), id));
        } else {
            last_job = push::push(tx, &[job]).await?.pop();
            ticked.pushed.extend(last_job);
        }
    }
    let next = schedule.next_after(done_until);
    tx.execute(ADVANCE_SCHEDULE, &values![&job.kind, *hash, done_until, next, last_job]).await?;
    Ok(next)
}

/// The id and due time of `job`, or of the duplicate that it was merged into, if that is
/// unfinished. A job that no worker can decode may never finish, so it does not count.
async fn unfinished<T: Transaction>(
    tx: &mut T,
    job: Option<JobId>,
) -> Result<Option<(JobId, Micros)>> {
    let ids = unique::follow_merges(tx, job.as_slice()).await?;
    let head = jobs::heads(tx, &ids).await?.into_values().find(|head| !head.status.is_finished());
    let Some(job) = head.map(|head| head.entry()) else { return Ok(None) };
    // A worker that can decode the job may have claimed it since.
    let counts = !job.undecodable || !leases::running(tx, Some(&ids)).await?.is_empty();
    Ok(counts.then_some((job.job, job.due_at)))
}

pub(super) async fn forget_unannounced<T: Transaction>(tx: &mut T) -> Result<()> {
    tx.execute(FORGET_SCHEDULES, &values![tx.now() - FORGET_AFTER]).await
}

row! {
    /// A schedule's row, which is also its line in an export.
    #[derive(Debug, Serialize, Deserialize)]
    #[serde(deny_unknown_fields)]
    pub struct StoredSchedule {
        pub(crate) kind: String,
        /// As text, since many JSON tools would round it.
        #[serde(with = "as_text")]
        hash: i64,
        pub(crate) line: String,
        done_until: Micros,
        pub(crate) next_tick_at: Micros,
        pub(crate) last_job: Option<JobId>,
        announced_at: Micros,
    }
}

impl StoredSchedule {
    pub(crate) fn has_worker(&self, now: Micros) -> bool {
        now - self.announced_at < 3 * ANNOUNCE_EVERY
    }
}

mod as_text {
    use serde::{Deserialize, Deserializer, Serializer, de};

    #[allow(clippy::trivially_copy_pass_by_ref, reason = "serde passes the field by reference")]
    pub(super) fn serialize<S: Serializer>(number: &i64, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(number)
    }

    pub(super) fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<i64, D::Error> {
        String::deserialize(from)?.parse().map_err(de::Error::custom)
    }
}

/// In the order of their next ticks.
pub(crate) struct AllSchedules;

impl Operation for AllSchedules {
    type Output = Vec<StoredSchedule>;

    const ACCESS: Access = Access::Read;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Vec<StoredSchedule>> {
        tx.query(ALL_SCHEDULES, &values![tx.now() - FORGET_AFTER]).await
    }
}

/// Imports a schedule, unless the store already has it.
pub(super) async fn import<T: Transaction>(
    tx: &mut T,
    schedule: &StoredSchedule,
    last_job: Option<JobId>,
) -> Result<()> {
    let StoredSchedule { kind, hash, line, done_until, next_tick_at, announced_at, .. } = schedule;
    let values = values![kind, *hash, line, *done_until, *next_tick_at, last_job, *announced_at];
    tx.execute(IMPORT_SCHEDULE, &values).await
}
