//! Finds the values of type `P` that a pattern can be tested on: the error of type `E` itself, or
//! its causes.

use core::error::Error;
use core::marker::PhantomData;
use core::ops::Deref;

use super::lens::{Classified, ClassifiedError, Lens, Opaque, PlainError, WithContexts};
use super::probe::Rank;
use crate::Classify;
use crate::classify::cause::Cause;
use crate::classify::contexts::{ContextValue, Contexts, HasContexts};
use crate::classify::walk::Chain;
use crate::dyn_error::{downcast_any, downcast_error};

/// Always `None`. Generated code matches it against a pattern, so that rustc infers the pattern's
/// type `P`.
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
reaches!(ClassifiedError: cause, Classified: cause, WithContexts: cause, Opaque: cause, PlainError: static_cause if 'static);

/// The one value that a pattern can match.
pub struct Itself<'a, P>(Option<&'a P>);

impl<P> Itself<'_, P> {
    #[inline]
    pub fn next(&mut self) -> Option<&P> {
        self.0.take()
    }
}

/// The causes and contexts of type `P`.
pub struct Causes<'a, P> {
    chain: Chain<'a>,
    as_cause: fn(Cause<'a>) -> Option<&'a P>,
    as_context: fn(Contexts<'a>) -> Option<&'a P>,
    /// A cause whose context value has been checked, but which has not been checked itself.
    pending: Option<Cause<'a>>,
}

impl<'a, P> Causes<'a, P> {
    fn new(
        root: Cause<'a>,
        as_cause: fn(Cause<'a>) -> Option<&'a P>,
        as_context: fn(Contexts<'a>) -> Option<&'a P>,
    ) -> Self {
        Self { chain: root.chain(), as_cause, as_context, pending: None }
    }

    pub fn next(&mut self) -> Option<&P> {
        loop {
            if let Some(found) = self.pending.take().and_then(self.as_cause) {
                return Some(found);
            }
            let (cause, _) = self.chain.next()?;
            self.pending = Some(cause);
            if let Some(found) = cause.contexts.and_then(self.as_context) {
                return Some(found);
            }
        }
    }
}

fn as_error<P: Error + 'static>(cause: Cause<'_>) -> Option<&P> {
    as_any(cause).or_else(|| downcast_error(cause.error?))
}

fn as_any<P: 'static>(cause: Cause<'_>) -> Option<&P> {
    downcast_any(cause.any?)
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
        self.current = self.chain.find_map(|(cause, link)| {
            let in_context = || cause.contexts?.find().map(std::io::Error::kind);
            link.io_kind.or_else(in_context).or_else(|| cause.contexts?.find().copied())
        });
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

macro_rules! causes_at_rank {
    ($rank:literal, [$($parameters:tt)*], $as_cause:expr, $as_context:expr) => {
        impl<$($parameters)*> Rank<$rank, E, P> {
            pub fn __causes<'a, L: Reaches<E, P>>(&self, _: L, error: &'a E) -> Causes<'a, P> {
                Causes::new(L::root(error), $as_cause, $as_context)
            }
        }
    };
}

causes_at_rank!(3, [E, P: Error + ContextValue], as_error, Contexts::find);
causes_at_rank!(4, [E, P: Error + 'static], as_error, |_| None);
causes_at_rank!(5, [E, P: Classify + ContextValue], as_any, Contexts::find);
causes_at_rank!(6, [E, P: Classify + 'static], as_any, |_| None);
causes_at_rank!(7, [E: HasContexts, P: ContextValue], |_| None, Contexts::find);

impl<E, P> Rank<8, E, P> {
    /// No type meets this bound; the method exists for its error message.
    pub fn __causes<'a, L>(&self, _: L, _: &'a E) -> Itself<'a, P>
    where
        E: Reaches<E, P>,
    {
        Itself(None)
    }
}
