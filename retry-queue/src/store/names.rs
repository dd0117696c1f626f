//! Lists of kinds, without a count of their jobs.

use std::collections::BTreeSet;

use super::sql::{self, Value};
use super::{Access, Operation, Transaction};
use crate::State;
use crate::error::Result;

const NEXT_KIND: &str =
    "SELECT kind FROM retry_jobs WHERE state = $1 AND kind > $2 ORDER BY kind LIMIT 1";
const PAUSED: &str = "SELECT kind FROM retry_kinds WHERE paused = 1 ORDER BY kind";

/// The kinds that have jobs, found by hopping along the index.
pub(crate) struct KindsInUse;

impl Operation for KindsInUse {
    type Output = BTreeSet<String>;

    const ACCESS: Access = Access::Read;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Self::Output> {
        let mut kinds = BTreeSet::new();
        for state in State::ALL {
            let mut kind = String::new();
            while let Some(mut row) =
                tx.query(NEXT_KIND, &[state.as_str().into(), Value::from(&*kind)]).await?.pop()
            {
                kind = row.take("kind")?;
                kinds.insert(kind.clone());
            }
        }
        Ok(kinds)
    }
}

pub(crate) struct PausedKinds;

impl Operation for PausedKinds {
    type Output = Vec<String>;

    const ACCESS: Access = Access::Read;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Self::Output> {
        sql::column(tx.query(PAUSED, &[]).await?, "kind")
    }
}
