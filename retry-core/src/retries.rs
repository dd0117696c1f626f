use core::time::Duration;

use crate::classify::hint::Hint;
use crate::engine::{Call, Failure, Rules};
use crate::time::Clock;
use crate::{Attempt, Classes, Policy, StopReason};

/// The decisions of one call, from [`Policy::start`]: for streams, `poll` functions and loops
/// that the attribute cannot express. It never waits; you do.
///
/// ```
/// use retry_core::{Backoff, Policy, StopReason};
/// use std::time::Duration;
///
/// let second = Duration::from_secs(1);
/// let mut retries = Policy::new().tries(3).backoff(Backoff::exp(second)).start();
/// assert_eq!(retries.next(None), Ok(second));
/// assert_eq!(retries.next(Some(7 * second)), Ok(7 * second)); // the server's Retry-After
/// assert_eq!(retries.next(None), Err(StopReason::Exhausted));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Retries {
    rules: Rules,
    call: Call,
    stopped: Option<StopReason>,
}

impl Policy {
    /// Begins a call whose loop you write yourself. The deadline counts from now.
    pub fn start(&self) -> Retries {
        let rules = Rules::new("", Clock::Async, *self);
        Retries { rules, call: Call::start(&rules), stopped: None }
    }
}

impl Retries {
    /// The longest hint that is obeyed; 60 s by default.
    pub fn max_retry_after(mut self, limit: Duration) -> Self {
        self.rules.max_retry_after = limit;
        self
    }

    /// Counts a failure and returns how long to wait. `hint` is the wait that the server asked for.
    ///
    /// # Errors
    /// The reason to stop, when the policy allows no more tries. It is given again until
    /// [`reset`](Self::reset).
    pub fn next(&mut self, hint: Option<Duration>) -> Result<Duration, StopReason> {
        if let Some(reason) = self.stopped {
            return Err(reason);
        }
        let failure = Failure::new(Classes::NONE, hint.map(Hint::Wait));
        let verdict = self.call.fail(&self.rules, failure).finish();
        self.stopped = verdict.err();
        verdict
    }

    /// The try that comes next.
    #[must_use]
    pub fn attempt(&self) -> Attempt {
        self.call.attempt(&self.rules)
    }

    /// Starts afresh, with all tries, the first wait and a new deadline. Call it after a success.
    pub fn reset(&mut self) {
        (self.call, self.stopped) = (Call::start(&self.rules), None);
    }
}
