//! Calls the user's body and hooks through functions whose bounds let rustc infer the closures'
//! types.

use core::fmt;

use super::probe::Rank;
use super::spare::Returns;
use crate::Classification;
use crate::text::Labels;

/// Calls a body. The bound makes it `FnOnce`, so that it may consume or return what it captures.
#[inline(always)]
#[expect(clippy::inline_always, reason = "a debug build should gain no frame")]
pub fn once<R>(body: impl FnOnce() -> R) -> R {
    body()
}

/// Calls a user's closure in a way that gives its parameter a type.
#[inline]
pub fn apply<A, R>(a: A, hook: impl FnOnce(A) -> R) -> R {
    hook(a)
}

#[inline]
pub fn apply2<A, B, R>(a: A, b: B, hook: impl FnOnce(A, B) -> R) -> R {
    hook(a, b)
}

/// A label that is formatted lazily by `write`, so that its expression is evaluated only for an
/// event.
#[inline]
pub fn label(write: impl Fn(&mut fmt::Formatter<'_>) -> fmt::Result) -> impl Labels {
    struct Lazy<F>(F);
    impl<F: Fn(&mut fmt::Formatter<'_>) -> fmt::Result> fmt::Display for Lazy<F> {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            (self.0)(f)
        }
    }
    impl<F: Fn(&mut fmt::Formatter<'_>) -> fmt::Result> Labels for Lazy<F> {
        fn label(&self) -> Option<&dyn fmt::Display> {
            Some(self)
        }
    }
    Lazy(write)
}

/// Makes rustc infer the function's own error type as the error type of `before_retry`.
pub fn repaired<T, E>(_: Rank<0, E>, result: Result<T, E>) -> Result<T, E> {
    result
}

#[diagnostic::on_unimplemented(
    message = "`before_retry` cannot succeed with a `{Self}`",
    note = "return `Ok(())` to go on, or `Ok(false)` to stop with the error at hand"
)]
pub trait Repair {
    fn goes_on(self) -> bool;
}

#[diagnostic::do_not_recommend]
impl Repair for () {
    fn goes_on(self) -> bool {
        true
    }
}

#[diagnostic::do_not_recommend]
impl Repair for bool {
    fn goes_on(self) -> bool {
        self
    }
}

// A probe and not a bound, so that the `T` of a hook that can only fail is inferred as `()`.

impl Rank<0, ()> {
    pub fn __goes_on(&self, (): ()) -> bool {
        true
    }
}

impl<T> Rank<1, T> {
    pub fn __goes_on(&self, repair: T) -> bool
    where
        T: Repair,
    {
        repair.goes_on()
    }
}

#[diagnostic::on_unimplemented(
    message = "this hook must return `()`, not `{Self}`",
    label = "this value would be thrown away",
    note = "to await in a hook, write an async closure: `async |event| notify(event).await`"
)]
pub trait Nothing {}

#[diagnostic::do_not_recommend]
impl Nothing for () {}
#[diagnostic::do_not_recommend]
impl Nothing for <fn() -> ! as Returns>::Output {}

/// Calls a hook that must return `()`. The bound replaces a plain type mismatch, for which rustc
/// would suggest a `;` that drops a future unawaited.
#[inline]
pub fn notify<A, R: Nothing>(event: A, hook: impl FnOnce(A) -> R) {
    hook(event);
}

#[diagnostic::on_unimplemented(
    message = "a classifying function cannot return `{Self}`",
    note = "return a `Class`, an `Option<Class>` or `Classes`, alone or paired with an `Option<Duration>`"
)]
pub trait Classifying {
    fn classification(self) -> Classification;
}

#[diagnostic::do_not_recommend]
impl<T: Into<Classification>> Classifying for T {
    #[inline]
    fn classification(self) -> Classification {
        self.into()
    }
}

#[inline]
pub fn classify<A, R: Classifying>(subject: A, hook: impl FnOnce(A) -> R) -> Classification {
    hook(subject).classification()
}
