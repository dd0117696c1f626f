//! The user's closures as one value, such as `(((), When<_>), OnRetry<_>)`. Nothing is boxed.
//!
//! The driver offers each [`Hook`] to the whole list, and the members that it is meant for answer.
//! After inlining, the compiler removes the members that do not answer.

use crate::__private::Repair;
use crate::text::Text;
use crate::{Aborted, Attempt, Classification, Decision, GiveUpEvent, RetryEvent, SuccessEvent};

/// A hook's arguments, and a `&mut` through which it returns its answer.
pub enum Hook<'a, 'e, T, E, Q> {
    /// The first answer counts.
    Classify(&'a E, &'a mut Option<Classification>),
    Text(&'e E, &'a mut Text<'e>),
    Source(&'e E, &'a mut Option<&'e crate::dyn_error::DynError>),
    /// The reason, the latest error if it was kept, and the output for the new error.
    Aborted(Aborted, &'a mut Option<E>, &'a mut Option<E>),
    /// Downcasts the error that `Faults::fail` injects to `E`. The first answer counts.
    #[cfg(feature = "test-util")]
    Downcast(&'a mut dyn core::any::Any, &'a mut Option<E>),
    /// No answer means that the request cannot be copied.
    Copy(&'a Q, &'a mut Option<Q>),
    /// Changes the request for the attempt that follows this outcome.
    Amend(&'a mut Q, &'a Result<T, E>),
    #[cfg(feature = "std")]
    Label(&'a Q, &'a mut crate::text::LabelTexts),
    ClassifyOk(&'a T, &'a mut Classification),
    Until(&'a T, &'a mut bool),
    When(&'a E, &'a mut bool),
    Decide(&'a E, Attempt, &'a mut Decision),
    BeforeRetry(&'a E, &'a mut Option<Result<bool, E>>),
    OnRetry(&'a RetryEvent<'a, E>),
    OnGiveUp(&'a GiveUpEvent<'a, E>),
    OnSuccess(&'a SuccessEvent),
    Fallback(&'a mut Option<Result<T, E>>),
}

/// The hooks of one call.
pub trait Hooks<T, E, Q> {
    fn run(&mut self, hook: &mut Hook<'_, '_, T, E, Q>);
}

/// Hooks that the concurrent requests of a service share.
#[cfg_attr(not(feature = "tower-05"), allow(dead_code))]
pub trait SharedHooks<T, E, Q> {
    fn run_shared(&self, hook: &mut Hook<'_, '_, T, E, Q>);
}

/// Implements `Hooks` and `SharedHooks` for a type that answers one variant of `Hook`.
///
/// With `F: (…) -> R`, the type holds a closure, which must be `Fn` to be shared. The closure is
/// bound as `$f`.
macro_rules! answers {
    (
        [$($generic:ident),*] $type:ty $(where [$($bound:tt)*])?,
        F: $parameters:tt $(-> $output:ty)?, |$f:ident, $hook:pat_param| $answer:expr
    ) => {
        answers!(@ Hooks, run, [mut], [$($generic,)* F] $type,
            [F: FnMut $parameters $(-> $output)?, $($($bound)*)?], |Self($f), $hook| $answer);
        answers!(@ SharedHooks, run_shared, [], [$($generic,)* F] $type,
            [F: Fn $parameters $(-> $output)?, $($($bound)*)?], |Self($f), $hook| $answer);
    };
    (
        [$($generic:ident),*] $type:ty $(where [$($bound:tt)*])?,
        |$this:pat_param, $hook:pat_param| $answer:expr
    ) => {
        answers!(@ Hooks, run, [mut], [$($generic),*] $type, [$($($bound)*)?], |$this, $hook| $answer);
        answers!(@ SharedHooks, run_shared, [], [$($generic),*] $type, [$($($bound)*)?],
            |$this, $hook| $answer);
    };
    (
        @ $trait:ident, $method:ident, [$($mut:tt)?], [$($generic:ident),*] $type:ty, [$($bound:tt)*],
        |$this:pat_param, $hook:pat_param| $answer:expr
    ) => {
        impl<T, E, Q, $($generic),*> $crate::driver::hooks::$trait<T, E, Q> for $type where $($bound)* {
            #[inline(always)]
            fn $method(&$($mut)? self, hook: &mut $crate::driver::hooks::Hook<'_, '_, T, E, Q>) {
                #[allow(irrefutable_let_patterns, reason = "an answer may match the hook itself")]
                if let ($this, $hook) = (self, hook) {
                    $answer;
                }
            }
        }
    };
}
pub(crate) use answers;

impl<T, E, Q> Hooks<T, E, Q> for () {
    #[inline]
    fn run(&mut self, _: &mut Hook<'_, '_, T, E, Q>) {}
}

impl<T, E, Q> SharedHooks<T, E, Q> for () {
    #[inline]
    fn run_shared(&self, _: &mut Hook<'_, '_, T, E, Q>) {}
}

/// Hooks run in the order they were added.
#[expect(clippy::inline_always, reason = "only inlined do the other hooks fold away")]
impl<T, E, Q, A: Hooks<T, E, Q>, B: Hooks<T, E, Q>> Hooks<T, E, Q> for (A, B) {
    #[inline(always)]
    fn run(&mut self, hook: &mut Hook<'_, '_, T, E, Q>) {
        self.0.run(hook);
        self.1.run(hook);
    }
}

#[expect(clippy::inline_always, reason = "only inlined do the other hooks fold away")]
impl<T, E, Q, A: SharedHooks<T, E, Q>, B: SharedHooks<T, E, Q>> SharedHooks<T, E, Q> for (A, B) {
    #[inline(always)]
    fn run_shared(&self, hook: &mut Hook<'_, '_, T, E, Q>) {
        self.0.run_shared(hook);
        self.1.run_shared(hook);
    }
}

/// Lends shared hooks to one call, through a reference or an `Arc`.
#[cfg(feature = "tower-05")]
pub struct Shared<P>(pub(crate) P);

#[cfg(feature = "tower-05")]
#[expect(clippy::inline_always, reason = "only inlined do the other hooks fold away")]
impl<T, E, Q, P: core::ops::Deref<Target: SharedHooks<T, E, Q>>> Hooks<T, E, Q> for Shared<P> {
    #[inline(always)]
    fn run(&mut self, hook: &mut Hook<'_, '_, T, E, Q>) {
        self.0.run_shared(hook);
    }
}

macro_rules! holds_a_closure {
    ($($name:ident),*) => {$(
        #[derive(Clone)]
        pub struct $name<F>(pub(crate) F);
    )*};
}

holds_a_closure!(
    ClassifyOk,
    Until,
    When,
    Decide,
    BeforeRetry,
    OnRetry,
    OnGiveUp,
    OnSuccess,
    Fallback
);

// If an option is given twice, both closures apply. Classes are combined. `until` and `when` must
// both be true. The first decision other than `Retry` wins. Repairs run until one stops the call,
// and fallbacks until one returns `Ok`.

answers!([R] ClassifyOk<F> where [R: Into<Classification>], F: (&T) -> R,
    |classify, Hook::ClassifyOk(value, classes)| **classes = classes.and(classify(value).into()));
answers!([] Until<F>, F: (&T) -> bool, |test, Hook::Until(value, is_good @ true)| **is_good = test(value));
answers!([] When<F>, F: (&E) -> bool, |test, Hook::When(error, allows @ true)| **allows = test(error));
answers!([] Decide<F>, F: (&E, Attempt) -> Decision,
    |decide, Hook::Decide(error, attempt, decision @ Decision::Retry)| **decision = decide(error, *attempt));
answers!([R] BeforeRetry<F> where [R: Repair], F: (&E) -> Result<R, E>,
    |repair, Hook::BeforeRetry(error, result @ (None | Some(Ok(true))))| **result = Some(repair(error).map(R::goes_on)));
answers!([] OnRetry<F>, F: (&RetryEvent<'_, E>), |notify, Hook::OnRetry(event)| notify(event));
answers!([] OnGiveUp<F>, F: (&GiveUpEvent<'_, E>), |notify, Hook::OnGiveUp(event)| notify(event));
answers!([] OnSuccess<F>, F: (&SuccessEvent), |notify, Hook::OnSuccess(event)| notify(event));
answers!([] Fallback<F>, F: (E) -> Result<T, E>,
    |fallback, Hook::Fallback(outcome)| **outcome = outcome.take().map(|it| it.or_else(fallback)));

/// The label of a closure's or a stream's call.
#[cfg(feature = "std")]
pub struct Label<D>(pub(crate) D);

#[cfg(feature = "std")]
answers!([D] Label<D> where [D: core::fmt::Display],
    |Self(text), Hook::Label(_, labels)| labels.label = Some(std::string::ToString::to_string(text)));

/// Copies a request by `Clone`. A closure's request is `()`.
#[derive(Clone, Copy, Debug)]
pub struct ByClone;

#[diagnostic::on_unimplemented(
    message = "a retry needs a copy of the request, and `{Self}` is not `Clone`",
    note = "say how to copy it: `RetryLayer::new(…).clone_request(|request| …)`"
)]
pub trait ClonedRequest: Clone {}

#[diagnostic::do_not_recommend]
impl<Q: Clone> ClonedRequest for Q {}

answers!([] ByClone where [Q: ClonedRequest], |_, Hook::Copy(request, copy)| **copy = Some(Q::clone(request)));
