//! Lets `#[job]`'s code use what a return value or an error happens to offer. Method lookup tries
//! `First`, and dereferences to `Second` and `Last` while the bounds do not hold.

#![allow(clippy::ref_option, clippy::unnecessary_wraps, clippy::unused_self)]

use std::convert::Infallible;
use std::error::Error;
use std::fmt::{Debug, Display};
use std::marker::PhantomData;
use std::ops::Deref;

use retry_core::__private::split;

pub struct First<T>(PhantomData<fn(&T)>);
pub struct Second<T>(PhantomData<fn(&T)>);
pub struct Last;

/// The successful value, or the failure's error if it has one.
type Split<'a, T, E> = Result<&'a T, Option<&'a E>>;
type Source<'a> = Option<&'a (dyn Error + 'static)>;

#[allow(missing_docs)]
pub fn inspect<T>(_: &T) -> First<T> {
    First(PhantomData)
}

impl<T> Deref for First<T> {
    type Target = Second<T>;

    fn deref(&self) -> &Second<T> {
        &Second(PhantomData)
    }
}

impl<T> Deref for Second<T> {
    type Target = Last;

    fn deref(&self) -> &Last {
        &Last
    }
}

impl<T, E> First<Result<T, E>> {
    pub fn split<'a>(&self, outcome: &'a Result<T, E>) -> Split<'a, T, E> {
        split(outcome)
    }
}

impl<T> First<Option<T>> {
    pub fn split<'a>(&self, outcome: &'a Option<T>) -> Split<'a, T, Infallible> {
        split(outcome)
    }
}

impl First<bool> {
    pub fn split<'a>(&self, outcome: &'a bool) -> Split<'a, bool, Infallible> {
        split(outcome)
    }
}

impl<E: Display> First<E> {
    pub fn message(&self, error: &E) -> Option<String> {
        Some(error.to_string())
    }
}

impl<E: Debug> First<E> {
    pub fn debug(&self, error: &E) -> Option<String> {
        Some(format!("{error:?}"))
    }
}

impl<E: Error> First<E> {
    pub fn source<'a>(&self, error: &'a E) -> Source<'a> {
        error.source()
    }
}

/// `Box<dyn Error>`, anyhow, eyre.
impl<E: Deref<Target: Error>> Second<E> {
    pub fn source<'a>(&self, error: &'a E) -> Source<'a> {
        (**error).source()
    }
}

impl Last {
    pub fn split<'a, T>(&self, outcome: &'a T) -> Split<'a, T, Infallible> {
        Ok(outcome)
    }

    pub fn message<E>(&self, _: &E) -> Option<String> {
        None
    }

    pub fn debug<E>(&self, _: &E) -> Option<String> {
        None
    }

    pub fn source<E>(&self, _: &E) -> Source<'static> {
        None
    }
}
