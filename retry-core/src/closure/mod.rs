//! Retrying a closure: the builder. The loops are in `run`.

#![expect(clippy::type_complexity, reason = "each hook adds one type to those that there are")]

mod operation;
mod run;

use core::fmt;
use core::future::{Pending, pending};
use core::marker::PhantomData;
use core::time::Duration;

use crate::__private::Repair;
use crate::Backoff;
use crate::driver::errors::{
    ClassesIfNeeded, FromIfNeeded, GivesAborted, GivesClasses, LookUp, TextIfAsked,
};
use crate::driver::hooks::{BeforeRetry, ByClone, Fallback};
use crate::driver::options::{HookSet, Overrides, option_methods};
use crate::driver::setup::Setup;
use crate::engine::Guards;
use crate::panics::Uncaught;
use crate::rules::Rules;
use crate::sleep::closure_timer::{BuiltInTimer, OwnTimer};
use crate::text::Text;
use crate::time::OptionalDuration;

/// A closure and how to retry it, from [`Policy::retry`](crate::Policy::retry),
/// [`Policy::retry_async`](crate::Policy::retry_async) or their like.
///
/// The methods mean what [the attribute's options](macro@crate::retry) of the same names mean.
/// Hooks are sync here. Nothing happens until `run`, or for an async closure, `.await`.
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
#[must_use = "nothing happens until it is run or awaited"]
pub struct Retry<
    'a,
    T,
    E,
    Op,
    Hooks = HookSet<(), ClassesIfNeeded<E>, FromIfNeeded<E>>,
    Timer = BuiltInTimer,
    Cancel = Pending<()>,
    Lookup = LookUp,
    Panics = Uncaught,
> {
    settings: Settings<'a, T, E>,
    overrides: Overrides,
    operation: Op,
    hooks: Hooks,
    timer: Timer,
    cancel_on: Cancel,
    lookup: Lookup,
    panics: PhantomData<fn() -> Panics>,
}

/// The closure's settings that need no type parameter of their own.
struct Settings<'a, T, E> {
    rules: Rules<Backoff>,
    guards: Guards<'a>,
    text: TextIfAsked<E>,
    value: PhantomData<fn() -> T>,
}

/// The user's hooks, followed by the built-in hooks that every closure has.
type AllHooks<E, H, L> = (H, (ByClone, (TextIfAsked<E>, L)));

/// Builds a `Retry` from the fields of another, with some replaced by values of other types.
macro_rules! rebuild {
    ($retry:expr, |$($field:ident),*| $($replaced:ident: $value:expr),*) => {{
        let Retry { settings, overrides, $($field,)* .. } = $retry;
        Retry { settings, overrides, panics: PhantomData, $($replaced: $value,)* $($field),* }
    }};
}

impl<'a, T, E, Op, C, A, P>
    Retry<'a, T, E, Op, HookSet<(), C, A>, BuiltInTimer, Pending<()>, LookUp, P>
{
    #[inline]
    fn new(
        operation: Op,
        rules: &Rules<Backoff>,
        guards: Guards<'a>,
        classifier: C,
        aborter: A,
    ) -> Self {
        Self {
            settings: Settings {
                rules: *rules,
                guards,
                text: TextIfAsked(None),
                value: PhantomData,
            },
            overrides: Overrides::default(),
            operation,
            hooks: HookSet { list: (), classifier, aborter },
            timer: BuiltInTimer,
            cancel_on: pending(),
            lookup: LookUp,
            panics: PhantomData,
        }
    }
}

impl<'a, T, E, Op, H, S, K, U, P> Retry<'a, T, E, Op, H, S, K, U, P> {
    fn hook_set(&mut self) -> &mut H {
        &mut self.hooks
    }

    #[inline]
    fn map_hooks<H2>(self, change: impl FnOnce(H) -> H2) -> Retry<'a, T, E, Op, H2, S, K, U, P> {
        rebuild!(self, |operation, timer, cancel_on, lookup| hooks: change(self.hooks))
    }

    /// Splits the builder into the driver's setup, the operation, the timer and the `cancel_on`
    /// future. `hold` converts the back-off to the type that the setup stores.
    #[inline]
    fn into_parts<B>(
        self,
        hold: impl FnOnce(Backoff) -> B,
    ) -> (Setup<Guards<'a>, AllHooks<E, H, U>, B>, Op, S, K) {
        let Settings { rules, guards, text, .. } = self.settings;
        let hooks = (self.hooks, (ByClone, (text, self.lookup)));
        let mut setup = Setup::new(rules.map_backoff(hold), guards, hooks);
        self.overrides.apply_to(&mut setup);
        (setup, self.operation, self.timer, self.cancel_on)
    }
}

impl<'a, T, E, Op, H, C, A, S, K, U, P> Retry<'a, T, E, Op, HookSet<H, C, A>, S, K, U, P> {
    option_methods! {
        builder: [Retry<'a, T, E, Op,] [, S, K, U, P>],
        closure: FnMut,
        value: T [],
        error: E [],
        checked_error: E,
        panics: P,
    }

    /// Adds a label, such as a URL or a tenant, to this call's events. It is formatted only after a
    /// failure, and its secrets are masked.
    #[cfg(feature = "std")]
    pub fn label<D: fmt::Display>(
        self,
        label: D,
    ) -> Retry<'a, T, E, Op, HookSet<(H, crate::driver::hooks::Label<D>), C, A>, S, K, U, P> {
        self.with_hook(crate::driver::hooks::Label(label))
    }

    /// Calls `repair` once a retry of an error is certain. It returns `Ok(())` or `Ok(true)` to
    /// retry, `Ok(false)` to end the call with the current error, or an `Err` to end the call with
    /// that error instead.
    pub fn before_retry<F, R: Repair>(
        mut self,
        repair: F,
    ) -> Retry<'a, T, E, Op, HookSet<(H, BeforeRetry<F>), C, A>, S, K, U, P>
    where
        F: FnMut(&E) -> Result<R, E>,
    {
        self.overrides.note_hook_on_errors("`before_retry`");
        self.with_hook(BeforeRetry(repair))
    }

    /// Turns the final error into the call's result.
    pub fn fallback<F>(
        self,
        fallback: F,
    ) -> Retry<'a, T, E, Op, HookSet<(H, Fallback<F>), C, A>, S, K, U, P>
    where
        F: FnMut(E) -> Result<T, E>,
    {
        self.with_hook(Fallback(fallback))
    }

    /// Retries a panic too, as a failure that has no error. When no tries are left, the last panic
    /// is resumed.
    ///
    /// A panic may leave what the closure borrows half changed. Panics cannot be caught together
    /// with [`on`](Self::on), [`when`](Self::when) or a profile, or under `panic = "abort"`.
    ///
    /// # Panics
    /// If `on` or `when` has been called. In the other order, that is a compile error.
    #[cfg(feature = "std")]
    #[track_caller]
    pub fn catch_panics(
        self,
    ) -> Retry<'a, T, E, Op, HookSet<H, C, A>, S, K, U, crate::panics::Caught>
    where
        P: crate::panics::AllowsCatching + crate::panics::Unwinds,
    {
        assert!(
            self.overrides.on.is_none() && !self.overrides.has_when,
            "a panic has no error for `on` or `when` to judge; remove that filter, or `catch_panics`"
        );
        rebuild!(self, |operation, hooks, timer, cancel_on| lookup: self.lookup)
    }

    /// Reads the classes and hint of an error whose type implements [`Classify`](trait@crate::Classify)
    /// but is not [registered](crate::register), such as a generic one. [`on`](Self::on) and
    /// [`except`](Self::except) do this too.
    pub fn classified<L>(mut self) -> Self
    where
        C: GivesClasses<E, L>,
    {
        self.hooks.classifier.require();
        self
    }

    /// Allows an error type that is not `'static`. Its type cannot be looked up among those that
    /// are built in or registered, so its classes and text are read only if an option asks for
    /// them.
    pub fn unclassified(self) -> Retry<'a, T, E, Op, HookSet<H, C, A>, S, K, (), P> {
        rebuild!(self, |operation, hooks, timer, cancel_on| lookup: ())
    }

    /// Puts the text of an error whose type is not built in or registered in tracing events.
    pub fn log_errors(mut self) -> Self
    where
        E: fmt::Display,
    {
        self.settings.text = TextIfAsked(Some(|error| Text::Display(error)));
        self
    }

    /// The longest hint that is obeyed, as in [`Profile`](crate::Profile::max_retry_after).
    pub fn max_retry_after(mut self, limit: Duration) -> Self {
        self.settings.rules.max_retry_after = OptionalDuration::of(limit);
        self
    }

    /// An attempt that ran this long before failing counts as the first failure again.
    ///
    /// # Panics
    /// If it is zero.
    #[cfg(feature = "std")]
    #[track_caller]
    pub fn reset_after(mut self, healthy: Duration) -> Self {
        self.settings.rules.reset_after =
            OptionalDuration::of(crate::rules::checked::reset_after(healthy));
        self
    }

    /// Retries only while `budget` allows.
    #[cfg(target_has_atomic = "32")]
    pub fn budget(mut self, budget: &'a crate::Budget) -> Self {
        self.settings.guards.budget = Some(budget);
        self
    }

    /// Makes attempts only while `breaker` allows.
    #[cfg(feature = "std")]
    pub fn breaker(mut self, breaker: &'a crate::Breaker) -> Self
    where
        A: GivesAborted<E>,
    {
        self.settings.guards.breaker = Some(breaker);
        self.aborting()
    }

    /// Paces attempts by `throttle`, which needs the error's classes.
    #[cfg(feature = "std")]
    pub fn throttle<L>(mut self, throttle: &'a crate::Throttle) -> Self
    where
        A: GivesAborted<E>,
        C: GivesClasses<E, L>,
    {
        self.settings.guards.throttle = Some(throttle);
        self.aborting().classified()
    }

    /// Stops when `future` ends, such as `token.cancelled()` of tokio-util's `CancellationToken`.
    pub fn cancel_on<F: Future>(
        self,
        future: F,
    ) -> Retry<'a, T, E, Op, HookSet<H, C, A>, S, F, U, P>
    where
        A: GivesAborted<E>,
    {
        rebuild!(self.aborting(), |operation, hooks, timer, lookup| cancel_on: future)
    }

    /// Drops an attempt that runs longer than `limit`, or past the deadline if that is sooner.
    /// Async only.
    ///
    /// # Panics
    /// If it is zero.
    #[cfg(feature = "std")]
    #[track_caller]
    pub fn timeout(mut self, limit: Duration) -> Self
    where
        Op: operation::IsAsync,
        A: GivesAborted<E>,
    {
        self.settings.rules.timeout = OptionalDuration::of(crate::rules::checked::timeout(limit));
        self.aborting()
    }

    /// Waits with `sleep`, which takes a `Duration`. It must block for a blocking closure, and
    /// return a future for an async one.
    pub fn sleep<F, R>(
        self,
        sleep: F,
    ) -> Retry<'a, T, E, Op, HookSet<H, C, A>, OwnTimer<F>, K, U, P>
    where
        F: FnMut(Duration) -> R,
    {
        rebuild!(self, |operation, hooks, cancel_on, lookup| timer: OwnTimer(sleep))
    }

    fn aborting(mut self) -> Self
    where
        A: GivesAborted<E>,
    {
        self.hooks.aborter.require();
        self
    }
}

#[cfg(feature = "std")]
impl<'a, T, E, F, H, S, K, U, P> Retry<'a, T, E, operation::Awaited<F>, H, S, K, U, P> {
    /// Starts a second, concurrent attempt once the first has run for `delay`. Only for work that
    /// is safe to run twice at once.
    pub fn hedge(
        self,
        delay: impl Into<Option<Duration>>,
    ) -> Retry<'a, T, E, operation::Awaited<F, Option<Duration>>, H, S, K, U, P> {
        let hedged = operation::Awaited(self.operation.0, delay.into());
        rebuild!(self, |hooks, timer, cancel_on, lookup| operation: hedged)
    }
}

impl<T, E, Op, H, S, K, U, P> fmt::Debug for Retry<'_, T, E, Op, H, S, K, U, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let policy = self.settings.rules.get_policy();
        f.debug_struct("Retry").field("policy", &policy).finish_non_exhaustive()
    }
}
