use core::fmt;
use core::time::Duration;

use crate::classify::hint::Hint;
use crate::driver::Driver;
use crate::driver::setup::{HasGuards, Setup};
use crate::engine::{Failure, Guards, Permit};
use crate::report::{GaugeGuard, start_waiting_gauge};
use crate::rules::Rules;
use crate::text::Text;
use crate::time::{Clock, OptionalDuration};
use crate::{Attempt, Backoff, Policy, StopReason};

/// The decisions of one call, for `poll` functions, actors and loops that the attribute cannot
/// express. It never waits; you do.
///
/// [`Policy::start`] only counts tries and computes waits. It sends no events:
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
///
/// [`Retries::new`] applies a whole profile, with its classes, guards and events.
///
/// ```
/// # #[cfg(feature = "std")] {
/// use retry_core::{Profile, Retries};
/// use std::{io, thread::sleep};
///
/// fn send(profile: &Profile, mut attempt: impl FnMut() -> io::Result<()>) -> io::Result<()> {
///     let mut retries = Retries::new(profile);
///     loop {
///         while let Some(wait) = retries.admit()? {
///             sleep(wait);
///         }
///         match attempt() {
///             Ok(()) => return Ok(retries.succeeded()),
///             Err(error) => sleep(retries.next_for(&error).map_err(|_| error)?),
///         }
///     }
/// }
/// # send(&Profile::new(), || Ok(())).unwrap();
/// # }
/// ```
#[must_use]
pub struct Retries<P = Bare> {
    driver: Driver<Setup<P, ()>, (), ()>,
    permit: Permit,
    stopped: Option<StopReason>,
    /// True between a success and the next call, so that this idle time does not count against the
    /// next deadline.
    is_idle: bool,
    /// Counts the call in the gauge `retry_calls_waiting`, from a verdict until the user next calls
    /// a method.
    waiting: GaugeGuard,
}

/// The `P` of a `Retries` that has only a policy, and so no guards.
#[derive(Clone, Copy, Debug)]
pub struct Bare;

impl HasGuards for Bare {
    fn guards(&self) -> Guards<'_> {
        Guards::default()
    }
}

impl Policy {
    /// Begins a call whose loop you write yourself. The deadline counts from now.
    pub fn start(&self) -> Retries {
        Retries::start(Bare, &Rules::new("", Clock::Async, *self))
    }
}

impl Retries {
    /// Counts a failure and returns how long to wait. `hint` is the wait that the server asked for.
    ///
    /// # Errors
    /// The reason to stop, when the policy allows no more tries. Later calls return the same reason
    /// until [`reset`](Self::reset).
    pub fn next(&mut self, hint: Option<Duration>) -> Result<Duration, StopReason> {
        let mut failure = Failure::PLAIN;
        failure.hint = hint.map(Hint::Wait);
        self.fail(failure, Text::None)
    }
}

impl<P: HasGuards> Retries<P> {
    fn start(guards: P, rules: &Rules<Backoff>) -> Self {
        let mut driver = Driver::new(Setup::new(*rules, guards, ()));
        driver.restart();
        Self {
            driver,
            permit: Permit::new(),
            stopped: None,
            is_idle: false,
            waiting: GaugeGuard::NOTHING,
        }
    }

    /// The longest hint that is obeyed, as in [`Profile`](crate::Profile::max_retry_after).
    pub fn max_retry_after(mut self, limit: Duration) -> Self {
        self.driver.setup.rules.max_retry_after = OptionalDuration::of(limit);
        self
    }

    /// The try that comes next.
    #[must_use]
    pub fn attempt(&self) -> Attempt {
        self.driver.attempt()
    }

    /// Starts afresh, with all tries, the first wait and a new deadline.
    pub fn reset(&mut self) {
        self.driver.restart();
        (self.permit, self.stopped, self.is_idle) = (Permit::new(), None, false);
        self.waiting = GaugeGuard::NOTHING;
    }

    fn fail(&mut self, failure: Failure, error: Text<'_>) -> Result<Duration, StopReason> {
        if let Some(reason) = self.stopped {
            return Err(reason);
        }
        if self.is_idle {
            self.reset();
        }
        // The user keeps the error, so the driver gets only its text.
        let verdict = self.driver.fail(None, failure, error, &mut self.permit);
        (self.stopped, self.waiting) = (verdict.err(), start_waiting_gauge());
        verdict
    }
}

#[cfg(feature = "std")]
mod with_profile {
    use core::borrow::Borrow;

    use super::{Duration, Failure, Retries, StopReason, Text, fmt, start_waiting_gauge};
    use crate::classify::has_classes::HasClasses;
    use crate::text::Site;
    use crate::{Aborted, Profile};

    impl<P: Borrow<Profile>> Retries<P> {
        /// Begins a call under a `Profile`, an `Arc` of one or a reference. The deadline counts from now.
        ///
        /// The timeout is yours to apply: see [`Attempt::time_limit`](crate::Attempt::time_limit).
        #[track_caller]
        pub fn new(profile: P) -> Self {
            let rules = profile.borrow().rules.at(Site::caller());
            Self::start(profile, &rules)
        }

        /// With `true`, events leave out the error's text. With `false`, they show it as it is. By
        /// default they follow [the profile](Profile::redact).
        pub fn redact(mut self, hides_all: bool) -> Self {
            self.driver.setup.rules = self.driver.setup.rules.redact(hides_all);
            self
        }

        /// Asks the guards before an attempt. `Some(wait)` means that the attempt is queued at the
        /// throttle: wait that long, and then ask again. Only an attempt that was admitted counts
        /// for the breaker.
        ///
        /// After a success or a reason to stop, this begins the next call, and its deadline.
        ///
        /// # Errors
        /// Why the attempt is refused, which ends the call.
        pub fn admit(&mut self) -> Result<Option<Duration>, Aborted> {
            if self.is_idle || self.stopped.is_some() {
                self.reset();
            }
            let admitted = self.driver.admit(&mut self.permit);
            self.waiting = start_waiting_gauge();
            admitted.inspect_err(|refusal| {
                let _ = self.fail(Failure::PLAIN.made_from(Some(*refusal)), Text::Display(refusal));
            })
        }

        /// Classifies an error, counts the failure, and returns how long to wait.
        ///
        /// The error implements [`Classify`](trait@crate::Classify), or is anyhow's, eyre's or a boxed one.
        /// For any other, pass a [`Classification`](crate::Classification).
        ///
        /// # Errors
        /// The reason to stop. Later calls return the same reason until [`admit`](Self::admit) or
        /// [`reset`](Self::reset).
        pub fn next_for(
            &mut self,
            error: &(impl HasClasses + fmt::Display),
        ) -> Result<Duration, StopReason> {
            let text = Text::Display(error).caused_by(error.first_cause());
            self.fail(Failure::of_error(error.classification()), text)
        }

        /// Tells the guards of a success, and starts afresh.
        pub fn succeeded(&mut self) {
            self.driver.succeed(&mut self.permit);
            self.reset();
            self.is_idle = true;
        }
    }
}

impl Clone for Retries {
    fn clone(&self) -> Self {
        let mut driver = Driver::new(self.driver.setup.clone());
        driver.call = self.driver.call;
        Self { driver, permit: Permit::new(), waiting: GaugeGuard::NOTHING, ..*self }
    }
}

impl<P> fmt::Debug for Retries<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Retries")
            .field("policy", &self.driver.setup.rules.get_policy())
            .field("failures", &self.driver.call.progress().failures)
            .field("stopped", &self.stopped)
            .finish_non_exhaustive()
    }
}
