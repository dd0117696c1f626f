//! Asks when there will be work, without taking a write lock.

use std::sync::Arc;
use std::time::Duration;

use super::claim::Claimant;
use super::kinds;
use super::sql::{Dialect, Value};
use super::{Access, Operation, Transaction};
use crate::State;
use crate::error::Result;
use crate::time::{self, Micros};

macro_rules! earliest_in_each_line {
    ($kinds:literal) => {
        concat!(
            "SELECT line.column1 AS state, line.column2 AS parked, min((
                 SELECT state_time FROM retry_jobs
                 WHERE state = line.column1 AND kind = known.value AND parked = line.column2
                 ORDER BY state_time LIMIT 1)) AS state_time
             FROM (VALUES ('queued', 0), ('retrying', 0), ('running', 0), ('queued', 1), ('retrying', 1))
                 AS line, ", $kinds, "
             GROUP BY line.column1, line.column2"
        )
    };
}

pub(crate) struct Peek(pub(crate) Arc<Claimant>);

#[derive(Default)]
pub(crate) struct Outlook {
    pub(crate) until_due: Option<Duration>,
    /// `None` if no job is running, on any worker.
    pub(crate) until_lapse: Option<Duration>,
    /// Some are due, and wait for a key or for their rate.
    pub(crate) has_held_jobs: bool,
}

impl Operation for Peek {
    type Output = Outlook;

    const ACCESS: Access = Access::Read;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Outlook> {
        let (holds, now) = (kinds::holds(tx).await?, tx.now());
        let (mut free, mut outlook) = (Vec::new(), Outlook::default());
        for (&kind, interval) in self.0.kinds.iter().zip(&self.0.intervals) {
            let hold = holds.get(kind).copied().unwrap_or_default();
            let opens_at =
                interval.map_or(now, |interval| kinds::next_start(hold.next_start, interval, now));
            if hold.is_paused || opens_at > now {
                outlook.add(tx, vec![kind], Some(opens_at).filter(|_| !hold.is_paused)).await?;
            } else {
                free.push(kind);
            }
        }
        outlook.add(tx, free, Some(now)).await?;
        Ok(outlook)
    }
}

impl Outlook {
    /// No job of these kinds can start before `opens_at`, or at all if that is `None`.
    async fn add<T: Transaction>(
        &mut self,
        tx: &mut T,
        kinds: Vec<&str>,
        opens_at: Option<Micros>,
    ) -> Result<()> {
        let sql = match T::DIALECT {
            Dialect::Sqlite => earliest_in_each_line!("json_each($1) AS known"),
            #[cfg(feature = "postgres")]
            Dialect::Postgres => earliest_in_each_line!("unnest($1) AS known(value)"),
        };
        let now = tx.now();
        let sooner = |known: Option<Duration>, time| {
            known.into_iter().chain([time::between(now, time)]).min()
        };
        for mut row in tx.query(sql, &[Value::Texts(kinds)]).await? {
            let Some(state_time) = row.take::<Option<Micros>>("state_time")? else { continue };
            match (row.take("state")?, row.take("parked")?, opens_at) {
                (State::Running, ..) => self.until_lapse = sooner(self.until_lapse, state_time),
                (_, _, None) => {}
                (_, true, _) => self.has_held_jobs = true,
                (_, false, Some(opens_at)) => {
                    self.has_held_jobs |= state_time <= now;
                    self.until_due = sooner(self.until_due, state_time.max(opens_at));
                }
            }
        }
        Ok(())
    }
}
