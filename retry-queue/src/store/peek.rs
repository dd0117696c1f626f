//! Asks when there will be work, without taking a write lock.

use std::sync::Arc;
use std::time::Duration;

use super::claim::Claimant;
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
    pub(crate) has_parked_jobs: bool,
}

impl Operation for Peek {
    type Output = Outlook;

    const ACCESS: Access = Access::Read;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Outlook> {
        let sql = match T::DIALECT {
            Dialect::Sqlite => earliest_in_each_line!("json_each($1) AS known"),
            #[cfg(feature = "postgres")]
            Dialect::Postgres => earliest_in_each_line!("unnest($1) AS known(value)"),
        };
        let mut outlook = Outlook::default();
        for mut row in tx.query(sql, &[Value::Texts(self.0.kinds.clone())]).await? {
            let Some(state_time) = row.take::<Option<Micros>>("state_time")? else { continue };
            let wait = time::between(tx.now(), state_time);
            if row.take("parked")? {
                outlook.has_parked_jobs = true;
            } else if row.take::<State>("state")? == State::Running {
                outlook.until_lapse = Some(wait);
            } else {
                outlook.until_due = Some(outlook.until_due.map_or(wait, |other| other.min(wait)));
            }
        }
        Ok(outlook)
    }
}
