use core::time::Duration;
use std::collections::BTreeMap;
use std::vec::Vec;

use super::callee::Callee;

/// The attempts that a recording saw, and the waits that it skipped.
#[derive(Clone, Debug, Default)]
pub struct Log {
    pub(crate) waits: Vec<Duration>,
    pub(crate) total_wait: Duration,
    pub(crate) counts: BTreeMap<Callee, Counts>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Counts {
    pub(crate) calls: usize,
    pub(crate) attempts: usize,
}

impl Log {
    /// Every wait, in order.
    #[must_use]
    pub fn waits(&self) -> &[Duration] {
        &self.waits
    }

    /// The sum of the waits.
    #[must_use]
    pub fn total_wait(&self) -> Duration {
        self.total_wait
    }

    /// The attempts of every call of the function with this [name](crate::test::Faults#names). It shows nested
    /// retries multiplying.
    #[must_use]
    pub fn attempts(&self, name: &str) -> usize {
        let named = self.counts.iter().filter(|(callee, _)| callee.is_named(name));
        named.map(|(_, counts)| counts.attempts).sum()
    }
}
