//! Finds a user's type behind a `dyn Error` or among contexts, as far as its traits allow.

use core::error::Error;
use core::fmt::{Debug, Display};

use super::probe::{Rank, probe_type};
use crate::Classify;
use crate::classify::contexts::ContextValue;
use crate::classify::registry::{Erased, is_built_in, recognise_as};

/// Refuses, for `register!`, a type that could never be found.
pub fn registrable<T: Classify + Display + Debug + 'static>() -> Rank<0, T> {
    probe_type()
}

pub fn findable<T: Display + Debug + 'static>() -> Rank<0, T> {
    probe_type()
}

impl<T: Classify + Error + ContextValue> Rank<0, T> {
    pub fn __recognise<'a>(&self, erased: Erased<'a>) -> Option<&'a dyn Classify> {
        recognise_as::<T>(erased)
    }
}

impl<T: Classify + Error + 'static> Rank<1, T> {
    pub fn __recognise<'a>(&self, erased: Erased<'a>) -> Option<&'a dyn Classify> {
        Some(erased.as_error::<T>()?)
    }
}

impl<T: Classify + ContextValue> Rank<2, T> {
    pub fn __recognise<'a>(&self, erased: Erased<'a>) -> Option<&'a dyn Classify> {
        Some(erased.as_context::<T>()?)
    }
}

impl<T> Rank<3, T> {
    pub fn __recognise<'a>(&self, _: Erased<'a>) -> Option<&'a dyn Classify> {
        None
    }
}

// The same for a type that has a classifying function. A built-in type keeps its own classes.

impl<T: Error + ContextValue> Rank<0, T> {
    pub fn __find<'a>(&self, erased: Erased<'a>) -> Option<&'a T> {
        let as_context = || erased.as_context::<T>().filter(|found| !is_built_in(*found));
        erased.as_error().or_else(as_context)
    }
}

impl<T: Error + 'static> Rank<1, T> {
    pub fn __find<'a>(&self, erased: Erased<'a>) -> Option<&'a T> {
        erased.as_error()
    }
}

impl<T: ContextValue> Rank<2, T> {
    pub fn __find<'a>(&self, erased: Erased<'a>) -> Option<&'a T> {
        erased.as_context()
    }
}
