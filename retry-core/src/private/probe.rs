//! Lets generated code use the best trait that a type happens to have.
//!
//! A method is defined on several ranks, each under its own bounds. Method lookup tries rank 0,
//! and dereferences to the next rank whenever the bounds do not hold. Lookup ignores lifetimes, so
//! a rank must not ask for `'static` of a type that may borrow.

use core::fmt;
use core::marker::PhantomData;
use core::ops::Deref;

use crate::trace::Text;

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

falls_back!(0 => 1, 1 => 2, 2 => 3, 3 => 4, 4 => 5);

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

pub fn redacted<E>(_: &E) -> Text<'_> {
    Text::None
}

impl<E: fmt::Display> Rank<0, E> {
    #[inline]
    pub fn __printer(&self) -> Printer<E> {
        |error| Text::Display(error)
    }
}

impl<E: fmt::Debug> Rank<1, E> {
    #[inline]
    pub fn __printer(&self) -> Printer<E> {
        |error| Text::Debug(error)
    }
}

impl<E> Rank<2, E> {
    #[inline]
    pub fn __printer(&self) -> Printer<E> {
        redacted
    }
}
