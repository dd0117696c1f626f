//! Retrying a closure: the builder. The loops are in `run`.

#![expect(clippy::type_complexity, reason = "each hook adds one type to those that there are")]

mod cancel;
mod driver;
mod hooks;
mod operation;
mod run;
mod timers;

use core::fmt;
use core::time::Duration;

use cancel::Never;
use hooks::{BeforeRetry, ClassifyOk, Decide, Fallback, OnGiveUp, OnRetry, OnSuccess, Until, When};
use timers::{BuiltInTimer, OwnTimer};

use crate::driver::Guards;
use crate::driver::errors::{ClassesIfNeeded, FromIfNeeded, GivesAborted, GivesClasses, With};
use crate::engine::Rules;
use crate::report::Text;
use crate::{
    Aborted, Attempt, Class, Classification, Decision, GiveUpEvent, LogLevel, RetryEvent,
    SuccessEvent,
};

/// A closure and how to retry it, from [`Policy::retry`](crate::Policy::retry),
/// [`Policy::retry_async`](crate::Policy::retry_async) or their like.
///
/// The methods mean what [the attribute's options](macro@crate::retry) of the same names mean.
/// Hooks are sync here. Nothing happens until `run`.
///
/// ```
/// # #[cfg(feature = "std")] {
/// use retry_core::{Backoff, Class, Policy};
/// use std::io;
///
/// let mut answers = vec![Ok("pong"), Err(io::Error::from(io::ErrorKind::TimedOut))];
/// let answer = Policy::new()
///     .backoff(Backoff::none())
///     .retry(|| answers.pop().unwrap())
///     .on([Class::Timeout, Class::Connect])
///     .on_retry(|event| println!("attempt {} failed", event.attempt()))
///     .run();
/// assert_eq!(answer.unwrap(), "pong");
/// # }
/// ```
#[must_use = "nothing happens until `run` is called"]
pub struct Retry<
    'a,
    T,
    E,
    Op,
    Hooks = (),
    Timer = BuiltInTimer,
    Classifier = ClassesIfNeeded<E>,
    Aborter = FromIfNeeded<E>,
    Cancel = Never,
> {
    operation: Op,
    timer: Timer,
    cancel_on: Cancel,
    options: Options<'a, T, E, Hooks, Classifier, Aborter>,
}

/// What the driver needs.
struct Options<'a, T, E, H, C, A> {
    settings: Settings<'a, T, E>,
    hooks: H,
    classifier: C,
    aborter: A,
}

/// The options that add no type parameter.
struct Settings<'a, T, E> {
    rules: Rules,
    guards: Guards<'a>,
    text: fn(&E) -> Text<'_>,
    #[cfg(feature = "std")]
    cancel: Option<&'a crate::CancelToken>,
    value: core::marker::PhantomData<fn() -> T>,
}

impl<'a, T, E, Op, C, A> Retry<'a, T, E, Op, (), BuiltInTimer, C, A> {
    #[inline]
    fn new(operation: Op, rules: &Rules, guards: Guards<'a>, classifier: C, aborter: A) -> Self {
        let settings = Settings {
            rules: *rules,
            guards,
            text: |_| Text::None,
            #[cfg(feature = "std")]
            cancel: None,
            value: core::marker::PhantomData,
        };
        let options = Options { settings, hooks: (), classifier, aborter };
        Self { operation, timer: BuiltInTimer, cancel_on: core::future::pending(), options }
    }
}

impl<'a, T, E, Op, H, S, C, A, K> Retry<'a, T, E, Op, H, S, C, A, K> {
    #[inline]
    fn map_options<H2, C2, A2>(
        self,
        change: impl FnOnce(H, C, A) -> (H2, C2, A2),
    ) -> Retry<'a, T, E, Op, H2, S, C2, A2, K> {
        let Self {
            operation,
            timer,
            cancel_on,
            options: Options { settings, hooks, classifier, aborter },
        } = self;
        let (hooks, classifier, aborter) = change(hooks, classifier, aborter);
        Retry {
            operation,
            timer,
            cancel_on,
            options: Options { settings, hooks, classifier, aborter },
        }
    }

    fn hook<New>(self, hook: New) -> Retry<'a, T, E, Op, (H, New), S, C, A, K> {
        self.map_options(|hooks, classifier, aborter| ((hooks, hook), classifier, aborter))
    }

    /// Gives the classes and hint of an error, in place of what its type says. Call it before
    /// [`on`](Self::on) and [`except`](Self::except).
    pub fn classify<F, R>(self, classify: F) -> Retry<'a, T, E, Op, H, S, With<F>, A, K>
    where
        F: FnMut(&E) -> R,
        R: Into<Classification>,
    {
        self.map_options(|hooks, _, aborter| (hooks, With(classify), aborter))
    }

    /// Makes a failure of a successful value for which `classify` gives a class.
    pub fn classify_ok<F, R>(
        self,
        classify: F,
    ) -> Retry<'a, T, E, Op, (H, ClassifyOk<F>), S, C, A, K>
    where
        F: FnMut(&T) -> R,
        R: Into<Classification>,
    {
        self.hook(ClassifyOk(classify))
    }

    /// Builds the error for a timeout, a refusal or a cancel, in place of `From<Aborted>`. It also gets
    /// the closure's latest error, if any. Call it before the options that can abort.
    pub fn aborted<F>(self, build: F) -> Retry<'a, T, E, Op, H, S, C, With<F>, K>
    where
        F: FnMut(Aborted, Option<E>) -> E,
    {
        self.map_options(|hooks, classifier, _| (hooks, classifier, With(build)))
    }

    /// Reads the error's classes and hint, so that `Cancelled` stops and Retry-After is obeyed.
    /// [`on`](Self::on) and [`except`](Self::except) do this too.
    ///
    /// The error must implement [`Classify`](trait@crate::Classify), or be a `Box<dyn Error>`,
    /// anyhow or eyre.
    pub fn classified<L>(mut self) -> Self
    where
        C: GivesClasses<E, L>,
    {
        self.options.classifier.require();
        self
    }

    /// Retries only errors of one of these classes. `Cancelled` is never retried.
    pub fn on<L>(mut self, classes: impl IntoIterator<Item = Class>) -> Self
    where
        C: GivesClasses<E, L>,
    {
        self.options.settings.rules.on.get_or_insert_default().add(classes);
        self.classified()
    }

    /// Never retries errors of these classes.
    pub fn except<L>(mut self, classes: impl IntoIterator<Item = Class>) -> Self
    where
        C: GivesClasses<E, L>,
    {
        self.options.settings.rules.except.add(classes);
        self.classified()
    }

    /// Retries an error only if `test` is true of it.
    pub fn when<F: FnMut(&E) -> bool>(
        self,
        test: F,
    ) -> Retry<'a, T, E, Op, (H, When<F>), S, C, A, K> {
        self.hook(When(test))
    }

    /// Retries a successful value until `test` is true of it.
    pub fn until<F: FnMut(&T) -> bool>(
        self,
        test: F,
    ) -> Retry<'a, T, E, Op, (H, Until<F>), S, C, A, K> {
        self.hook(Until(test))
    }

    /// Asks `decide` about every error that passed the filters.
    pub fn decide<F>(self, decide: F) -> Retry<'a, T, E, Op, (H, Decide<F>), S, C, A, K>
    where
        F: FnMut(&E, Attempt) -> Decision,
    {
        self.hook(Decide(decide))
    }

    /// Calls `hook` before each wait.
    pub fn on_retry<F>(self, hook: F) -> Retry<'a, T, E, Op, (H, OnRetry<F>), S, C, A, K>
    where
        F: FnMut(&RetryEvent<'_, E>),
    {
        self.hook(OnRetry(hook))
    }

    /// Calls `repair` once a retry of an error is certain. Its `Err` ends the call.
    pub fn before_retry<F>(self, repair: F) -> Retry<'a, T, E, Op, (H, BeforeRetry<F>), S, C, A, K>
    where
        F: FnMut(&E) -> Result<(), E>,
    {
        self.hook(BeforeRetry(repair))
    }

    /// Calls `hook` once, if the call fails.
    pub fn on_give_up<F>(self, hook: F) -> Retry<'a, T, E, Op, (H, OnGiveUp<F>), S, C, A, K>
    where
        F: FnMut(&GiveUpEvent<'_, E>),
    {
        self.hook(OnGiveUp(hook))
    }

    /// Turns the final error into the call's result.
    pub fn fallback<F>(self, fallback: F) -> Retry<'a, T, E, Op, (H, Fallback<F>), S, C, A, K>
    where
        F: FnMut(E) -> Result<T, E>,
    {
        self.hook(Fallback(fallback))
    }

    /// The longest hint that is obeyed; 60 s by default.
    pub fn max_retry_after(mut self, limit: Duration) -> Self {
        self.options.settings.rules.max_retry_after = limit;
        self
    }

    /// An attempt that ran this long before failing counts as the first failure again.
    #[cfg(feature = "std")]
    pub fn reset_after(mut self, healthy: Duration) -> Self {
        self.options.settings.rules.reset_after = Some(healthy);
        self
    }

    /// Puts the error's text in tracing events.
    pub fn log_errors(mut self) -> Self
    where
        E: fmt::Display,
    {
        self.options.settings.text = |error| Text::Display(error);
        self
    }

    /// Calls `hook` once, if the call succeeds.
    pub fn on_success<F>(mut self, hook: F) -> Retry<'a, T, E, Op, (H, OnSuccess<F>), S, C, A, K>
    where
        F: FnMut(&SuccessEvent),
    {
        self.options.settings.rules.times_success = true;
        self.hook(OnSuccess(hook))
    }

    /// The name in logs and metrics. By default it is the profile's, or else the closure's path.
    pub fn name(mut self, name: &'static str) -> Self {
        self.options.settings.rules.name = name;
        self
    }

    /// No tracing event of this call is more severe than `level`.
    pub fn log(mut self, level: LogLevel) -> Self {
        self.options.settings.rules.log = level;
        self
    }

    /// Retries only while `budget` allows.
    #[cfg(target_has_atomic = "32")]
    pub fn budget(mut self, budget: &'a crate::Budget) -> Self {
        self.options.settings.guards.budget = Some(budget);
        self
    }

    /// Makes attempts only while `breaker` allows.
    #[cfg(feature = "std")]
    pub fn breaker(mut self, breaker: &'a crate::Breaker) -> Self
    where
        A: GivesAborted<E>,
    {
        self.options.settings.guards.breaker = Some(breaker);
        self.aborting()
    }

    /// Paces attempts by `throttle`, which needs the error's classes.
    #[cfg(feature = "std")]
    pub fn throttle<L>(mut self, throttle: &'a crate::Throttle) -> Self
    where
        A: GivesAborted<E>,
        C: GivesClasses<E, L>,
    {
        self.options.settings.guards.throttle = Some(throttle);
        self.aborting().classified()
    }

    /// Stops when `token` is cancelled.
    #[cfg(feature = "std")]
    pub fn cancel(mut self, token: &'a crate::CancelToken) -> Self
    where
        A: GivesAborted<E>,
    {
        self.options.settings.cancel = Some(token);
        self.aborting()
    }

    /// Stops when `future` ends, such as `token.cancelled()` of tokio-util's `CancellationToken`.
    pub fn cancel_on<F: Future>(self, future: F) -> Retry<'a, T, E, Op, H, S, C, A, F>
    where
        A: GivesAborted<E>,
    {
        let Self { operation, timer, options, .. } = self.aborting();
        Retry { operation, timer, cancel_on: future, options }
    }

    /// Cuts an attempt after `limit`, or at the deadline if that is sooner. Async only.
    #[cfg(feature = "std")]
    pub fn timeout(mut self, limit: Duration) -> Self
    where
        Op: operation::IsAsync,
        A: GivesAborted<E>,
    {
        self.options.settings.rules.timeout = Some(limit);
        self.aborting()
    }

    /// Waits with `sleep`, which takes a `Duration` and blocks or returns a future, as the closure
    /// does.
    pub fn sleep<F, R>(self, sleep: F) -> Retry<'a, T, E, Op, H, OwnTimer<F>, C, A, K>
    where
        F: FnMut(Duration) -> R,
    {
        let Self { operation, cancel_on, options, .. } = self;
        Retry { operation, timer: OwnTimer(sleep), cancel_on, options }
    }

    fn aborting(mut self) -> Self
    where
        A: GivesAborted<E>,
    {
        self.options.aborter.require();
        self
    }
}

#[cfg(feature = "std")]
impl<'a, T, E, F, H, S, C, A, K> Retry<'a, T, E, operation::Awaited<F>, H, S, C, A, K> {
    /// Starts a second attempt beside one that has run for `delay`. Only for work that is safe to run
    /// twice at once.
    pub fn hedge(
        self,
        delay: impl Into<Option<Duration>>,
    ) -> Retry<'a, T, E, operation::Hedged<F>, H, S, C, A, K> {
        let Self { operation, timer, cancel_on, options } = self;
        Retry { operation: operation::Hedged(operation.0, delay.into()), timer, cancel_on, options }
    }
}

impl<T, E, Op, H, S, C, A, K> fmt::Debug for Retry<'_, T, E, Op, H, S, C, A, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Retry")
            .field("policy", &self.options.settings.rules.policy)
            .finish_non_exhaustive()
    }
}
