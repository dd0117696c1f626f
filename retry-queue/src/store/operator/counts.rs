//! Keeps what a dry run counted under a short token, so that another process can make the change.

use std::hash::Hasher;
use std::time::Duration;

use crate::counted::Counted;
use crate::error::Result;
use crate::store::sql::{corrupt_value, statements, values};
use crate::store::{Access, Operation, Plan, Transaction};
use crate::time;

statements!(SAVE_COUNT, FORGET_COUNTS, READ_COUNT);

const LIFE: Duration = Duration::from_secs(24 * 3600);
/// Older counts are forgotten once the newer ones take this much. A job takes about four bytes.
const MAX_BYTES: usize = 32 << 20;
/// Added to the size of each count, so that the number of small counts is bounded too.
const OVERHEAD_BYTES: usize = 4 << 10;

/// Returns the token. The same jobs give the same token, so a dry run that is repeated stores nothing more.
pub(crate) struct SaveCount {
    pub(crate) change: &'static str,
    pub(crate) counted: Counted,
}

impl Operation for SaveCount {
    type Output = String;

    const ACCESS: Access = Access::Write;

    fn plan(&self) -> Plan {
        Plan::Free
    }

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<String> {
        let (jobs, mut hasher) = (self.counted.to_stored(), fnv::FnvHasher::default());
        hasher.write(self.change.as_bytes());
        hasher.write(jobs.as_bytes());
        let (token, now) = (format!("{:016x}", hasher.finish()), tx.now());
        tx.execute(FORGET_COUNTS, &values![now - time::span(LIFE), MAX_BYTES]).await?;
        let bytes = jobs.len() + OVERHEAD_BYTES;
        tx.execute(SAVE_COUNT, &values![&token, self.change, now, bytes, &jobs]).await?;
        Ok(token)
    }
}

/// Returns the change that the token was counted for, and its jobs.
pub(crate) struct ReadCount(pub(crate) String);

impl Operation for ReadCount {
    type Output = Option<(String, Counted)>;

    const ACCESS: Access = Access::Read;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Self::Output> {
        let oldest = tx.now() - time::span(LIFE);
        let found: Vec<(String, String)> = tx.query(READ_COUNT, &values![&self.0, oldest]).await?;
        let Some((change, jobs)) = found.into_iter().next() else { return Ok(None) };
        Ok(Some((change, Counted::from_stored(&jobs).ok_or_else(corrupt_value)?)))
    }
}
