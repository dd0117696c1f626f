//! The options `classify` and `aborted` of a builder, as types. Each stands in for a trait that the
//! error would otherwise need.

use crate::__private::{Classifiable, FromAborted, Previous};
use crate::classify::classification::HasClasses;
use crate::engine::Failure;
use crate::{Aborted, Classification};

/// The error's type is asked only if another option has needed it to be, and so has left this function.
pub struct IfNeeded<F>(pub(crate) Option<F>);

pub type ClassesIfNeeded<E> = IfNeeded<fn(&E) -> Failure>;
pub type FromIfNeeded<E> = IfNeeded<fn(Aborted) -> E>;

/// The error's type is always asked.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(feature = "std"), allow(dead_code))]
pub struct ByType;

#[derive(Clone, Copy, Debug)]
pub struct With<F>(pub(crate) F);

pub trait Classifier<E> {
    fn examine(&mut self, error: &E) -> Failure;
}

impl<E> Classifier<E> for ClassesIfNeeded<E> {
    fn examine(&mut self, error: &E) -> Failure {
        self.0.map_or(Failure::PLAIN, |examine| examine(error))
    }
}

impl<E: HasClasses> Classifier<E> for ByType {
    fn examine(&mut self, error: &E) -> Failure {
        Failure::of_error(error.classification())
    }
}

impl<E, R: Into<Classification>, F: FnMut(&E) -> R> Classifier<E> for With<F> {
    fn examine(&mut self, error: &E) -> Failure {
        Failure::of_error((self.0)(error).into())
    }
}

/// The bound of an option that needs the error's classes. `L` is inferred.
pub trait GivesClasses<E, L> {
    fn require(&mut self) {}
}

impl<E: Classifiable<L>, L> GivesClasses<E, L> for ClassesIfNeeded<E> {
    fn require(&mut self) {
        self.0 = Some(E::examine);
    }
}

impl<E> GivesClasses<E, ()> for ByType {}
impl<E, F> GivesClasses<E, ()> for With<F> {}

pub trait Aborter<E> {
    /// What it keeps from one attempt to the next.
    type Memory: Default;

    fn error(&mut self, aborted: Aborted, memory: &mut Self::Memory) -> E;

    /// For each failure that is retried.
    fn keep(_: &mut Self::Memory, _: Option<E>, _: Option<Aborted>) {}
}

impl<E> Aborter<E> for FromIfNeeded<E> {
    type Memory = ();

    fn error(&mut self, aborted: Aborted, (): &mut ()) -> E {
        self.0.expect("set with every option that aborts")(aborted)
    }
}

impl<E: FromAborted> Aborter<E> for ByType {
    type Memory = ();

    fn error(&mut self, aborted: Aborted, (): &mut ()) -> E {
        E::from_aborted(aborted)
    }
}

impl<E, F: FnMut(Aborted, Option<E>) -> E> Aborter<E> for With<F> {
    type Memory = Previous<E>;

    fn error(&mut self, aborted: Aborted, previous: &mut Previous<E>) -> E {
        (self.0)(aborted, previous.take())
    }

    fn keep(previous: &mut Previous<E>, error: Option<E>, aborted: Option<Aborted>) {
        previous.keep(error, aborted);
    }
}

/// The bound of an option that can abort a call.
pub trait GivesAborted<E> {
    fn require(&mut self) {}
}

impl<E: FromAborted> GivesAborted<E> for FromIfNeeded<E> {
    fn require(&mut self) {
        self.0 = Some(E::from_aborted);
    }
}

impl<E> GivesAborted<E> for ByType {}
impl<E, F> GivesAborted<E> for With<F> {}
