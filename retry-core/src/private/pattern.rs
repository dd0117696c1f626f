//! Brings a pattern of type `P` to an error of type `E`, or to its causes.

use core::error::Error;
use core::marker::PhantomData;
use core::ops::Deref;

use super::lens::{Classified, ClassifiedError, Lens, Opaque, PlainError};
use super::probe::Rank;
use crate::Classify;
use crate::classify::cause::{Cause, downcast_any, downcast_error};

/// Names the type that a closure's `match` is written for.
#[inline]
pub fn pattern_type<P>(_: impl FnOnce(&P)) -> PhantomData<P> {
    PhantomData
}

#[inline]
pub fn pattern_probe<E, P>(_: &E, _: PhantomData<P>) -> Rank<0, E, P> {
    Rank(PhantomData)
}

#[diagnostic::on_unimplemented(
    message = "a pattern of type `{P}` can never match the error type `{E}`",
    label = "this would never match",
    note = "a pattern matches the error itself, or a cause in its `source()` chain; for that, both types must implement `Error` or `Classify`",
    note = "write a pattern of type `{E}`, or test the error yourself with `when = |error| …`"
)]
pub trait Reaches<E, P> {
    fn root(error: &E) -> Cause<'_>;
}

macro_rules! reaches {
    ($($lens:ty: $cause:ident $(if $lifetime:lifetime)?),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<E $(: $lifetime)?, P> Reaches<E, P> for $lens where Self: Lens<E> {
            fn root(error: &E) -> Cause<'_> {
                Self::$cause(error)
            }
        }
    )*};
}

// A generic `E: Error` may itself be the pattern's type, which only a downcast can tell.
reaches!(ClassifiedError: cause, Classified: cause, Opaque: cause, PlainError: static_cause if 'static);

impl<E> Rank<0, E, E> {
    #[inline]
    pub fn __matches<L>(&self, _: L, error: &E, test: impl FnOnce(&E) -> bool) -> bool {
        test(error)
    }
}

impl<E: Deref<Target = P>, P> Rank<1, E, P> {
    pub fn __matches<L>(&self, _: L, error: &E, test: impl FnOnce(&P) -> bool) -> bool {
        test(error)
    }
}

#[cfg(feature = "std")]
impl<E> Rank<2, E, std::io::ErrorKind> {
    pub fn __matches<L: Reaches<E, std::io::ErrorKind>>(
        &self,
        _: L,
        error: &E,
        mut test: impl FnMut(&std::io::ErrorKind) -> bool,
    ) -> bool {
        L::root(error).chain().filter_map(|(_, link)| link.io_kind).any(|kind| test(&kind))
    }
}

impl<E, P: Error + 'static> Rank<3, E, P> {
    pub fn __matches<L: Reaches<E, P>>(
        &self,
        _: L,
        error: &E,
        test: impl FnMut(&P) -> bool,
    ) -> bool {
        let causes = L::root(error).chain().map(|(cause, _)| cause);
        causes
            .filter_map(|cause| {
                cause.any.and_then(downcast_any).or_else(|| downcast_error(cause.error?))
            })
            .any(test)
    }
}

impl<E, P: Classify + 'static> Rank<4, E, P> {
    pub fn __matches<L: Reaches<E, P>>(
        &self,
        _: L,
        error: &E,
        test: impl FnMut(&P) -> bool,
    ) -> bool {
        L::root(error).chain().filter_map(|(cause, _)| downcast_any(cause.any?)).any(test)
    }
}

impl<E, P> Rank<5, E, P> {
    /// No type meets this bound; the method exists for its error message.
    pub fn __matches<L>(&self, _: L, _: &E, _: impl FnOnce(&P) -> bool) -> bool
    where
        E: Reaches<E, P>,
    {
        false
    }
}
