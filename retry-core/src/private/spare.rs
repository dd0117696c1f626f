//! Gives each attempt the arguments that the caller passed.
//!
//! After a failure, generated code runs
//!
//! ```text
//! if spare.is_held() { spare.take() } else { keep(kind); argument }
//! ```
//!
//! For a cloned argument `keep` returns `!`, so the borrow checker does not see the second branch
//! use a value that the body may have consumed. `kind` is tied to the spare's type only afterwards,
//! which hides that `!` from the `unreachable_code` lint without an `allow` that a user's `forbid`
//! would reject.

use core::marker::PhantomData;

use super::probe::Rank;

/// A copy to put back after a failure.
pub struct Cloned<T>(Option<T>);

/// The argument stays where it is: it cannot be cloned, or need not be.
pub struct InPlace<T>(PhantomData<fn() -> T>);

#[diagnostic::on_unimplemented(
    message = "a retry would see this `mut` argument half used, because `{T}` is not `Clone`",
    label = "cannot be restored after a failed attempt",
    note = "if its changes should carry over to the next attempt, list it in `keep = [...]`",
    note = "otherwise make it `Clone`, or create it inside the function"
)]
pub trait Restorable<T> {}

impl<T> Cloned<T> {
    #[inline]
    pub fn is_held(&self) -> bool {
        true
    }

    #[inline]
    pub fn take(&mut self) -> T {
        self.0.take().expect("an argument is cloned whenever a retry can follow")
    }
}

impl<T> InPlace<T> {
    #[inline]
    pub fn is_held(&self) -> bool {
        false
    }

    #[inline]
    pub fn take(&mut self) -> T {
        unreachable!("nothing is held")
    }
}

pub trait Spare {
    type Kept;

    fn keep() -> Self::Kept;
}

/// Names `!`, which cannot yet be written as an associated type.
pub trait Returns {
    type Output;
}

impl<R> Returns for fn() -> R {
    type Output = R;
}

impl<T> Spare for Cloned<T> {
    type Kept = <fn() -> ! as Returns>::Output;

    fn keep() -> Self::Kept {
        unreachable!("a clone is held")
    }
}

impl<T> Spare for InPlace<T> {
    type Kept = ();

    #[inline]
    fn keep() {}
}

#[inline]
pub fn keep<S: Spare>(_: PhantomData<S>) -> S::Kept {
    S::keep()
}

#[inline]
pub fn tie<S>(_: PhantomData<S>, _: &S) {}

/// Fixes the type of an earlier `keep(kind)` as `!`, after the point where the `unreachable_code`
/// lint would see it.
#[inline]
pub fn never_returns(_: PhantomData<Cloned<()>>) {}

/// Declares macros that use a variable. Their names are advice, which rustc's move errors show.
macro_rules! advice {
    ($($name:ident)*) => {$(
        #[doc(hidden)]
        #[macro_export]
        macro_rules! $name {
            ($argument:expr) => {
                let _ = &$argument;
            };
        }
        pub use $name;
    )*};
}

pub(super) mod advice {
    advice! {
        a_retry_needs_this_again__borrow_it_or_make_it_Clone
        a_retry_needs_this_again__borrow_it_or_remove_it_from_keep
        a_retry_needs_this_again__reborrow_it_in_the_body
        a_retry_needs_this_again__use_it_through_as_mut
    }
}

impl<T: Clone> Rank<0, T> {
    #[inline]
    pub fn __mut_spare(&self, argument: &T, needed: bool) -> Cloned<T> {
        Cloned(needed.then(|| argument.clone()))
    }
}

impl<T> Rank<1, T> {
    /// No type meets this bound; the method exists for its error message.
    pub fn __mut_spare(&self, _: &T, _: bool) -> Cloned<T>
    where
        (): Restorable<T>,
    {
        Cloned(None)
    }
}

// `__maybe_mut_spare` is for variables that a macro binds, which may be `mut`.

impl<T: Clone> Rank<0, T> {
    #[inline]
    pub fn __maybe_mut_spare(&self, argument: &T, needed: bool) -> Cloned<T> {
        self.__mut_spare(argument, needed)
    }
}

impl<T> Rank<1, T> {
    #[inline]
    pub fn __maybe_mut_spare(&self, _: &T, _: bool) -> InPlace<T> {
        InPlace(PhantomData)
    }
}

// `__spare` is for arguments that are not `mut`.

impl<T: Copy> Rank<0, T> {
    #[inline]
    pub fn __spare(&self, _: &T, _: bool) -> InPlace<T> {
        InPlace(PhantomData)
    }
}

impl<T: Clone> Rank<1, T> {
    #[inline]
    pub fn __spare(&self, argument: &T, needed: bool) -> Cloned<T> {
        Cloned(needed.then(|| argument.clone()))
    }
}

impl<T> Rank<2, T> {
    #[inline]
    pub fn __spare(&self, _: &T, _: bool) -> InPlace<T> {
        InPlace(PhantomData)
    }
}
