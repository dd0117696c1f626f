use super::Rules;
use crate::classify::hint::Hint;
use crate::{Aborted, Class, Classes, Classification, Decision, StopReason};

/// What is known of one failure, with no borrow of the error.
#[derive(Clone, Copy, Debug)]
pub struct Failure {
    pub(super) subject: Subject,
    pub(super) classes: Classes,
    pub(crate) hint: Option<Hint>,
    /// What the error's classes, the filters and `decide` have made of it so far.
    pub(super) ruling: Result<Decision, StopReason>,
    pub(super) sequel: Sequel,
    /// False when a guard refused the attempt.
    pub(super) ran: bool,
    /// The error is, or was caused by, the refusal of a guard inside the attempt.
    pub(crate) is_refusal: bool,
}

/// What the filters have to look at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Subject {
    Nothing,
    Error,
    /// A successful value that has a class.
    Value,
}

/// What follows if the failure is retryable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sequel {
    Retry,
    /// The request cannot be sent again. The guards count the failure all the same.
    #[cfg_attr(not(feature = "tower-05"), expect(dead_code))]
    Nothing,
    /// A hedge is still running.
    #[cfg_attr(not(feature = "std"), allow(dead_code))]
    OtherAttempt,
}

impl Failure {
    /// A failure with no error to examine.
    pub const PLAIN: Self = Self { subject: Subject::Nothing, ..Self::new(Classes::NONE, None) };

    /// The attempt could not be made, and no other can.
    pub(crate) const fn unsent(reason: StopReason) -> Self {
        Self { ruling: Err(reason), ran: false, ..Self::PLAIN }
    }

    pub(crate) const fn new(classes: Classes, hint: Option<Hint>) -> Self {
        let cancelled = classes.contains(Class::Cancelled);
        let ruling = if cancelled { Err(StopReason::Cancelled) } else { Ok(Decision::Retry) };
        let (subject, sequel) = (Subject::Error, Sequel::Retry);
        Self { subject, classes, hint, ruling, sequel, ran: true, is_refusal: false }
    }

    pub fn of_error(classification: Classification) -> Self {
        Self::new(classification.classes, classification.hint)
    }

    /// `None` if the value has no class, and so is no failure.
    #[inline]
    pub fn of_value(classification: Classification) -> Option<Self> {
        let has_class = !classification.classes.is_empty();
        has_class.then(|| Self { subject: Subject::Value, ..Self::of_error(classification) })
    }

    /// Notes that the error was made from `aborted`, whatever its type says of it.
    #[must_use]
    pub fn made_from(self, aborted: Option<Aborted>) -> Self {
        match aborted {
            Some(Aborted::TimedOut) => Self { classes: self.classes | Class::Timeout, ..self },
            Some(Aborted::CircuitOpen) => Self::unsent(StopReason::CircuitOpen),
            Some(Aborted::Cancelled) => Self::unsent(StopReason::Cancelled),
            Some(Aborted::Throttled) => Self::unsent(StopReason::Throttled),
            None => self,
        }
    }

    pub const fn classes(&self) -> Classes {
        self.classes
    }

    #[cfg(feature = "tower-05")]
    pub(crate) const fn not_repeatable(self) -> Self {
        Self { sequel: Sequel::Nothing, ..self }
    }

    #[cfg(feature = "std")]
    pub(crate) const fn beside_another_attempt(self) -> Self {
        Self { sequel: Sequel::OtherAttempt, ..self }
    }

    pub(super) const fn is_retryable(&self) -> bool {
        self.ruling.is_ok()
    }

    pub(super) const fn is_postponed(&self) -> bool {
        matches!(self.ruling, Ok(Decision::Postpone(_)))
    }

    /// A job waits out a refusal, whatever its `on` says.
    pub(super) fn meets_on(&self, rules: &Rules) -> bool {
        self.is_refusal || rules.on.is_none_or(|on| on.matches(self.classes))
    }

    /// Whether the classes in `on` and `except` allow a retry.
    pub(super) fn has_wanted_classes(&self, rules: &Rules) -> bool {
        let may_match_a_pattern = rules.on_has_patterns && self.subject == Subject::Error;
        self.subject == Subject::Nothing
            || (self.meets_on(rules) || may_match_a_pattern) && !rules.except.matches(self.classes)
    }

    /// Whether the error can have come from a service that is well.
    #[cfg(feature = "std")]
    pub(super) const fn is_an_answer(&self) -> bool {
        !self.classes.contains(Class::Transient) && !self.classes.contains(Class::Cancelled)
    }
}
