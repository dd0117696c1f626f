//! `catch_panics`: a panic in an attempt becomes a failure, and is resumed if the call gives up.

use core::convert::Infallible;
use core::pin::Pin;
use core::task::{Context, Poll};

use pin_project_lite::pin_project;

#[cfg(feature = "std")]
pub use self::with_std::Caught;
use crate::text::Text;

/// What a call does about a panic in an attempt.
pub trait Panics {
    type Panic: Payload;
    /// Holds a panic until it is taken. It is uninhabited when panics are not caught, so that it
    /// adds nothing to a future's size.
    type Slot: From<Self::Panic>;

    fn run<R>(attempt: impl FnOnce() -> R) -> Result<R, Self::Panic>;

    fn take(slot: &mut Self::Slot) -> Self::Panic;
}

pub trait Payload {
    /// The panic's message, for the events.
    fn text(&self) -> Text<'_>;

    fn resume(self) -> !;
}

impl Payload for Infallible {
    fn text(&self) -> Text<'_> {
        match *self {}
    }

    fn resume(self) -> ! {
        match self {}
    }
}

/// Panics are not caught. `OF_PROFILE` is true for a call with a profile, on which `catch_panics`
/// is a compile error.
pub struct Uncaught<const OF_PROFILE: bool = false>;

impl<const OF_PROFILE: bool> Panics for Uncaught<OF_PROFILE> {
    type Panic = Infallible;
    type Slot = Infallible;

    #[inline]
    fn run<R>(attempt: impl FnOnce() -> R) -> Result<R, Infallible> {
        Ok(attempt())
    }

    fn take(slot: &mut Infallible) -> Infallible {
        *slot
    }
}

#[diagnostic::on_unimplemented(
    message = "a panic has no error for this filter to judge, and `catch_panics` would retry it regardless",
    note = "remove `catch_panics` or this filter; `except` can still rule errors out"
)]
pub trait AllowsFilter {}

#[diagnostic::do_not_recommend]
impl<const OF_PROFILE: bool> AllowsFilter for Uncaught<OF_PROFILE> {}

#[diagnostic::on_unimplemented(
    message = "`catch_panics` cannot be called twice, or on a `Profile`'s closure: a profile chooses failures by class, and a panic has none",
    note = "begin with `profile.get_policy().retry(…)`"
)]
#[cfg_attr(not(feature = "std"), allow(dead_code))]
pub trait AllowsCatching {}

#[diagnostic::do_not_recommend]
impl AllowsCatching for Uncaught<false> {}

#[diagnostic::on_unimplemented(
    message = "`catch_panics` cannot catch a panic in this build",
    label = "needs panics that unwind",
    note = "remove `panic = \"abort\"` from the Cargo profile and keep retry-core's feature `std`, or remove `catch_panics`"
)]
pub trait Unwinds {}

#[cfg(all(feature = "std", panic = "unwind"))]
impl<T> Unwinds for T {}

#[inline]
pub fn require_unwinding(_: impl Unwinds) {}

pin_project! {
    /// An attempt's future, whose panic `P` may catch.
    #[project = Projected]
    pub enum Catching<F, P: Panics> {
        Running { #[pin] work: F },
        // The closure that makes the future panicked.
        Panicked { slot: P::Slot },
    }
}

impl<F, P: Panics> Catching<F, P> {
    #[inline]
    pub(crate) fn start(make: impl FnOnce() -> F) -> Self {
        match P::run(make) {
            Ok(work) => Self::Running { work },
            Err(panic) => Self::Panicked { slot: panic.into() },
        }
    }
}

impl<F: Future, P: Panics> Future for Catching<F, P> {
    type Output = Result<F::Output, P::Panic>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        match self.project() {
            Projected::Running { work } => match P::run(|| work.poll(cx)) {
                Ok(polled) => polled.map(Ok),
                Err(panic) => Poll::Ready(Err(panic)),
            },
            Projected::Panicked { slot } => Poll::Ready(Err(P::take(slot))),
        }
    }
}

#[cfg(feature = "std")]
pub(crate) mod with_std {
    use core::any::Any;
    use core::fmt;
    use std::boxed::Box;
    use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
    use std::string::String;

    use super::{Catching, Panics, Payload, Text};

    /// Panics are caught, because the call has `catch_panics`.
    pub struct Caught;

    pub struct Panic(Box<dyn Any + Send>);

    impl Panics for Caught {
        type Panic = Panic;
        type Slot = Option<Panic>;

        fn run<R>(attempt: impl FnOnce() -> R) -> Result<R, Panic> {
            catch_unwind(AssertUnwindSafe(attempt)).map_err(Panic)
        }

        fn take(slot: &mut Option<Panic>) -> Panic {
            slot.take().expect("a future is not polled after it has ended")
        }
    }

    impl Panic {
        pub(crate) fn message(&self) -> &str {
            let formatted = || self.0.downcast_ref::<String>().map(String::as_str);
            self.0.downcast_ref::<&str>().copied().or_else(formatted).unwrap_or("(no message)")
        }
    }

    impl Payload for Panic {
        fn text(&self) -> Text<'_> {
            Text::Display(self)
        }

        fn resume(self) -> ! {
            resume_unwind(self.0)
        }
    }

    impl fmt::Display for Panic {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            write!(f, "panicked: {}", self.message())
        }
    }

    // Generated code calls the functions below. There, an attempt gives a `Result<Output, Panic>`.

    pub fn catch<R>(attempt: impl FnOnce() -> R) -> Result<R, Panic> {
        Caught::run(attempt)
    }

    pub fn catching<F: Future>(work: F) -> Catching<F, Caught> {
        Catching::Running { work }
    }

    pub fn no_panic<R>(output: R) -> Result<R, Panic> {
        Ok(output)
    }

    pub fn panic_text<R>(outcome: &Result<R, Panic>) -> Text<'_> {
        outcome.as_ref().err().map_or(Text::None, Payload::text)
    }

    pub fn resume_if_panicked<R>(outcome: Result<R, Panic>) -> R {
        outcome.unwrap_or_else(|panic| panic.resume())
    }
}
