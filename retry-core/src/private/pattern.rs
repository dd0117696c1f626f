//! Brings a pattern of type `P` to an error of type `E`, or to its causes.

use core::error::Error;
use core::marker::PhantomData;
use core::ops::Deref;

use super::lens::{Classified, ClassifiedError, Lens, Opaque, PlainError};
use super::probe::Rank;
use crate::Classify;
use crate::classify::cause::{Cause, Chain, downcast_any, downcast_error};

/// A value whose type a pattern then settles.
#[inline]
pub fn no_cause<'a, P>() -> Option<&'a P> {
    None
}

#[inline]
pub fn pattern_probe<E, P>(_: &E, _: Option<&P>) -> Rank<0, E, P> {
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

/// The one value that a pattern can match.
pub struct Itself<'a, P>(Option<&'a P>);

impl<P> Itself<'_, P> {
    #[inline]
    pub fn next(&mut self) -> Option<&P> {
        self.0.take()
    }
}

/// The causes of type `P`.
pub struct Causes<'a, P> {
    chain: Chain<'a>,
    downcast: fn(Cause<'a>) -> Option<&'a P>,
}

impl<P> Causes<'_, P> {
    pub fn next(&mut self) -> Option<&P> {
        self.chain.find_map(|(cause, _)| (self.downcast)(cause))
    }
}

/// The kind of each `io::Error` among the causes.
#[cfg(feature = "std")]
pub struct Kinds<'a> {
    chain: Chain<'a>,
    current: Option<std::io::ErrorKind>,
}

#[cfg(feature = "std")]
impl Kinds<'_> {
    pub fn next(&mut self) -> Option<&std::io::ErrorKind> {
        self.current = self.chain.find_map(|(_, link)| link.io_kind);
        self.current.as_ref()
    }
}

impl<E> Rank<0, E, E> {
    #[inline]
    pub fn __causes<'a, L>(&self, _: L, error: &'a E) -> Itself<'a, E> {
        Itself(Some(error))
    }
}

impl<E: Deref<Target = P>, P> Rank<1, E, P> {
    pub fn __causes<'a, L>(&self, _: L, error: &'a E) -> Itself<'a, P> {
        Itself(Some(error))
    }
}

#[cfg(feature = "std")]
impl<E> Rank<2, E, std::io::ErrorKind> {
    pub fn __causes<'a, L: Reaches<E, std::io::ErrorKind>>(&self, _: L, error: &'a E) -> Kinds<'a> {
        Kinds { chain: L::root(error).chain(), current: None }
    }
}

impl<E, P: Error + 'static> Rank<3, E, P> {
    pub fn __causes<'a, L: Reaches<E, P>>(&self, _: L, error: &'a E) -> Causes<'a, P> {
        Causes {
            chain: L::root(error).chain(),
            downcast: |cause| {
                cause.any.and_then(downcast_any).or_else(|| downcast_error(cause.error?))
            },
        }
    }
}

impl<E, P: Classify + 'static> Rank<4, E, P> {
    pub fn __causes<'a, L: Reaches<E, P>>(&self, _: L, error: &'a E) -> Causes<'a, P> {
        Causes { chain: L::root(error).chain(), downcast: |cause| downcast_any(cause.any?) }
    }
}

impl<E, P> Rank<5, E, P> {
    /// No type meets this bound; the method exists for its error message.
    pub fn __causes<'a, L>(&self, _: L, _: &'a E) -> Itself<'a, P>
    where
        E: Reaches<E, P>,
    {
        Itself(None)
    }
}
