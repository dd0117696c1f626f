//! A lens reads an error's classes and causes through the traits that its type has. `__lens` picks
//! the best lens for a type.

use core::error::Error;
use core::ops::Deref;

use super::probe::Rank;
use crate::classify::cause::Cause;
use crate::classify::contexts::HasContexts;
use crate::dyn_error::DynError;
use crate::engine::Failure;
use crate::{Aborted, Classify};

pub trait Lens<E>: Copy {
    fn cause(error: &E) -> Cause<'_>;

    /// As `cause`, but a pattern can also match the error itself.
    fn static_cause(error: &E) -> Cause<'_>
    where
        E: 'static,
    {
        Cause { any: Some(error), ..Self::cause(error) }
    }
}

#[derive(Clone, Copy)]
pub struct ClassifiedError;
#[derive(Clone, Copy)]
pub struct Classified;
/// anyhow and eyre, with their features.
#[derive(Clone, Copy)]
pub struct WithContexts;
/// `Box<dyn Error>`, and whatever else derefs to one.
#[derive(Clone, Copy)]
pub struct Opaque;
#[derive(Clone, Copy)]
pub struct PlainError;
#[derive(Clone, Copy)]
pub struct Blind;

impl<E: Classify + Error> Lens<E> for ClassifiedError {
    fn cause(error: &E) -> Cause<'_> {
        Cause::of_classified_error(error)
    }
}

impl<E: Classify> Lens<E> for Classified {
    fn cause(error: &E) -> Cause<'_> {
        Cause::of_classified(error)
    }
}

impl<E: HasContexts> Lens<E> for WithContexts {
    fn cause(error: &E) -> Cause<'_> {
        Cause::with_contexts(error)
    }
}

impl<E: Deref<Target: AsDynError>> Lens<E> for Opaque {
    fn cause(error: &E) -> Cause<'_> {
        Cause::of_error(E::Target::as_dyn_error(error))
    }
}

impl<E: Error> Lens<E> for PlainError {
    fn cause(error: &E) -> Cause<'_> {
        Cause { source: error.source(), ..Cause::default() }
    }

    fn static_cause(error: &E) -> Cause<'_>
    where
        E: 'static,
    {
        Cause::of_error(error)
    }
}

impl<E> Lens<E> for Blind {
    fn cause(_: &E) -> Cause<'_> {
        Cause::default()
    }
}

pub trait AsDynError {
    fn as_dyn_error(&self) -> &DynError;
}

macro_rules! as_dyn_error {
    ($($object:ty),*) => {$(
        impl AsDynError for $object {
            fn as_dyn_error(&self) -> &DynError {
                self
            }
        }
    )*};
}

as_dyn_error!(dyn Error, dyn Error + Send, dyn Error + Send + Sync);

/// For `Arc<anyhow::Error>`.
impl<T: Deref<Target: AsDynError>> AsDynError for T {
    fn as_dyn_error(&self) -> &DynError {
        T::Target::as_dyn_error(self)
    }
}

macro_rules! lens_at_rank {
    ($rank:literal, $lens:ident $(, $($bounds:tt)*)?) => {
        impl<E $(: $($bounds)*)?> Rank<$rank, E> {
            #[inline]
            pub fn __lens(&self) -> $lens {
                $lens
            }
        }
    };
}

lens_at_rank!(0, ClassifiedError, Classify + Error);
lens_at_rank!(1, Classified, Classify);
lens_at_rank!(2, WithContexts, HasContexts);
lens_at_rank!(3, Opaque, Deref<Target: AsDynError>);
lens_at_rank!(4, PlainError, Error);
lens_at_rank!(5, Blind);

#[cold]
#[inline(never)]
pub fn examine<E, L: Lens<E>>(_: L, error: Option<&E>) -> Failure {
    error.map_or(Failure::PLAIN, |error| Failure::of_error(L::cause(error).classification()))
}

/// Adjusts a job's failure by the `Aborted` values among its causes. A guard's refusal is marked,
/// as it is not the job's own failure. Only `Aborted::Cancelled` ends the job as cancelled: any
/// other `Cancelled` error, such as a query that an operator killed, goes through the filters.
pub fn as_job_failure<E, L: Lens<E>>(mut failure: Failure, _: L, error: Option<&E>) -> Failure {
    let links = error.into_iter().flat_map(|error| L::cause(error).chain());
    let mut is_own_cancel = false;
    for aborted in links.filter_map(|(_, link)| link.aborted) {
        failure.is_guard_refusal |= matches!(aborted, Aborted::CircuitOpen | Aborted::Throttled);
        is_own_cancel |= aborted == Aborted::Cancelled;
    }
    if is_own_cancel { failure } else { failure.ignoring_cancelled_class() }
}

pub fn field_cause<E, L: Lens<E>>(_: L, field: &E) -> Cause<'_> {
    L::cause(field)
}

pub fn static_field_cause<E: 'static, L: Lens<E>>(_: L, field: &E) -> Cause<'_> {
    L::static_cause(field)
}

#[diagnostic::on_unimplemented(
    message = "the error type `{E}` has no retry classes",
    label = "this needs the error's classes",
    note = "add `#[derive(retry_core::Classify)]` to your error type",
    note = "or if this is one of its variants, name it in full, as in `on = [MyError::Timeout]`",
    note = "or give its classes, with `classify = |error| …`"
)]
pub trait SeesClasses<E> {}

#[diagnostic::do_not_recommend]
impl<E> SeesClasses<E> for ClassifiedError {}
#[diagnostic::do_not_recommend]
impl<E> SeesClasses<E> for Classified {}
#[diagnostic::do_not_recommend]
impl<E> SeesClasses<E> for WithContexts {}
#[diagnostic::do_not_recommend]
impl<E> SeesClasses<E> for Opaque {}

#[inline]
pub fn require_classes<E, L: SeesClasses<E>>(_: &Rank<0, E>, lens: L) -> L {
    lens
}

/// The derive implements this for a type that has no class and no field.
pub trait Classless {}

#[cfg(feature = "std")]
impl<E: Classless> Classless for std::boxed::Box<E> {}
#[cfg(feature = "std")]
impl<E: Classless> Classless for std::sync::Arc<E> {}

#[diagnostic::on_unimplemented(
    message = "no `{Self}` has a class, so this would never match",
    label = "nothing would be retried for this class",
    note = "give a variant its class, as in `#[classify(Timeout)]`",
    note = "or name the variant in full, as in `on = [MyError::Busy]`"
)]
pub trait HasSomeClass {}

impl<E: Classless> Rank<0, E> {
    /// No type meets this bound; the method exists for its error message.
    pub fn __require_a_class(&self)
    where
        E: HasSomeClass,
    {
    }
}

impl<E> Rank<1, E> {
    #[inline]
    pub fn __require_a_class(&self) {}
}
