use core::time::Duration;

use crate::rules::Rules;
use crate::time::{Moment, nanos};

/// How a call keeps time. `()` never reads the clock, and is for a call with no option that needs
/// the time.
pub trait Timing {
    fn start(rules: &Rules) -> Self;

    /// The time that counts against the deadline.
    #[inline]
    fn elapsed(&self, _: &Rules) -> Duration {
        Duration::ZERO
    }

    #[inline]
    fn begin_attempt(&mut self, _: &Rules) {}

    /// Whether the attempt that has just failed ran for `reset_after`. The deadline then starts anew.
    #[inline]
    fn end_attempt(&mut self, _: &Rules) -> bool {
        false
    }

    #[inline]
    fn count_wait(&mut self, _: Duration) {}

    fn since_first_failure(&self, _: &Rules) -> Duration {
        Duration::ZERO
    }
}

impl Timing for () {
    #[inline]
    fn start(_: &Rules) {}
}

/// Reads the clock before the first failure only for `deadline`, `reset_after` and `on_success`.
///
/// Times are nanoseconds from its first reading.
#[derive(Clone, Copy, Debug)]
pub struct Stopwatch {
    first_reading: Option<Moment>,
    /// The sum of the waits. The elapsed time is at least this, so that a deadline works on a
    /// target with no clock.
    waited: u64,
    deadline_began: u64,
    attempt_began: u64,
    first_failure: u64,
}

const NOT_YET: u64 = u64::MAX;

impl Stopwatch {
    pub(super) const UNREAD: Self = Self {
        first_reading: None,
        waited: 0,
        deadline_began: 0,
        attempt_began: NOT_YET,
        first_failure: NOT_YET,
    };

    pub(super) fn since_start(&self, rules: &Rules) -> Duration {
        self.since(0, rules)
    }

    fn since(&self, time: u64, rules: &Rules) -> Duration {
        let read = self.first_reading.map_or(0, |first| nanos(rules.clock.now().since(first)));
        Duration::from_nanos(read.max(self.waited).saturating_sub(time))
    }

    fn read(&mut self, rules: &Rules) -> u64 {
        let now = rules.clock.now();
        nanos(now.since(*self.first_reading.get_or_insert(now))).max(self.waited)
    }
}

impl Timing for Stopwatch {
    #[inline]
    fn start(rules: &Rules) -> Self {
        let is_needed = rules.deadline.is_some() || rules.measures_success_time;
        Self { first_reading: is_needed.then(|| rules.clock.now()), ..Self::UNREAD }
    }

    #[inline]
    fn elapsed(&self, rules: &Rules) -> Duration {
        if rules.deadline.is_some() {
            self.since(self.deadline_began, rules)
        } else {
            Duration::ZERO
        }
    }

    #[inline]
    fn begin_attempt(&mut self, rules: &Rules) {
        if rules.reset_after.get().is_some() {
            self.attempt_began = self.read(rules);
        }
    }

    fn end_attempt(&mut self, rules: &Rules) -> bool {
        let now = self.read(rules);
        let ran = now.checked_sub(core::mem::replace(&mut self.attempt_began, NOT_YET));
        let was_healthy =
            ran.zip(rules.reset_after.get()).is_some_and(|(ran, least)| ran >= nanos(least));
        if was_healthy {
            (self.deadline_began, self.first_failure, self.waited) = (now, now, now);
        }
        self.first_failure = self.first_failure.min(now);
        was_healthy
    }

    fn count_wait(&mut self, wait: Duration) {
        self.waited = self.waited.saturating_add(nanos(wait));
    }

    fn since_first_failure(&self, rules: &Rules) -> Duration {
        self.since(self.first_failure, rules)
    }
}
