use core::time::Duration;

use super::Rules;
use crate::time::Moment;

/// How a call keeps time. `()` keeps none, for a call that can have no deadline or `reset_after`.
pub trait Timing {
    fn start(rules: &Rules) -> Self;

    #[inline]
    fn elapsed(&self, _: &Rules) -> Duration {
        Duration::ZERO
    }

    #[inline]
    fn begin_attempt(&mut self, _: &Rules) {}

    /// Whether the attempt that has just ended ran for `reset_after`.
    #[inline]
    fn end_attempt(&mut self, _: &Rules) -> bool {
        false
    }

    #[inline]
    fn count_wait(&mut self, _: Duration) {}
}

impl Timing for () {
    #[inline]
    fn start(_: &Rules) {}
}

/// Times a call for `deadline` and `reset_after`. It reads the clock only for those.
#[derive(Clone, Copy, Debug)]
pub struct Stopwatch {
    call_began: Option<Moment>,
    attempt_began: Option<Moment>,
    waited: Duration,
}

impl Timing for Stopwatch {
    #[inline]
    fn start(rules: &Rules) -> Self {
        let call_began = rules.policy.deadline.map(|_| rules.clock.now());
        Self { call_began, attempt_began: None, waited: Duration::ZERO }
    }

    /// Never less than the waits, so that a deadline holds where there is no clock.
    fn elapsed(&self, rules: &Rules) -> Duration {
        self.call_began
            .map_or(Duration::ZERO, |began| rules.clock.now().since(began).max(self.waited))
    }

    #[inline]
    fn begin_attempt(&mut self, rules: &Rules) {
        self.attempt_began = rules.reset_after.map(|_| rules.clock.now());
    }

    fn end_attempt(&mut self, rules: &Rules) -> bool {
        let ran = self.attempt_began.take().map(|began| rules.clock.now().since(began));
        ran.zip(rules.reset_after).is_some_and(|(ran, healthy)| ran >= healthy)
    }

    fn count_wait(&mut self, wait: Duration) {
        self.waited = self.waited.saturating_add(wait);
    }
}
