use core::time::Duration;

use super::Verdict;
use crate::classify::ClassFilter;
use crate::time::Clock;
use crate::{Class, LogLevel, Policy, StopReason};

/// Everything that is fixed for the length of a call.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    /// In tracing events and metrics. A call with an empty one sends none.
    pub name: &'static str,
    pub clock: Clock,
    pub policy: Policy,
    pub max_retry_after: Duration,
    /// Whether a hint over the limit is cut to it even when the tries are counted.
    pub cut_long_hints: bool,
    pub reset_after: Option<Duration>,
    pub timeout: Option<Duration>,
    pub on: Option<ClassFilter>,
    /// An error that has none of the classes may still match, which only the driver can tell.
    pub on_has_patterns: bool,
    pub except: ClassFilter,
    pub log: LogLevel,
    /// A success is to say how long the call took.
    pub times_success: bool,
}

impl Rules {
    /// The default.
    pub(crate) const MAX_RETRY_AFTER: Duration = Duration::from_secs(60);

    pub const fn new(name: &'static str, clock: Clock, policy: Policy) -> Self {
        Self {
            name,
            clock,
            policy,
            max_retry_after: Self::MAX_RETRY_AFTER,
            cut_long_hints: false,
            reset_after: None,
            timeout: None,
            on: None,
            on_has_patterns: false,
            except: ClassFilter::NONE,
            log: LogLevel::Error,
            times_success: false,
        }
    }

    /// Takes all but the clock and the policy from `profile`.
    #[cfg(feature = "std")]
    #[inline]
    pub fn like(self, profile: &crate::Profile) -> Self {
        let name = profile.get_name().unwrap_or(self.name);
        Self { name, clock: self.clock, policy: self.policy, ..profile.rules }
    }

    pub const fn name(mut self, name: &'static str) -> Self {
        self.name = name;
        self
    }

    pub const fn max_retry_after(mut self, limit: Duration) -> Self {
        self.max_retry_after = limit;
        self
    }

    /// `None` leaves what there is.
    pub const fn reset_after(mut self, healthy: Option<Duration>) -> Self {
        if healthy.is_some() {
            self.reset_after = healthy;
        }
        self
    }

    /// `None` leaves what there is.
    pub const fn timeout(mut self, limit: Option<Duration>) -> Self {
        if limit.is_some() {
            self.timeout = limit;
        }
        self
    }

    pub const fn on(mut self, classes: &[Class], has_patterns: bool) -> Self {
        self.on = Some(ClassFilter::NONE.with(classes));
        self.on_has_patterns = has_patterns;
        self
    }

    pub const fn except(mut self, classes: &[Class]) -> Self {
        self.except = self.except.with(classes);
        self
    }

    pub const fn log(mut self, level: LogLevel) -> Self {
        self.log = level;
        self
    }

    pub const fn timing_success(mut self) -> Self {
        self.times_success = true;
        self
    }

    #[inline]
    pub(super) fn remaining(&self, elapsed: Duration) -> Option<Duration> {
        self.policy.deadline.map(|deadline| Duration::from_nanos(deadline).saturating_sub(elapsed))
    }

    /// Lets a wait begin only if it ends by the deadline.
    pub(super) fn within_deadline(&self, wait: Duration, elapsed: Duration) -> Verdict {
        match self.remaining(elapsed) {
            Some(left) if left.is_zero() || wait > left => Err(StopReason::Deadline),
            _ => Ok(wait),
        }
    }
}
