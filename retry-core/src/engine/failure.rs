use crate::classify::hint::Hint;
use crate::{Aborted, Class, Classes, Decision, StopReason};

/// What is known of one failure, with no borrow of the error.
#[derive(Clone, Copy, Debug)]
pub struct Failure {
    pub(super) classes: Classes,
    pub(super) hint: Option<Hint>,
    /// What the error's classes, the filters and `decide` have made of it so far.
    pub(super) ruling: Result<Decision, StopReason>,
    /// False when a guard refused the attempt.
    pub(super) ran: bool,
    /// The error is, or was caused by, the refusal of a guard inside the attempt.
    pub(crate) is_refusal: bool,
}

impl Failure {
    /// A failure with no error to examine.
    pub const PLAIN: Self = Self::new(Classes::NONE, None);

    pub(crate) const fn new(classes: Classes, hint: Option<Hint>) -> Self {
        let cancelled = classes.contains(Class::Cancelled);
        let ruling = if cancelled { Err(StopReason::Cancelled) } else { Ok(Decision::Retry) };
        Self { classes, hint, ruling, ran: true, is_refusal: false }
    }

    /// Notes that the error was made from `aborted`, whatever its type says of it.
    #[must_use]
    pub fn made_from(self, aborted: Option<Aborted>) -> Self {
        let refused = |reason| Self { ruling: Err(reason), ran: false, ..Self::PLAIN };
        match aborted {
            Some(Aborted::TimedOut) => Self { classes: self.classes | Class::Timeout, ..self },
            Some(Aborted::CircuitOpen) => refused(StopReason::CircuitOpen),
            Some(Aborted::Cancelled) => refused(StopReason::Cancelled),
            None => self,
        }
    }

    pub(super) const fn is_retryable(&self) -> bool {
        self.ruling.is_ok()
    }

    /// Whether the error can have come from a service that is well.
    #[cfg(feature = "std")]
    pub(super) const fn is_an_answer(&self) -> bool {
        !self.classes.contains(Class::Transient) && !self.classes.contains(Class::Cancelled)
    }
}
