//! Counts of jobs.

use std::collections::{BTreeMap, HashMap};

use super::kinds;
use super::{Access, Operation, Plan, Transaction};
use crate::error::Result;
use crate::time::{self, Micros};
use crate::{KindStats, ScheduleStats, State};

const COUNT: &str = "
    SELECT kind, state, parked, count(*) AS jobs, min(state_time) AS earliest FROM retry_jobs
    GROUP BY state, kind, parked";

const LAPSED: &str = "
    SELECT kind, count(*) AS jobs FROM retry_jobs WHERE state = 'running' AND state_time <= $1 GROUP BY kind";

const SCHEDULES: &str = "SELECT kind, schedule, next_tick FROM retry_schedules ORDER BY next_tick";

pub(crate) struct Count {
    pub(crate) is_upgraded: bool,
}

impl Operation for Count {
    type Output = Vec<KindStats>;

    const ACCESS: Access = Access::Read;

    fn plan(&self) -> Plan {
        Plan::Free
    }

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Vec<KindStats>> {
        let (mut kinds, mut holds, now) =
            (BTreeMap::<String, KindStats>::new(), HashMap::new(), tx.now());
        if self.is_upgraded {
            holds = kinds::holds(tx).await?;
            for mut row in tx.query(SCHEDULES, &[]).await? {
                let schedule = ScheduleStats {
                    schedule: row.take("schedule")?,
                    next_tick_at: time::to_system(row.take("next_tick")?),
                };
                kinds.entry(row.take("kind")?).or_default().schedules.push(schedule);
            }
        }
        for (kind, _) in holds.iter().filter(|(_, hold)| hold.is_paused) {
            kinds.entry(kind.clone()).or_default().paused = true;
        }
        for mut row in tx.query(COUNT, &[]).await? {
            let (name, state, earliest): (String, State, Micros) =
                (row.take("kind")?, row.take("state")?, row.take("earliest")?);
            let next_start = holds.get(&name).and_then(|hold| hold.next_start);
            let kind = kinds.entry(name).or_default();
            *kind.count_mut(state) += row.take::<u64>("jobs")?;
            if state.is_waiting() {
                kind.next_due_at =
                    kind.next_due_at.into_iter().chain([time::to_system(earliest)]).min();
                if !kind.paused && !row.take::<bool>("parked")? {
                    kind.lag =
                        kind.lag.max(time::between(earliest.max(next_start.unwrap_or(0)), now));
                }
            }
        }
        for mut row in tx.query(LAPSED, &[now.into()]).await? {
            kinds.entry(row.take("kind")?).or_default().lapsed = row.take("jobs")?;
        }
        Ok(kinds.into_iter().map(|(kind, stats)| KindStats { kind, ..stats }).collect())
    }
}
