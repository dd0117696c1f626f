//! The methods that closures, the layer, the middleware and streams have in common, written once.

use super::errors::Aborter;
#[cfg(any(feature = "tower-05", feature = "stream"))]
use super::errors::{AbortedByFrom, ClassesByType};
use super::hooks::{Hook, Hooks, SharedHooks};
use super::setup::Setup;
use crate::LogLevel;
use crate::classify::ClassFilter;
use crate::text::Redaction;

/// A builder's options that take a value. They override the profile's rules when the call begins,
/// so their order does not matter.
#[derive(Clone, Default)]
pub struct Overrides {
    pub(crate) name: Option<&'static str>,
    pub(crate) on: Option<ClassFilter>,
    pub(crate) except: ClassFilter,
    pub(crate) log: Option<LogLevel>,
    pub(crate) redaction: Option<Redaction>,
    pub(crate) measures_success_time: bool,
    pub(crate) has_when: bool,
    /// The name of a hook that takes the error. `explore` cannot run such a hook, as a simulated
    /// fault has no error value.
    #[cfg(feature = "test-util")]
    hook_on_errors: Option<&'static str>,
    #[cfg(feature = "std")]
    pub(crate) token: Option<crate::CancelToken>,
}

impl Overrides {
    #[inline]
    #[cfg_attr(not(feature = "test-util"), expect(unused_variables, clippy::unused_self))]
    pub(crate) fn note_hook_on_errors(&mut self, name: &'static str) {
        #[cfg(feature = "test-util")]
        {
            self.hook_on_errors = Some(name);
        }
    }

    #[inline]
    pub(crate) fn apply_to<G, H, B>(self, setup: &mut Setup<G, H, B>) {
        let rules = &mut setup.rules;
        rules.name = self.name.or(rules.name);
        rules.on = self.on.or(rules.on);
        rules.except = rules.except.and(self.except);
        rules.log = self.log.unwrap_or(rules.log);
        rules.redaction = self.redaction.unwrap_or(rules.redaction);
        rules.measures_success_time = self.measures_success_time;
        #[cfg(feature = "test-util")]
        {
            rules.needs_real_errors =
                self.hook_on_errors.map(crate::recording::disturbance::NeedsRealErrors::Option);
        }
        #[cfg(feature = "std")]
        {
            setup.token = self.token;
        }
    }
}

/// A builder's options that take a closure: a list of hooks `H`, the one classifier `C`, and the
/// one conversion `A` from `Aborted` to the error.
#[derive(Clone)]
pub struct HookSet<H, C, A> {
    pub(crate) list: H,
    pub(crate) classifier: C,
    pub(crate) aborter: A,
}

#[expect(clippy::inline_always, reason = "only inlined do the other hooks fold away")]
impl<T, E, Q, H, C, A> Hooks<T, E, Q> for HookSet<H, C, A>
where
    H: Hooks<T, E, Q>,
    C: Hooks<T, E, Q>,
    A: Hooks<T, E, Q>,
{
    #[inline(always)]
    fn run(&mut self, hook: &mut Hook<'_, '_, T, E, Q>) {
        self.list.run(hook);
        self.classifier.run(hook);
        self.aborter.run(hook);
    }
}

#[expect(clippy::inline_always, reason = "only inlined do the other hooks fold away")]
impl<T, E, Q, H, C, A> SharedHooks<T, E, Q> for HookSet<H, C, A>
where
    H: SharedHooks<T, E, Q>,
    C: SharedHooks<T, E, Q>,
    A: SharedHooks<T, E, Q>,
{
    #[inline(always)]
    fn run_shared(&self, hook: &mut Hook<'_, '_, T, E, Q>) {
        self.list.run_shared(hook);
        self.classifier.run_shared(hook);
        self.aborter.run_shared(hook);
    }
}

/// The default hooks of a layer and a stream: the error's own traits classify it and convert
/// `Aborted`.
#[cfg(any(feature = "tower-05", feature = "stream"))]
pub type ByType = HookSet<(), ClassesByType, AbortedByFrom>;

#[cfg(any(feature = "tower-05", feature = "stream"))]
pub(crate) const BY_TYPE: ByType =
    HookSet { list: (), classifier: ClassesByType, aborter: AbortedByFrom };

impl<E, H, C, A: Aborter<E>> Aborter<E> for HookSet<H, C, A> {
    type Previous = A::Previous;
}

/// Writes the common methods into a builder's `impl<H, C, A>` block.
///
/// The builder has a field `overrides`, a method `hook_set` that lends its `HookSet<H, C, A>`, and a
/// method `map_hooks` that replaces it.
///
/// | Parameter | Is |
/// |---|---|
/// | `builder` | The builder's type, as the tokens before and after its `HookSet` |
/// | `closure` | `FnMut`, or `Fn` where concurrent requests share the hooks |
/// | `value`, `error` | The type, then its name again in brackets if each method is to be generic over it |
/// | `checked_error` | The error, if the methods are to check its traits; else `()` |
/// | `panics` | What the builder does about panics |
macro_rules! option_methods {
    (
        builder: [$($before:tt)*] [$($after:tt)*],
        closure: $Fn:ident,
        value: $T:ty [$($any_value:ident)?],
        error: $E:ty [$($any_error:ident)?],
        checked_error: $Checked:ty,
        panics: $Panics:ty,
    ) => {
        fn with_hook<New>(
            self,
            hook: New,
        ) -> $($before)* $crate::driver::options::HookSet<(H, New), C, A> $($after)* {
            self.map_hooks(|it| $crate::driver::options::HookSet {
                list: (it.list, hook),
                classifier: it.classifier,
                aborter: it.aborter,
            })
        }

        /// Retries only failures of one of these classes, in place of those that a profile names. A
        /// further call adds to them.
        ///
        /// # Panics
        /// If `classes` is empty or contains `Cancelled`, which is never retried.
        #[track_caller]
        pub fn on<L>(mut self, classes: impl IntoIterator<Item = $crate::Class>) -> Self
        where
            C: $crate::driver::errors::GivesClasses<$Checked, L>,
            $Panics: $crate::panics::AllowsFilter,
        {
            let classes = $crate::rules::checked::on(classes.into_iter().collect());
            self.overrides.on = Some(classes.and(self.overrides.on.unwrap_or_default()));
            self.hook_set().classifier.require();
            self
        }

        /// Never retries failures of these classes, in addition to those in the profile's `except`.
        pub fn except<L>(mut self, classes: impl IntoIterator<Item = $crate::Class>) -> Self
        where
            C: $crate::driver::errors::GivesClasses<$Checked, L>,
        {
            self.overrides.except = self.overrides.except.and(classes.into_iter().collect());
            self.hook_set().classifier.require();
            self
        }

        /// Retries an error only if `test` returns true for it.
        pub fn when<F $(, $any_error)?>(
            mut self,
            test: F,
        ) -> $($before)* $crate::driver::options::HookSet<(H, $crate::driver::hooks::When<F>), C, A> $($after)*
        where
            F: $Fn(&$E) -> bool,
            $Panics: $crate::panics::AllowsFilter,
        {
            self.overrides.has_when = true;
            self.overrides.note_hook_on_errors("`when`");
            self.with_hook($crate::driver::hooks::When(test))
        }

        /// Classifies errors with `classify`, instead of by their type.
        ///
        /// It does not choose what is retried: [`on`](Self::on) and [`when`](Self::when) do.
        pub fn classify<F, Classes $(, $any_error)?>(
            self,
            classify: F,
        ) -> $($before)* $crate::driver::options::HookSet<H, $crate::driver::errors::ClassifyWith<F>, A> $($after)*
        where
            F: $Fn(&$E) -> Classes,
            Classes: Into<$crate::Classification>,
        {
            self.map_hooks(|it| $crate::driver::options::HookSet {
                list: it.list,
                classifier: $crate::driver::errors::ClassifyWith(classify),
                aborter: it.aborter,
            })
        }

        /// Treats an `Ok` value as a failure if `classify` gives it a class. If that failure is not
        /// retried, the value is returned unchanged.
        pub fn classify_ok<F, Classes $(, $any_value)?>(
            self,
            classify: F,
        ) -> $($before)* $crate::driver::options::HookSet<(H, $crate::driver::hooks::ClassifyOk<F>), C, A> $($after)*
        where
            F: $Fn(&$T) -> Classes,
            Classes: Into<$crate::Classification>,
        {
            self.with_hook($crate::driver::hooks::ClassifyOk(classify))
        }

        /// Retries an `Ok` value until `test` returns true for it. When no tries are left, the last
        /// value is returned.
        pub fn until<F $(, $any_value)?>(
            self,
            test: F,
        ) -> $($before)* $crate::driver::options::HookSet<(H, $crate::driver::hooks::Until<F>), C, A> $($after)*
        where
            F: $Fn(&$T) -> bool,
        {
            self.with_hook($crate::driver::hooks::Until(test))
        }

        /// Asks `decide` about every error that passed the filters.
        pub fn decide<F $(, $any_error)?>(
            mut self,
            decide: F,
        ) -> $($before)* $crate::driver::options::HookSet<(H, $crate::driver::hooks::Decide<F>), C, A> $($after)*
        where
            F: $Fn(&$E, $crate::Attempt) -> $crate::Decision,
        {
            self.overrides.note_hook_on_errors("`decide`");
            self.with_hook($crate::driver::hooks::Decide(decide))
        }

        /// Calls `hook` before each wait.
        pub fn on_retry<F $(, $any_error)?>(
            self,
            hook: F,
        ) -> $($before)* $crate::driver::options::HookSet<(H, $crate::driver::hooks::OnRetry<F>), C, A> $($after)*
        where
            F: $Fn(&$crate::RetryEvent<'_, $E>),
        {
            self.with_hook($crate::driver::hooks::OnRetry(hook))
        }

        /// Calls `hook` once, if the call fails.
        pub fn on_give_up<F $(, $any_error)?>(
            self,
            hook: F,
        ) -> $($before)* $crate::driver::options::HookSet<(H, $crate::driver::hooks::OnGiveUp<F>), C, A> $($after)*
        where
            F: $Fn(&$crate::GiveUpEvent<'_, $E>),
        {
            self.with_hook($crate::driver::hooks::OnGiveUp(hook))
        }

        /// Calls `hook` once, if the call succeeds.
        pub fn on_success<F>(
            mut self,
            hook: F,
        ) -> $($before)* $crate::driver::options::HookSet<(H, $crate::driver::hooks::OnSuccess<F>), C, A> $($after)*
        where
            F: $Fn(&$crate::SuccessEvent),
        {
            self.overrides.measures_success_time = true;
            self.with_hook($crate::driver::hooks::OnSuccess(hook))
        }

        /// Builds the error for a timeout, a guard's refusal or a cancel, in place of `From<Aborted>`. It
        /// also gets the call's latest error, if any.
        pub fn aborted<F $(, $any_error)?>(
            self,
            build: F,
        ) -> $($before)* $crate::driver::options::HookSet<H, C, $crate::driver::errors::AbortedWith<F>> $($after)*
        where
            F: $Fn($crate::Aborted, Option<$E>) -> $E,
        {
            self.map_hooks(|it| $crate::driver::options::HookSet {
                list: it.list,
                classifier: it.classifier,
                aborter: $crate::driver::errors::AbortedWith(build),
            })
        }

        /// Stops when `token` is cancelled: before an attempt, or at once during a wait.
        #[cfg(feature = "std")]
        pub fn cancel(mut self, token: &$crate::CancelToken) -> Self
        where
            A: $crate::driver::errors::GivesAborted<$Checked>,
        {
            self.overrides.token = Some(token.clone());
            self.hook_set().aborter.require();
            self
        }

        /// The name in events and metrics, in place of the profile's.
        ///
        /// # Panics
        /// If it is empty.
        #[track_caller]
        pub fn name(mut self, name: &'static str) -> Self {
            self.overrides.name = Some($crate::rules::checked::name(name));
            self
        }

        /// No tracing event is more severe than `level`.
        pub fn log(mut self, level: $crate::LogLevel) -> Self {
            self.overrides.log = Some(level);
            self
        }

        /// With `true`, events leave out the error's text. With `false`, they show it as it is. By
        /// default they show it with its passwords, tokens and URL queries masked.
        pub fn redact(mut self, hides_all: bool) -> Self {
            self.overrides.redaction = Some($crate::text::Redaction::from_option(hides_all));
            self
        }
    };
}
pub(crate) use option_methods;
