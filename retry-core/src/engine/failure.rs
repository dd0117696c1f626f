use crate::classify::hint::Hint;
use crate::decision::Obstacle;
use crate::rules::Rules;
use crate::{Aborted, Class, Classes, Classification, Decision, StopReason};

/// What is known of one failure, with no borrow of the error.
#[derive(Clone, Copy, Debug)]
#[expect(clippy::struct_excessive_bools, reason = "each is a separate fact")]
pub struct Failure {
    pub(super) subject: Subject,
    pub(crate) classes: Classes,
    pub(crate) hint: Option<Hint>,
    /// The decision so far, from the error's classes, the filters and `decide`.
    pub(super) ruling: Result<Decision, StopReason>,
    /// False when a guard refused the attempt.
    pub(super) ran: bool,
    /// No cause of the error has a type whose classes are known.
    pub(super) is_unknown_type: bool,
    /// The error is, or was caused by, the refusal of a guard inside a job's attempt.
    pub(crate) is_guard_refusal: bool,
    /// The protocol retries only failures that have a class, even if there is no `on`.
    pub(crate) needs_a_class: bool,
    /// Why the request cannot be sent again. The guards count the failure all the same.
    pub(crate) obstacle: Option<Obstacle>,
    /// The other attempt of a hedged pair is still running, so no retry is started.
    pub(crate) other_attempt_is_running: bool,
    /// The server ended a stream normally, which the guards do not count as a failure.
    pub(super) is_clean_end: bool,
}

/// The kind of failure that the filters are applied to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Subject {
    Nothing,
    Error,
    /// A successful value that has a class, or the end of a stream.
    Value,
}

impl Failure {
    /// A failure with no error to examine.
    pub const PLAIN: Self = Self {
        subject: Subject::Nothing,
        classes: Classes::NONE,
        hint: None,
        ruling: Ok(Decision::Retry),
        ran: true,
        is_unknown_type: false,
        is_guard_refusal: false,
        needs_a_class: false,
        obstacle: None,
        other_attempt_is_running: false,
        is_clean_end: false,
    };

    /// The attempt never started, and the call ends for this reason.
    pub(crate) const fn unsent(reason: StopReason) -> Self {
        Self { ruling: Err(reason), ran: false, ..Self::PLAIN }
    }

    pub fn of_error(Classification { classes, hint, is_unknown_type }: Classification) -> Self {
        let is_cancelled = classes.contains(Class::Cancelled);
        let ruling = if is_cancelled { Err(StopReason::Cancelled) } else { Ok(Decision::Retry) };
        Self { subject: Subject::Error, classes, hint, ruling, is_unknown_type, ..Self::PLAIN }
    }

    /// `None` if the value has no class, and so is no failure.
    #[inline]
    pub fn of_value(classification: Classification) -> Option<Self> {
        let has_class = !classification.classes.is_empty();
        has_class.then(|| Self { subject: Subject::Value, ..Self::of_error(classification) })
    }

    /// Applies the classes and stop reason of `aborted`, if the error was built from one. The
    /// user's error type may not preserve them.
    #[must_use]
    pub fn made_from(self, aborted: Option<Aborted>) -> Self {
        match aborted {
            Some(Aborted::TimedOut) => {
                Self { classes: self.classes | Class::Timeout, is_unknown_type: false, ..self }
            }
            // The user's filters were written for the errors of the inner stream, so only classes count.
            Some(Aborted::StreamEnded) => Self {
                subject: Subject::Value,
                classes: self.classes | Class::Disconnected,
                is_clean_end: true,
                ..Self::PLAIN
            },
            Some(Aborted::CircuitOpen) => Self::unsent(StopReason::CircuitOpen),
            Some(Aborted::Cancelled) => Self::unsent(StopReason::Cancelled),
            Some(Aborted::Throttled) => Self::unsent(StopReason::Throttled),
            None => self,
        }
    }

    /// Lets the filters decide about the class `Cancelled`, which otherwise ends the call.
    pub(crate) fn ignoring_cancelled_class(self) -> Self {
        let is_cancelled = self.ruling == Err(StopReason::Cancelled);
        if is_cancelled { Self { ruling: Ok(Decision::Retry), ..self } } else { self }
    }

    pub(super) const fn is_retryable(&self) -> bool {
        self.ruling.is_ok()
    }

    pub(super) const fn is_postponed(&self) -> bool {
        matches!(self.ruling, Ok(Decision::Postpone(_)))
    }

    /// Whether the classes satisfy `on`. A guard's refusal inside a job always does, so that the
    /// job waits for the guard.
    pub(super) fn has_wanted_class(&self, rules: &Rules) -> bool {
        let without_on = !self.needs_a_class || !self.classes.is_empty();
        self.is_guard_refusal || rules.on.map_or(without_on, |on| on.matches(self.classes))
    }

    /// Whether the classes in `on` and `except` allow a retry.
    pub(super) fn passes_class_filters(&self, rules: &Rules) -> bool {
        let may_match_a_pattern = rules.on_has_patterns && self.subject == Subject::Error;
        self.subject == Subject::Nothing
            || (self.has_wanted_class(rules) || may_match_a_pattern)
                && !rules.except.matches(self.classes)
    }

    /// Whether a healthy service could have returned this error, as it does a 404.
    #[cfg(feature = "std")]
    pub(super) const fn may_be_from_healthy_service(&self) -> bool {
        !self.classes.contains(Class::Transient) && !self.classes.contains(Class::Cancelled)
    }
}
