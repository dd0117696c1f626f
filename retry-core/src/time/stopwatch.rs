use core::time::Duration;

use super::clock::{Clock, Moment};
use crate::step::{Progress, Rules, Verdict};

/// Times a call for `deadline` and `reset_after`. It reads the clock only for those.
#[derive(Clone, Copy, Debug)]
pub struct Stopwatch {
    clock: Clock,
    call_began: Option<Moment>,
    attempt_began: Option<Moment>,
    waited: Duration,
}

impl Stopwatch {
    #[inline]
    pub fn start(rules: &Rules, clock: Clock) -> Self {
        let call_began = rules.policy.deadline.map(|_| clock.now());
        Self { clock, call_began, attempt_began: None, waited: Duration::ZERO }
    }

    /// Never less than the waits, so that a deadline holds where there is no clock.
    pub fn elapsed(&self) -> Duration {
        self.call_began
            .map_or(Duration::ZERO, |began| self.clock.now().since(began).max(self.waited))
    }

    pub fn count_wait(&mut self, wait: Duration) {
        self.waited = self.waited.saturating_add(wait);
    }

    #[inline]
    pub fn begin_attempt(&mut self, rules: &Rules) {
        self.attempt_began = rules.reset_after.map(|_| self.clock.now());
    }

    /// Starts the call afresh if the attempt that failed had run for `reset_after`.
    #[cold]
    pub fn reset_if_healthy(&mut self, rules: &Rules, progress: &mut Progress) {
        let ran = self.attempt_began.take().map(|began| self.clock.now().since(began));
        if ran.zip(rules.reset_after).is_some_and(|(ran, healthy)| ran >= healthy) {
            *progress = Progress::START;
            *self = Self::start(rules, self.clock);
        }
    }

    /// The time that an attempt may take.
    pub fn cut_at_deadline(&self, rules: &Rules, timeout: Option<Duration>) -> Option<Duration> {
        let timeout = timeout?;
        Some(rules.remaining(self.elapsed()).map_or(timeout, |left| left.min(timeout)))
    }

    /// Checks the deadline again, after a hook that took time.
    #[cold]
    pub fn recheck(&self, rules: &Rules, verdict: Verdict) -> Verdict {
        rules.within_deadline(verdict?, self.elapsed())
    }
}
