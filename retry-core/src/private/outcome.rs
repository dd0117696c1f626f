//! Tells success from failure in a function's return value.

use core::convert::Infallible;

use super::probe::Rank;
use crate::Aborted;

/// The successful value, or the failure's error if it has one.
pub type Split<'a, T, E> = Result<&'a T, Option<&'a E>>;

#[diagnostic::on_unimplemented(
    message = "`#[retry]` cannot tell when a `{Self}` is a failure",
    label = "not a `Result`, an `Option` or a `bool`",
    note = "return one of those, or say which values are good: `until = |value| …`",
    note = "to retry a future, make this an `async fn`, or end its body with `async move {{ … }}`"
)]
pub trait Outcome {
    type Value;
    type Error;

    fn split(&self) -> Split<'_, Self::Value, Self::Error>;
}

#[diagnostic::do_not_recommend]
impl<T, E> Outcome for Result<T, E> {
    type Value = T;
    type Error = E;

    #[inline]
    fn split(&self) -> Split<'_, T, E> {
        self.as_ref().map_err(Some)
    }
}

#[diagnostic::do_not_recommend]
impl<T> Outcome for Option<T> {
    type Value = T;
    type Error = Infallible;

    #[inline]
    fn split(&self) -> Split<'_, T, Infallible> {
        self.as_ref().ok_or(None)
    }
}

#[diagnostic::do_not_recommend]
impl Outcome for bool {
    type Value = Self;
    type Error = Infallible;

    #[inline]
    fn split(&self) -> Split<'_, Self, Infallible> {
        if *self { Ok(self) } else { Err(None) }
    }
}

#[inline]
pub fn split<R: Outcome>(outcome: &R) -> Split<'_, R::Value, R::Error> {
    outcome.split()
}

#[diagnostic::on_unimplemented(
    message = "this option needs an error, but the function returns `{Self}`",
    label = "needs a function that returns a `Result`",
    note = "return a `Result`, or remove the option; `until = |value| …` can test any value"
)]
pub trait IsResult {
    type Value;
    type Error;

    fn as_result(&self) -> Result<&Self::Value, &Self::Error>;
    fn into_error(self) -> Result<Self::Error, Self>
    where
        Self: Sized;
    fn from_error(error: Self::Error) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T, E> IsResult for Result<T, E> {
    type Value = T;
    type Error = E;

    #[inline]
    fn as_result(&self) -> Result<&T, &E> {
        self.as_ref()
    }

    fn into_error(self) -> Result<E, Self> {
        self.map_or_else(Ok, |value| Err(Ok(value)))
    }

    fn from_error(error: E) -> Self {
        Err(error)
    }
}

#[inline]
pub fn split_result<R: IsResult>(outcome: &R) -> Split<'_, R::Value, R::Error> {
    outcome.as_result().map_err(Some)
}

pub fn error_of<R: IsResult>(outcome: R) -> Result<R::Error, R> {
    outcome.into_error()
}

/// Extracts the error for `take_back`. The macro rejects any option with which a failure could have
/// no error.
pub fn retried_error<R: IsResult>(outcome: R) -> R::Error {
    outcome.into_error().unwrap_or_else(|_| unreachable!("only an error is retried"))
}

pub fn with_error<R: IsResult>(error: R::Error) -> R {
    R::from_error(error)
}

#[diagnostic::on_unimplemented(
    message = "this option can end the call, but `{Self}` cannot be made from `retry_core::Aborted`",
    label = "needs an error to return",
    note = "implement `From<retry_core::Aborted>`; with thiserror, add the variant `Aborted(#[from] retry_core::Aborted)`",
    note = "or build the error yourself: `aborted = |aborted| …`"
)]
pub trait FromAborted: Sized {
    fn from_aborted(aborted: Aborted) -> Self;
}

#[diagnostic::do_not_recommend]
impl<E: From<Aborted>> FromAborted for E {
    fn from_aborted(aborted: Aborted) -> Self {
        aborted.into()
    }
}

pub fn from_aborted<E: FromAborted>(aborted: Aborted) -> E {
    E::from_aborted(aborted)
}

// With `until`, any type will do.

impl<T, E> Rank<0, Result<T, E>> {
    #[inline]
    pub fn __split<'a>(&self, outcome: &'a Result<T, E>) -> Split<'a, T, E> {
        outcome.split()
    }
}

impl<T> Rank<0, Option<T>> {
    #[inline]
    pub fn __split<'a>(&self, outcome: &'a Option<T>) -> Split<'a, T, Infallible> {
        outcome.split()
    }
}

impl<T> Rank<1, T> {
    #[inline]
    pub fn __split<'a>(&self, outcome: &'a T) -> Split<'a, T, Infallible> {
        Ok(outcome)
    }
}

// A job may return any type too, as may a function with `catch_panics`. For these, unlike with
// `until`, `false` is a failure.

impl<R: Outcome> Rank<0, R> {
    pub fn __split_any<'a>(&self, outcome: &'a R) -> Split<'a, R::Value, R::Error> {
        outcome.split()
    }
}

impl<R> Rank<1, R> {
    pub fn __split_any<'a>(&self, outcome: &'a R) -> Split<'a, R, Infallible> {
        Ok(outcome)
    }
}
