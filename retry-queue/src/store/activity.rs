//! How many jobs ended lately, and how many come due soon, in equal spans of time.

use std::time::{Duration, SystemTime};

use super::names::KindsInUse;
use super::sql::Value;
use super::{Access, Operation, Transaction};
use crate::State;
use crate::error::Result;
use crate::time::{self, Micros};

/// A range of the index for each kind. To group all the rows by their span would sort them.
const COUNT: &str = "
    SELECT count(*) AS jobs FROM retry_jobs
    WHERE state = $1 AND kind = ANY($2) AND parked IN (0, 1) AND state_time >= $3 AND state_time < $4";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct CountActivity {
    pub(crate) span: Duration,
    /// The spans before the present one, and after it.
    pub(crate) before: u16,
    pub(crate) after: u16,
}

pub(crate) type Activity = Vec<Span>;

pub(crate) struct Span {
    pub(crate) start: SystemTime,
    pub(crate) jobs: Vec<(State, u64)>,
}

impl Operation for CountActivity {
    type Output = Activity;

    const ACCESS: Access = Access::Read;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Activity> {
        let kinds = KindsInUse.run(tx).await?;
        let (now, length) = (tx.now(), time::span(self.span));
        let first = (now / length - i64::from(self.before)) * length;
        let starts: Vec<Micros> =
            (0..=i64::from(self.before + self.after)).map(|index| first + index * length).collect();
        let (mut cells, mut lists) = (Vec::new(), Vec::new());
        for (index, &start) in starts.iter().enumerate() {
            let end = start + length;
            for &state in State::ALL {
                let from = match state {
                    _ if state.is_finished() && start <= now => start,
                    _ if state.is_waiting() && end > now => start.max(now),
                    _ => continue,
                };
                let kinds = Value::Texts(kinds.iter().map(String::as_str).collect());
                lists.push([state.as_str().into(), kinds, from.into(), end.into()]);
                cells.push((index, state));
            }
        }
        let mut spans: Activity = starts
            .into_iter()
            .map(|start| Span { start: time::to_system(start), jobs: Vec::new() })
            .collect();
        for ((index, state), mut row) in cells.into_iter().zip(tx.query_each(COUNT, &lists).await?)
        {
            spans[index].jobs.push((state, row.take("jobs")?));
        }
        Ok(spans)
    }
}
