//! The keys at which due jobs are held back.

use crate::JobId;
use crate::error::Result;
use crate::hold::Hold;
use crate::store::Transaction;
use crate::store::sql::{row, statements, values};
use crate::time::{self, Micros};

statements!(HELD_KEYS);

row! {
    /// The jobs of one kind and key that wait for the same thing.
    pub(super) struct HeldKey {
        pub(super) kind: String,
        #[cfg_attr(not(feature = "axum-08"), allow(dead_code))]
        pub(super) key: String,
        #[cfg_attr(not(feature = "axum-08"), allow(dead_code))]
        pub(super) jobs: u64,
        pub(super) first_due: Micros,
        reason: String,
        /// A job's id or a time, depending on `reason`.
        detail: i64,
    }
}

impl HeldKey {
    pub(super) fn hold(&self) -> Hold {
        match &*self.reason {
            "order" => Hold::Order { job: JobId(self.detail) },
            "key_rate" => Hold::KeyRate { until: time::to_system(self.detail) },
            "slow_down" => Hold::SlowDown { until: time::to_system(self.detail) },
            _ => Hold::Key { job: JobId(self.detail) },
        }
    }
}

/// For each kind and reason, up to `keys` keys whose jobs have waited longest. `only` restricts
/// that to one key.
pub(super) async fn longest_held<T: Transaction>(
    tx: &mut T,
    keys: usize,
    only: Option<&str>,
) -> Result<Vec<HeldKey>> {
    tx.query(HELD_KEYS, &values![tx.now(), keys, only]).await
}
