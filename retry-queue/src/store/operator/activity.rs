//! How many jobs ended lately, and how many come due soon, in equal spans of time.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use crate::State;
use crate::error::Result;
use crate::store::sql::{statements, values};
use crate::store::{Access, Operation, Plan, Transaction};
use crate::time;

statements!(COUNT_ENDINGS, COUNT_COMING_DUE);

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

    fn plan(&self) -> Plan {
        Plan::Free
    }

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Activity> {
        let (now, length) = (tx.now(), time::span(self.span));
        // A span is known by its start, divided by its length.
        let numbers = now / length - i64::from(self.before)..=now / length + i64::from(self.after);
        let (start, end) = (numbers.start() * length, (numbers.end() + 1) * length);
        let mut counts = HashMap::new();
        for (span, succeeded, dead, cancelled) in
            tx.query(COUNT_ENDINGS, &values![start, length]).await?
        {
            let ended =
                [(State::Succeeded, succeeded), (State::Dead, dead), (State::Cancelled, cancelled)];
            counts.extend(ended.map(|(state, jobs)| ((span, state), jobs)));
        }
        for (span, is_retry, jobs) in tx.query(COUNT_COMING_DUE, &values![now, end, length]).await?
        {
            counts.insert((span, if is_retry { State::Retrying } else { State::Queued }), jobs);
        }
        let span = |number: i64| {
            let can_have = |state: &&State| {
                state.is_finished() && number <= now / length
                    || state.is_waiting() && number >= now / length
            };
            let count =
                |state: &State| (*state, counts.get(&(number, *state)).copied().unwrap_or(0));
            let jobs = State::ALL.iter().filter(can_have).map(count).collect();
            Span { start: time::to_system(number * length), jobs }
        };
        Ok(numbers.map(span).collect())
    }
}
