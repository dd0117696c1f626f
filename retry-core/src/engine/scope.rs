//! `Scope`, which a driver passes to the engine for one step, and `Permit`, which the guards issue
//! for one attempt.

use core::marker::PhantomData;
use core::mem::ManuallyDrop;

#[cfg(feature = "std")]
use crate::guard::{breaker, throttle};
use crate::rules::Rules;
use crate::text::{Label, Labels};

/// The guards that a call shares with others.
#[derive(Clone, Copy, Default)]
pub struct Guards<'a> {
    #[cfg(target_has_atomic = "32")]
    pub(crate) budget: Option<&'a crate::Budget>,
    #[cfg(feature = "std")]
    pub(crate) breaker: Option<&'a crate::Breaker>,
    #[cfg(feature = "std")]
    pub(crate) throttle: Option<&'a crate::Throttle>,
    pub(crate) lifetime: PhantomData<&'a ()>,
}

/// The rules, guards and label of a call. A driver builds it again for each step, so that between
/// steps a hook may borrow the guards' owner mutably.
#[derive(Clone, Copy)]
#[must_use]
pub struct Scope<'a> {
    pub(crate) rules: &'a Rules,
    #[cfg_attr(not(target_has_atomic = "32"), expect(dead_code))]
    pub(crate) guards: Guards<'a>,
    pub(crate) is_cancelled: bool,
    pub(crate) label: Label<'a>,
}

impl<'a> Scope<'a> {
    #[inline]
    pub fn new(rules: &'a Rules) -> Self {
        Self { rules, guards: Guards::default(), is_cancelled: false, label: None }
    }

    #[cfg(target_has_atomic = "32")]
    #[inline]
    pub fn budget(mut self, budget: &'a crate::Budget) -> Self {
        self.guards.budget = Some(budget);
        self
    }

    #[cfg(feature = "std")]
    #[inline]
    pub fn breaker(mut self, breaker: &'a crate::Breaker) -> Self {
        self.guards.breaker = Some(breaker);
        self
    }

    #[cfg(feature = "std")]
    #[inline]
    pub fn throttle(mut self, throttle: &'a crate::Throttle) -> Self {
        self.guards.throttle = Some(throttle);
        self
    }

    #[inline]
    pub fn cancelled(self, is_cancelled: bool) -> Self {
        Self { is_cancelled, ..self }
    }

    #[inline]
    pub fn label(self, label: &'a dyn Labels) -> Self {
        Self { label: Some(label), ..self }
    }
}

/// One attempt's breaker ticket and throttle turn, which are passed back with its result. It
/// borrows nothing, so the attempt may use the guards' owner freely.
#[derive(Debug, Default)]
pub struct Permit {
    #[cfg(feature = "std")]
    pub(super) ticket: Option<breaker::Ticket>,
    #[cfg(feature = "std")]
    pub(super) turn: throttle::Turn,
}

impl Permit {
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether the attempt is a half-open breaker's probe. Its success closes the breaker, which
    /// sends an event.
    #[cfg(feature = "std")]
    #[inline]
    pub(crate) fn is_probe(&self) -> bool {
        self.ticket.as_ref().is_some_and(breaker::Ticket::is_probe)
    }

    /// An empty permit, for a call with no breaker and no throttle. It is never dropped, so the
    /// compiler can optimise it away.
    #[inline]
    pub fn unused() -> ManuallyDrop<Self> {
        ManuallyDrop::new(Self::new())
    }
}
