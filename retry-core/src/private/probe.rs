//! Lets generated code use the best trait that a type happens to have.
//!
//! A method is defined on several ranks, each under its own bounds. Method lookup tries rank 0, and
//! dereferences to the next rank whenever the bounds do not hold. Lookup ignores lifetimes, so a
//! rank must not require `'static` of a type that may borrow.

use core::error::Error;
use core::fmt;
use core::marker::PhantomData;
use core::ops::Deref;

use crate::dyn_error::DynError;
use crate::text::Text;

pub struct Rank<const N: u8, T, U = ()>(pub(super) PhantomData<fn(&T, &U)>);

macro_rules! falls_back {
    ($($rank:literal => $next:literal),*) => {$(
        impl<T, U> Deref for Rank<$rank, T, U> {
            type Target = Rank<$next, T, U>;

            #[inline]
            fn deref(&self) -> &Self::Target {
                &Rank(PhantomData)
            }
        }
    )*};
}

falls_back!(0 => 1, 1 => 2, 2 => 3, 3 => 4, 4 => 5, 5 => 6, 6 => 7, 7 => 8);

#[inline]
pub fn probe<T>(_: &T) -> Rank<0, T> {
    probe_type()
}

#[inline]
pub fn probe_type<T>() -> Rank<0, T> {
    Rank(PhantomData)
}

#[inline]
pub fn probe_error<E>(_: Option<&E>) -> Rank<0, E> {
    probe_type()
}

pub type Printer<E> = fn(&E) -> Text<'_>;

impl<E: Error> Rank<0, E> {
    #[inline]
    pub fn __printer(&self) -> Printer<E> {
        |error| Text::Display(error).caused_by(error.source())
    }
}

impl<E: fmt::Display + Deref<Target: Error>> Rank<1, E> {
    #[inline]
    pub fn __printer(&self) -> Printer<E> {
        |error| Text::Display(error).caused_by((**error).source())
    }
}

impl<E: fmt::Display> Rank<2, E> {
    #[inline]
    pub fn __printer(&self) -> Printer<E> {
        |error| Text::Display(error)
    }
}

impl<E: fmt::Debug> Rank<3, E> {
    #[inline]
    pub fn __printer(&self) -> Printer<E> {
        |error| Text::Debug(error)
    }
}

impl<E> Rank<4, E> {
    #[inline]
    pub fn __printer(&self) -> Printer<E> {
        |_| Text::None
    }
}

// A job's record also holds the `Debug` text, for its backtrace, and the causes.

impl<E: fmt::Debug> Rank<0, E> {
    pub fn __debug<'a>(&self, error: &'a E) -> Option<&'a dyn fmt::Debug> {
        Some(error)
    }
}

impl<E> Rank<1, E> {
    pub fn __debug<'a>(&self, _: &'a E) -> Option<&'a dyn fmt::Debug> {
        None
    }
}

impl<E: Error> Rank<0, E> {
    pub fn __source<'a>(&self, error: &'a E) -> Option<&'a DynError> {
        error.source()
    }
}

/// `Box<dyn Error>`, anyhow, eyre.
impl<E: Deref<Target: Error>> Rank<1, E> {
    pub fn __source<'a>(&self, error: &'a E) -> Option<&'a DynError> {
        (**error).source()
    }
}

impl<E> Rank<2, E> {
    pub fn __source<'a>(&self, _: &'a E) -> Option<&'a DynError> {
        None
    }
}
