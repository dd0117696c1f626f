//! Retrying a closure: the builder. The loops are in `operation`.

mod driver;
mod hooks;
mod operation;

use core::any::type_name;
use core::fmt;
use core::time::Duration;

use hooks::{BeforeRetry, Decide, Fallback, OnGiveUp, OnRetry, Until, When};
use operation::{Awaited, Blocking, BuiltInTimer, OwnTimer};

use crate::__private::Classifiable;
use crate::classify::ClassFilter;
use crate::engine::{Failure, Rules};
use crate::time::Clock;
use crate::trace::Text;
use crate::{Aborted, Attempt, Class, Decision, GiveUpEvent, Policy, RetryEvent};

/// A closure and how to retry it, from [`Policy::retry`] or [`Policy::retry_async`].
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
pub struct Retry<'a, T, E, Op, Hooks = (), Timer = BuiltInTimer> {
    operation: Op,
    hooks: Hooks,
    timer: Timer,
    settings: Settings<'a, T, E>,
}

/// The options that add no type parameter.
struct Settings<'a, T, E> {
    rules: Rules,
    examine: fn(&E) -> Failure,
    text: fn(&E) -> Text<'_>,
    on: Option<ClassFilter>,
    except: ClassFilter,
    timeout: Option<Duration>,
    #[cfg(target_has_atomic = "32")]
    budget: Option<&'a crate::Budget>,
    #[cfg(feature = "std")]
    breaker: Option<&'a crate::Breaker>,
    #[cfg(feature = "std")]
    cancel: Option<&'a crate::CancelToken>,
    /// Set by every method that can abort a call.
    from_aborted: Option<fn(Aborted) -> E>,
    value: core::marker::PhantomData<fn(&'a ()) -> T>,
}

impl Policy {
    /// Retries a blocking closure. See [`Retry`].
    pub fn retry<'a, T, E, F>(&self, operation: F) -> Retry<'a, T, E, Blocking<F>>
    where
        F: FnMut() -> Result<T, E>,
    {
        Retry::new(&Rules::new(type_name::<F>(), Clock::Blocking, *self), Blocking(operation))
    }

    /// Retries a closure that returns a future. See [`Retry`].
    ///
    /// ```
    /// # #[cfg(feature = "tokio")]
    /// # tokio::runtime::Runtime::new().unwrap().block_on(async {
    /// # async fn fetch(url: &str) -> std::io::Result<usize> { Ok(url.len()) }
    /// use retry_core::{Class, Policy};
    /// use std::time::Duration;
    ///
    /// let page = Policy::new()
    ///     .retry_async(|| fetch("/index"))
    ///     .on([Class::Transient])
    ///     .timeout(Duration::from_secs(2))
    ///     .run()
    ///     .await;
    /// # assert!(page.is_ok());
    /// # });
    /// ```
    pub fn retry_async<'a, T, E, F, Fut>(&self, operation: F) -> Retry<'a, T, E, Awaited<F>>
    where
        F: FnMut() -> Fut,
        Fut: Future<Output = Result<T, E>>,
    {
        Retry::new(&Rules::new(type_name::<F>(), Clock::Async, *self), Awaited(operation))
    }
}

impl<T, E, Op> Retry<'_, T, E, Op> {
    fn new(rules: &Rules, operation: Op) -> Self {
        let settings = Settings {
            rules: *rules,
            examine: |_| Failure::PLAIN,
            text: |_| Text::None,
            on: None,
            except: ClassFilter::default(),
            timeout: None,
            #[cfg(target_has_atomic = "32")]
            budget: None,
            #[cfg(feature = "std")]
            breaker: None,
            #[cfg(feature = "std")]
            cancel: None,
            from_aborted: None,
            value: core::marker::PhantomData,
        };
        Self { operation, hooks: (), timer: BuiltInTimer, settings }
    }
}

impl<'a, T, E, Op, H, S> Retry<'a, T, E, Op, H, S> {
    fn hook<New>(self, hook: New) -> Retry<'a, T, E, Op, (H, New), S> {
        let Self { operation, hooks, timer, settings } = self;
        Retry { operation, hooks: (hooks, hook), timer, settings }
    }

    /// Reads the error's classes and hint, so that `Cancelled` stops and Retry-After is obeyed.
    /// [`on`](Self::on) and [`except`](Self::except) do this too.
    ///
    /// The error must implement [`Classify`](trait@crate::Classify), or be a `Box<dyn Error>`,
    /// anyhow or eyre.
    pub fn classified<L>(mut self) -> Self
    where
        E: Classifiable<L>,
    {
        self.settings.examine = E::examine;
        self
    }

    /// Retries only errors of one of these classes. `Cancelled` is never retried.
    pub fn on<L>(mut self, classes: impl IntoIterator<Item = Class>) -> Self
    where
        E: Classifiable<L>,
    {
        self.settings.on.get_or_insert_default().add(classes);
        self.classified()
    }

    /// Never retries errors of these classes.
    pub fn except<L>(mut self, classes: impl IntoIterator<Item = Class>) -> Self
    where
        E: Classifiable<L>,
    {
        self.settings.except.add(classes);
        self.classified()
    }

    /// Retries an error only if `test` is true of it.
    pub fn when<F: FnMut(&E) -> bool>(self, test: F) -> Retry<'a, T, E, Op, (H, When<F>), S> {
        self.hook(When(test))
    }

    /// Retries a successful value until `test` is true of it.
    pub fn until<F: FnMut(&T) -> bool>(self, test: F) -> Retry<'a, T, E, Op, (H, Until<F>), S> {
        self.hook(Until(test))
    }

    /// Asks `decide` about every error that passed the filters.
    pub fn decide<F>(self, decide: F) -> Retry<'a, T, E, Op, (H, Decide<F>), S>
    where
        F: FnMut(&E, Attempt) -> Decision,
    {
        self.hook(Decide(decide))
    }

    /// Calls `hook` before each wait.
    pub fn on_retry<F>(self, hook: F) -> Retry<'a, T, E, Op, (H, OnRetry<F>), S>
    where
        F: FnMut(&RetryEvent<'_, E>),
    {
        self.hook(OnRetry(hook))
    }

    /// Calls `repair` once a retry of an error is certain. Its `Err` ends the call.
    pub fn before_retry<F>(self, repair: F) -> Retry<'a, T, E, Op, (H, BeforeRetry<F>), S>
    where
        F: FnMut(&E) -> Result<(), E>,
    {
        self.hook(BeforeRetry(repair))
    }

    /// Calls `hook` once, if the call fails.
    pub fn on_give_up<F>(self, hook: F) -> Retry<'a, T, E, Op, (H, OnGiveUp<F>), S>
    where
        F: FnMut(&GiveUpEvent<'_, E>),
    {
        self.hook(OnGiveUp(hook))
    }

    /// Turns the final error into the call's result.
    pub fn fallback<F>(self, fallback: F) -> Retry<'a, T, E, Op, (H, Fallback<F>), S>
    where
        F: FnMut(E) -> Result<T, E>,
    {
        self.hook(Fallback(fallback))
    }

    /// The longest hint that is obeyed; 60 s by default.
    pub fn max_retry_after(mut self, limit: Duration) -> Self {
        self.settings.rules.max_retry_after = limit;
        self
    }

    /// An attempt that ran this long before failing counts as the first failure again.
    #[cfg(feature = "std")]
    pub fn reset_after(mut self, healthy: Duration) -> Self {
        self.settings.rules.reset_after = Some(healthy);
        self
    }

    /// Puts the error's text in tracing events.
    pub fn log_errors(mut self) -> Self
    where
        E: fmt::Display,
    {
        self.settings.text = |error| Text::Display(error);
        self
    }

    /// Retries only while `budget` allows.
    #[cfg(target_has_atomic = "32")]
    pub fn budget(mut self, budget: &'a crate::Budget) -> Self {
        self.settings.budget = Some(budget);
        self
    }

    /// Makes attempts only while `breaker` allows.
    #[cfg(feature = "std")]
    pub fn breaker(mut self, breaker: &'a crate::Breaker) -> Self
    where
        E: From<Aborted>,
    {
        self.settings.breaker = Some(breaker);
        self.settings.from_aborted = Some(E::from);
        self
    }

    /// Stops when `token` is cancelled.
    #[cfg(feature = "std")]
    pub fn cancel(mut self, token: &'a crate::CancelToken) -> Self
    where
        E: From<Aborted>,
    {
        self.settings.cancel = Some(token);
        self.settings.from_aborted = Some(E::from);
        self
    }

    /// Waits with `sleep`, which takes a `Duration` and blocks or returns a future, as the closure
    /// does.
    pub fn sleep<F, R>(self, sleep: F) -> Retry<'a, T, E, Op, H, OwnTimer<F>>
    where
        F: FnMut(Duration) -> R,
    {
        let Self { operation, hooks, settings, .. } = self;
        Retry { operation, hooks, timer: OwnTimer(sleep), settings }
    }
}

#[cfg(feature = "std")]
impl<T, E: From<Aborted>, F, H, S> Retry<'_, T, E, Awaited<F>, H, S> {
    /// Cuts an attempt after `limit`, or at the deadline if that is sooner.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.settings.timeout = Some(limit);
        self.settings.from_aborted = Some(E::from);
        self
    }
}

impl<T, E, Op, H, S> fmt::Debug for Retry<'_, T, E, Op, H, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Retry").field("policy", &self.settings.rules.policy).finish_non_exhaustive()
    }
}
