//! The hooks that read and make errors. Each one replaces a trait that the error would otherwise
//! need. The builder's type records which hooks it has, so a missing trait is a compile error.

use core::fmt::Display;
use core::ops::Deref;

use super::hooks::{Hook, answers};
use crate::__private::lens::AsDynError;
use crate::__private::{FromAborted, Previous};
use crate::classify::cause::Cause;
use crate::classify::has_classes::HasClasses;
use crate::classify::lookup;
use crate::text::Text;
use crate::{Aborted, Classification, Classify};

// The error's classes.

/// The error's type gives its classes.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(feature = "std"), allow(dead_code))]
pub struct ClassesByType;

/// The classifier of a `Policy`'s closure, which accepts any error type. `None` until an option
/// that needs classes stores the function.
pub struct ClassesIfNeeded<E>(pub(crate) Option<fn(&E) -> Classification>);

#[derive(Clone)]
pub struct ClassifyWith<F>(pub(crate) F);

answers!([] ClassesByType where [E: HasClasses], |_, hook| match hook {
    Hook::Classify(error, classes) => **classes = Some(E::classification(error)),
    Hook::Source(error, source) => **source = E::first_cause(error),
    #[cfg(feature = "test-util")]
    Hook::Downcast(given, error @ None) => **error = E::downcast(*given),
    _ => {}
});
answers!([] ClassesIfNeeded<E>,
    |Self(Some(classify)), Hook::Classify(error, classes)| **classes = Some(classify(error)));
answers!([R] ClassifyWith<F> where [R: Into<Classification>], F: (&E) -> R,
    |classify, Hook::Classify(error, classes)| **classes = Some(classify(error).into()));

/// The bound of an option that needs the error's classes. `L` is inferred.
pub trait GivesClasses<E, L> {
    fn require(&mut self) {}
}

impl<E> GivesClasses<E, ()> for ClassesByType {}
impl<E, F> GivesClasses<E, ()> for ClassifyWith<F> {}

impl<E: Classifiable<L>, L> GivesClasses<E, L> for ClassesIfNeeded<E> {
    fn require(&mut self) {
        self.0 = Some(E::classify);
    }
}

/// An error that has classes through `Classify`, or by dereferencing to a `dyn Error`. The marker
/// `L` keeps those two blanket impls from overlapping.
#[diagnostic::on_unimplemented(
    message = "the error type `{Self}` has no retry classes",
    note = "add `#[derive(retry_core::Classify)]` to your error type, or give its classes first, with `.classify(|error| …)`"
)]
pub trait Classifiable<L> {
    fn classify(&self) -> Classification;
}

pub struct ByClassify;
pub struct ByDeref;

#[diagnostic::do_not_recommend]
impl<E: Classify> Classifiable<ByClassify> for E {
    fn classify(&self) -> Classification {
        Classification::of(self)
    }
}

#[diagnostic::do_not_recommend]
impl<E: Deref<Target: AsDynError> + 'static> Classifiable<ByDeref> for E {
    fn classify(&self) -> Classification {
        let with_contexts = lookup::open_container(self).map(|(cause, _)| cause);
        with_contexts.unwrap_or(Cause::of_error(E::Target::as_dyn_error(self))).classification()
    }
}

// The error's text, and its classes if no other hook gave any.

/// Looks the error's type up among those that are built in or registered.
pub struct LookUp;

#[derive(Clone, Copy, Debug)]
pub struct ByDisplay;

/// `None` until `log_errors` is called.
pub struct TextIfAsked<E>(pub(crate) Option<fn(&E) -> Text<'_>>);

impl<T, E: 'static, Q> super::hooks::Hooks<T, E, Q> for LookUp {
    #[inline]
    fn run(&mut self, hook: &mut Hook<'_, '_, T, E, Q>) {
        match hook {
            Hook::Classify(error, classes @ None) => **classes = lookup::classification(*error),
            Hook::Text(error, text @ Text::None) => **text = lookup::text(*error),
            #[cfg(feature = "test-util")]
            Hook::Downcast(given, error @ None) => {
                **error = crate::recording::inject::downcast(*given);
            }
            _ => {}
        }
    }
}

answers!([] ByDisplay where [E: Display], |_, Hook::Text(error, text)| **text = Text::Display(*error));
answers!([] TextIfAsked<E>, |Self(Some(show)), Hook::Text(error, text)| **text = show(error));

// The error for an abort.

/// The error's type converts from `Aborted`.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(feature = "std"), allow(dead_code))]
pub struct AbortedByFrom;

/// For a `Policy`'s closure: `None` until an option that can abort stores the conversion.
pub struct FromIfNeeded<E>(pub(crate) Option<fn(Aborted) -> E>);

#[derive(Clone)]
pub struct AbortedWith<F>(pub(crate) F);

answers!([] AbortedByFrom where [E: FromAborted],
    |_, Hook::Aborted(aborted, _, error)| **error = Some(E::from_aborted(*aborted)));
answers!([] FromIfNeeded<E>,
    |Self(Some(convert)), Hook::Aborted(aborted, _, error)| **error = Some(convert(*aborted)));
answers!([] AbortedWith<F>, F: (Aborted, Option<E>) -> E,
    |build, Hook::Aborted(aborted, previous, error)| **error = Some(build(*aborted, previous.take())));

/// The bound of an option that can abort a call.
pub trait GivesAborted<E> {
    fn require(&mut self) {}
}

impl<E> GivesAborted<E> for AbortedByFrom {}
impl<E, F> GivesAborted<E> for AbortedWith<F> {}

impl<E: FromAborted> GivesAborted<E> for FromIfNeeded<E> {
    fn require(&mut self) {
        self.0 = Some(E::from_aborted);
    }
}

/// Chooses whether a call stores its latest error. Only an `aborted` hook needs that error, so
/// without one the future is `Send` even if the error is not.
pub trait Aborter<E> {
    type Previous: KeepsError<E>;
}

impl<E> Aborter<E> for AbortedByFrom {
    type Previous = ();
}

impl<E> Aborter<E> for FromIfNeeded<E> {
    type Previous = ();
}

impl<E, F> Aborter<E> for AbortedWith<F> {
    type Previous = Previous<E>;
}

pub trait KeepsError<E>: Default {
    fn take(&mut self) -> Option<E> {
        None
    }

    /// Called for each failure that is retried.
    fn keep(&mut self, _: Option<E>, _: Option<Aborted>) {}
}

impl<E> KeepsError<E> for () {}

impl<E> KeepsError<E> for Previous<E> {
    fn take(&mut self) -> Option<E> {
        Self::take(self)
    }

    fn keep(&mut self, error: Option<E>, aborted: Option<Aborted>) {
        Self::keep(self, error, aborted);
    }
}
