//! Turns the error of `Faults::fail` into a function's own type.
//!
//! A downcast needs `E: 'static`, and adding that bound would reject code that compiles without
//! `test-util`. So each type that can be injected provides its own downcast, through
//! `Classify::__downcast` or [`Container`].

use core::any::{Any, type_name};
use core::error::Error;
use std::boxed::Box;
use std::format;
use std::string::String;
use std::sync::Arc;

use super::callee::Callee;
use super::state::with_current;

/// Takes the error out of an `Option` of it, if it has this type.
pub fn downcast<E: 'static>(error: &mut dyn Any) -> Option<E> {
    error.downcast_mut::<Option<E>>()?.take()
}

/// A string, or a type that wraps any error, such as `Box<dyn Error>` or `anyhow::Error`.
pub trait Container: Sized {
    fn downcast(error: &mut dyn Any) -> Option<Self>;
}

macro_rules! containers {
    ($($type:ty = $given:ty),* $(,)?) => {$(
        impl Container for $type {
            fn downcast(error: &mut dyn Any) -> Option<Self> {
                let given: $given = downcast(error)?;
                Some(given)
            }
        }
    )*};
}

containers! {
    String = String,
    &str = &'static str,
    Box<dyn Error + '_> = Box<dyn Error>,
    Box<dyn Error + Send + '_> = Box<dyn Error + Send>,
    Box<dyn Error + Send + Sync + '_> = Box<dyn Error + Send + Sync>,
    Arc<dyn Error + Send + Sync + '_> = Arc<dyn Error + Send + Sync>,
}
#[cfg(feature = "anyhow")]
containers!(anyhow::Error = anyhow::Error);
#[cfg(feature = "eyre")]
containers!(eyre::Report = eyre::Report);

/// An attempt that is to fail without running.
#[derive(Clone, Copy)]
pub struct Injection {
    pub(crate) callee: Callee,
    /// An index into the `failures` of the recording's `Faults`.
    pub(crate) failures: usize,
}

impl Injection {
    /// Makes the error, and has `convert` give it the type that the attempt ends with.
    pub(crate) fn make<R>(self, convert: impl FnOnce(&mut dyn Any) -> Option<R>) -> R {
        let failures =
            with_current(|state| state.faults.failures.get(self.failures).cloned()).flatten();
        let failures = failures.expect("an attempt that began in a recording is polled in it");
        convert(&mut *(failures.make)()).unwrap_or_else(|| {
            let message = format!(
                "`Faults::fail` cannot make `{}` fail with a `{}`, as it ends with a `{}`. Give the function's \
                 own error type, if need be with `.into()`. That type must be built in, anyhow's, eyre's, a \
                 boxed `dyn Error`, a string, or derive `Classify` and not be generic. A layer with `classify` \
                 and a closure that is `unclassified` take none.",
                self.callee,
                failures.error_type,
                type_name::<R>(),
            );
            with_current(|state| state.misuse = Some(message.clone()));
            panic!("{message}")
        })
    }
}
