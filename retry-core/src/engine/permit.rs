#[cfg(feature = "std")]
use crate::guard::{breaker, throttle};

/// What the guards gave one attempt, to be handed back with its result. It borrows nothing, so the
/// attempt may use the guards' owner freely.
#[derive(Debug, Default)]
pub struct Permit {
    #[cfg(feature = "std")]
    pub(super) ticket: Option<breaker::Ticket>,
    #[cfg(feature = "std")]
    pub(super) turn: throttle::Turn,
}
