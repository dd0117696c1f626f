//! Stands in for `watched.rs` without the feature `test-util`. All of it compiles to nothing.

#![expect(clippy::unused_self, reason = "the signatures are those of the real ones")]

use core::time::Duration;

use super::Driver;
use crate::decision::Obstacle;

#[derive(Clone, Copy)]
pub struct Watch;

#[derive(Clone, Copy)]
pub enum Injection {}

pub type Watched<F> = F;

impl Watch {
    #[inline]
    pub(crate) fn injection(self) -> Option<Injection> {
        None
    }

    #[inline]
    pub(crate) fn end(self) {}

    #[inline]
    pub(crate) fn around<F>(self, work: F) -> F {
        work
    }
}

impl<S, T, E, Q, M> Driver<S, T, E, Q, M> {
    #[inline]
    pub(crate) fn watch(&self, _: Option<Obstacle>, _: bool) -> Watch {
        Watch
    }

    pub(crate) fn injected(&mut self, injection: Injection) -> E {
        match injection {}
    }

    #[inline]
    pub(crate) fn after_fault(&mut self, _: bool) -> Option<Duration> {
        None
    }
}
