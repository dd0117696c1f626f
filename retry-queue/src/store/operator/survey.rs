//! All the figures of the dashboard's overview, from one snapshot, so that they agree with one another.

use std::collections::BTreeMap;
use std::time::SystemTime;

use super::causes::GroupByCause;
use super::stats::{self, Totals};
use crate::error::Result;
use crate::store::sql::{statements, values};
use crate::store::{Access, Operation, Plan, Transaction};
use crate::time::{self, Micros};
use crate::{ErrorGroup, Filter, KindStats, State};

statements!(COUNT_JOBS_AND_ENDINGS, COUNT_COMING_DUE);

const MINUTE: Micros = 60_000_000;

/// One range of the chart: `before` equal spans of time before the present span, and a third as
/// many after it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Scale {
    pub(crate) span: Micros,
    pub(crate) before: u16,
}

/// Each scale's span divides the next one's, so that one query serves all three: a job is counted
/// in the finest scale whose range includes it.
pub(crate) const SCALES: [Scale; 3] = [
    Scale { span: MINUTE, before: 60 },
    Scale { span: 15 * MINUTE, before: 48 },
    Scale { span: 180 * MINUTE, before: 48 },
];

impl Scale {
    pub(crate) fn after(self) -> u16 {
        self.before / 3
    }

    fn start(self, now: Micros) -> Micros {
        (now / self.span - i64::from(self.before)) * self.span
    }

    fn end(self, now: Micros) -> Micros {
        (now / self.span + i64::from(self.after()) + 1) * self.span
    }
}

pub(crate) struct TakeSurvey;

pub(crate) struct Survey {
    pub(crate) stats: Vec<KindStats>,
    pub(crate) groups: Vec<ErrorGroup>,
    now: Micros,
    /// The jobs that ended, or that come due, in the span that starts at each time.
    activity: BTreeMap<Micros, Vec<(State, u64)>>,
}

pub(crate) struct Span {
    pub(crate) start: SystemTime,
    jobs: Vec<(State, u64)>,
}

impl Span {
    pub(crate) fn count(&self, state: State) -> u64 {
        self.jobs.iter().filter(|(own, _)| *own == state).map(|(_, jobs)| jobs).sum()
    }
}

impl Survey {
    pub(crate) fn spans(&self, scale: Scale) -> Vec<Span> {
        let span = |number: u16| {
            let start = scale.start(self.now) + i64::from(number) * scale.span;
            let jobs = self.activity.range(start..start + scale.span).flat_map(|(_, jobs)| jobs);
            Span { start: time::to_system(start), jobs: jobs.copied().collect() }
        };
        (0..=scale.before + scale.after()).map(span).collect()
    }
}

impl Operation for TakeSurvey {
    type Output = Survey;

    const ACCESS: Access = Access::Read;

    fn plan(&self) -> Plan {
        Plan::Free
    }

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Survey> {
        let (now, [fine, middle, coarse]) = (tx.now(), SCALES);
        let (mut totals, mut activity) = (Vec::new(), BTreeMap::<Micros, Vec<_>>::new());
        let starts = values![
            fine.start(now),
            fine.span,
            middle.start(now),
            middle.span,
            coarse.start(now),
            coarse.span,
        ];
        let rows: Vec<(Option<String>, Option<Micros>, Totals)> =
            tx.query(COUNT_JOBS_AND_ENDINGS, &starts).await?;
        for (kind, span, jobs @ Totals { all, dead, cancelled }) in rows {
            totals.extend(kind.map(|kind| (kind, jobs)));
            if let Some(span) = span {
                let succeeded = all.saturating_sub(dead + cancelled);
                let ended = [
                    (State::Succeeded, succeeded),
                    (State::Dead, dead),
                    (State::Cancelled, cancelled),
                ];
                activity.entry(span).or_default().extend(ended);
            }
        }
        let ends = values![
            fine.end(now),
            fine.span,
            middle.end(now),
            middle.span,
            coarse.end(now),
            coarse.span,
            now,
        ];
        for (span, is_retry, jobs) in tx.query(COUNT_COMING_DUE, &ends).await? {
            let state = if is_retry { State::Retrying } else { State::Queued };
            activity.entry(span).or_default().push((state, jobs));
        }
        let kinds = stats::from_totals(tx, totals).await?;
        Ok(Survey {
            stats: kinds,
            groups: GroupByCause(Filter::all()).run(tx).await?,
            now,
            activity,
        })
    }
}
