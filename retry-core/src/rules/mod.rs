//! The settings of one call, which the engine, the guards and the events all read.

pub(crate) mod checked;
mod log_level;

use core::time::Duration;

pub use log_level::LogLevel;
use retry_grammar::Tries;

use crate::classify::ClassFilter;
use crate::classify::hint::DEFAULT_MAX_RETRY_AFTER;
use crate::decision::Verdict;
use crate::text::{Redaction, Site};
use crate::time::{Clock, OptionalDuration};
use crate::waits::Waits;
use crate::{Backoff, Class, Policy, StopReason};

/// The longest hint that is obeyed when the tries are unlimited and there is no deadline. A longer
/// hint is probably the server's mistake.
const MAX_RETRY_AFTER_FOREVER: Duration = Duration::from_secs(3600);

/// Everything that is fixed for the length of a call.
///
/// `B` is the back-off's type, as a future stores a smaller form than a `Profile` does. The engine
/// takes either one as `&Rules`, through `dyn Waits`.
#[derive(Clone, Copy)]
#[must_use]
pub struct Rules<B: ?Sized = dyn Waits> {
    pub(crate) site: Site,
    /// Replaces the site in metrics. Events show both.
    pub(crate) name: Option<&'static str>,
    pub(crate) clock: Clock,
    pub(crate) tries: Option<Tries>,
    pub(crate) deadline: OptionalDuration,
    pub(crate) last_try: OptionalDuration,
    pub(crate) max_retry_after: OptionalDuration,
    /// Whether a hint above `max_retry_after` is clamped to it, instead of ending the call, even
    /// when the tries are limited.
    pub(crate) clamps_long_hints: bool,
    pub(crate) reset_after: OptionalDuration,
    pub(crate) timeout: OptionalDuration,
    pub(crate) on: Option<ClassFilter>,
    /// `on` also has patterns, so an error with none of its classes may still match. Only the
    /// driver can test the patterns.
    pub(crate) on_has_patterns: bool,
    pub(crate) except: ClassFilter,
    pub(crate) log: LogLevel,
    pub(crate) redaction: Redaction,
    /// Whether to time the call, for the `on_success` hook.
    pub(crate) measures_success_time: bool,
    #[cfg(feature = "test-util")]
    pub(crate) needs_real_errors: Option<crate::recording::disturbance::NeedsRealErrors>,
    pub(crate) backoff: B,
}

impl Rules<Backoff> {
    /// A call whose `function` is empty sends no events.
    #[inline]
    pub const fn new(function: &'static str, clock: Clock, policy: Policy) -> Self {
        Self {
            site: Site::Function(function),
            name: None,
            clock,
            tries: policy.tries,
            deadline: policy.deadline,
            last_try: policy.last_try,
            max_retry_after: OptionalDuration::NONE,
            clamps_long_hints: false,
            reset_after: OptionalDuration::NONE,
            timeout: OptionalDuration::NONE,
            on: None,
            on_has_patterns: false,
            except: ClassFilter::NONE,
            log: LogLevel::Error,
            redaction: Redaction::Secrets,
            measures_success_time: false,
            #[cfg(feature = "test-util")]
            needs_real_errors: None,
            backoff: policy.backoff,
        }
    }

    #[inline]
    pub const fn get_policy(&self) -> Policy {
        let Self { tries, backoff, deadline, last_try, .. } = *self;
        Policy { tries, backoff, deadline, last_try }
    }

    #[inline]
    pub const fn policy(self, Policy { tries, backoff, deadline, last_try }: Policy) -> Self {
        Self { tries, deadline, last_try, backoff, ..self }
    }

    pub const fn name(mut self, name: &'static str) -> Self {
        self.name = Some(name);
        self
    }

    pub const fn max_retry_after(mut self, limit: Duration) -> Self {
        self.max_retry_after = OptionalDuration::of(limit);
        self
    }

    /// A hint above `limit` is clamped to `limit`, and does not end the call.
    pub const fn cutting_hints_at(mut self, limit: Duration) -> Self {
        self.clamps_long_hints = true;
        self.max_retry_after(limit)
    }

    /// `None` keeps the current value.
    pub const fn reset_after(mut self, healthy: Option<Duration>) -> Self {
        if let Some(healthy) = healthy {
            self.reset_after = OptionalDuration::of(healthy);
        }
        self
    }

    /// `None` keeps the current value.
    pub const fn timeout(mut self, limit: Option<Duration>) -> Self {
        if let Some(limit) = limit {
            self.timeout = OptionalDuration::of(limit);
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

    pub const fn redact(mut self, hides_all: bool) -> Self {
        self.redaction = Redaction::from_option(hides_all);
        self
    }

    pub const fn timing_success(mut self) -> Self {
        self.measures_success_time = true;
        self
    }

    #[cfg(feature = "test-util")]
    pub const fn needing_real_errors(
        mut self,
        why: crate::recording::disturbance::NeedsRealErrors,
    ) -> Self {
        self.needs_real_errors = Some(why);
        self
    }

    #[inline]
    pub(crate) const fn at(self, site: Site) -> Self {
        Self { site, ..self }
    }

    /// The same rules, with the back-off in another form.
    #[inline]
    pub(crate) fn map_backoff<B>(self, convert: impl FnOnce(Backoff) -> B) -> Rules<B> {
        Rules {
            site: self.site,
            name: self.name,
            clock: self.clock,
            tries: self.tries,
            deadline: self.deadline,
            last_try: self.last_try,
            max_retry_after: self.max_retry_after,
            clamps_long_hints: self.clamps_long_hints,
            reset_after: self.reset_after,
            timeout: self.timeout,
            on: self.on,
            on_has_patterns: self.on_has_patterns,
            except: self.except,
            log: self.log,
            redaction: self.redaction,
            measures_success_time: self.measures_success_time,
            #[cfg(feature = "test-util")]
            needs_real_errors: self.needs_real_errors,
            backoff: convert(self.backoff),
        }
    }
}

impl<B: ?Sized> Rules<B> {
    pub const fn redaction(&self) -> Redaction {
        self.redaction
    }

    /// The number of tries, if it is limited.
    #[inline]
    pub(crate) const fn limit(&self) -> Option<u32> {
        Policy::limit_of(self.tries, self.deadline)
    }

    /// The longest hint that is obeyed.
    pub(crate) const fn longest_hint(&self) -> Duration {
        match (self.max_retry_after.get(), self.deadline.get(), self.limit()) {
            (Some(written), ..) => written,
            (None, Some(deadline), _) => deadline,
            (None, None, None) => MAX_RETRY_AFTER_FOREVER,
            (None, None, Some(_)) => DEFAULT_MAX_RETRY_AFTER,
        }
    }

    /// The longest that this call's hint may pause a throttle's other callers, and the longest that
    /// this call waits at the throttle itself. It does not grow with this call's deadline or tries,
    /// because the other callers may have less time.
    pub(crate) fn longest_throttle_wait(&self) -> Duration {
        self.max_retry_after.get().unwrap_or(DEFAULT_MAX_RETRY_AFTER)
    }

    #[inline]
    pub(crate) fn remaining(&self, elapsed: Duration) -> Option<Duration> {
        self.deadline.get().map(|deadline| deadline.saturating_sub(elapsed))
    }

    /// The time until the attempt that `last_try` schedules, if that option is set.
    pub(crate) fn until_last_try(&self, elapsed: Duration) -> Option<Duration> {
        Some(self.remaining(elapsed)?.saturating_sub(self.last_try.get()?))
    }

    /// Lets a wait begin only if it ends by the deadline.
    pub(crate) fn within_deadline(&self, wait: Duration, elapsed: Duration) -> Verdict {
        match self.remaining(elapsed) {
            Some(left) if left.is_zero() || wait > left => Err(StopReason::Deadline),
            _ => Ok(wait),
        }
    }
}
