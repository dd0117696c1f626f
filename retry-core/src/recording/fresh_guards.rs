//! `Faults::fresh_guards`: a recording uses its own copy of each guard.

use core::any::Any;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::Arc;

use super::state::with_current;

const UNASSIGNED: u32 = 0;
const ID_OF_A_COPY: u32 = u32::MAX;

/// Identifies a guard. Its address would not, because a guard may move, and another may then get
/// the same address.
#[derive(Debug)]
pub(crate) struct GuardId(AtomicU32);

impl GuardId {
    pub(crate) const fn new() -> Self {
        Self(AtomicU32::new(UNASSIGNED))
    }

    fn get(&self) -> u32 {
        static LAST: AtomicU32 = AtomicU32::new(UNASSIGNED);
        let assign = |id| (id == UNASSIGNED).then(|| LAST.fetch_add(1, Relaxed) + 1);
        let _already_assigned = self.0.fetch_update(Relaxed, Relaxed, assign);
        self.0.load(Relaxed)
    }
}

pub(crate) trait Guard: Any + Send + Sync {
    fn id(&self) -> &GuardId;

    /// A new guard with the same settings.
    fn unused(&self) -> Self;
}

/// The guard to use in place of this one, if the current recording has fresh guards.
pub(crate) fn test_copy<G: Guard>(guard: &G) -> Option<Arc<G>> {
    with_current(|state| {
        let id = state
            .faults
            .has_fresh_guards
            .then(|| guard.id().get())
            .filter(|id| *id != ID_OF_A_COPY)?;
        let test_copy = state.guard_copies.entry(id).or_insert_with(|| {
            let test_copy = guard.unused();
            test_copy.id().0.store(ID_OF_A_COPY, Relaxed);
            Arc::new(test_copy)
        });
        test_copy.clone().downcast().ok()
    })?
}
