//! Finds a user's type behind a `dyn Error`, among contexts or as a `dyn Any`, as far as its traits allow.

use core::error::Error;
use core::fmt::{Debug, Display};

use super::probe::{Rank, probe_type};
use crate::Classify;
use crate::classify::contexts::ContextValue;
use crate::classify::recogniser::Erased;
use crate::classify::registry::is_built_in;

/// The bounds make `register!` reject a type that could never be found by a downcast.
pub fn registrable<T: Classify + Display + Debug + 'static>() -> Rank<0, T> {
    probe_type()
}

pub fn findable<T: Display + Debug + 'static>() -> Rank<0, T> {
    probe_type()
}

impl<T: Error + ContextValue> Rank<0, T> {
    pub fn __find<'a>(&self, erased: Erased<'a>) -> Option<&'a T> {
        // A built-in type keeps its own classes.
        let as_context = || erased.as_context::<T>().filter(|found| !is_built_in(*found));
        erased.as_error().or_else(as_context).or(erased.as_value())
    }
}

impl<T: Error + 'static> Rank<1, T> {
    pub fn __find<'a>(&self, erased: Erased<'a>) -> Option<&'a T> {
        erased.as_error().or(erased.as_value())
    }
}

impl<T: ContextValue> Rank<2, T> {
    pub fn __find<'a>(&self, erased: Erased<'a>) -> Option<&'a T> {
        erased.as_context().or(erased.as_value())
    }
}

impl<T: 'static> Rank<3, T> {
    pub fn __find<'a>(&self, erased: Erased<'a>) -> Option<&'a T> {
        erased.as_value()
    }
}
