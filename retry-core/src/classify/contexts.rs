//! The values given to anyhow's `context` and eyre's `wrap_err`, which cannot be downcast from the
//! `source()` chain.

use core::fmt::{Debug, Display};
use core::marker::PhantomData;

use crate::dyn_error::DynError;

/// The bounds that anyhow and eyre require of a context value.
pub trait ContextValue: Display + Debug + Send + Sync + 'static {}

impl<T: Display + Debug + Send + Sync + 'static> ContextValue for T {}

#[derive(Clone, Copy, Default)]
pub struct Contexts<'a> {
    #[cfg(feature = "anyhow")]
    anyhow: Option<&'a anyhow::Error>,
    #[cfg(feature = "eyre")]
    eyre: Option<&'a eyre::Report>,
    lifetime: PhantomData<&'a ()>,
}

impl<'a> Contexts<'a> {
    /// The outermost value of this type, as the error's own `downcast_ref` finds it.
    #[cfg_attr(not(any(feature = "anyhow", feature = "eyre")), expect(clippy::unused_self))]
    pub(crate) fn find<T: ContextValue>(self) -> Option<&'a T> {
        let found: Option<&T> = None;
        #[cfg(feature = "anyhow")]
        let found = found.or_else(|| self.anyhow?.downcast_ref());
        #[cfg(feature = "eyre")]
        let found = found.or_else(|| self.eyre?.downcast_ref());
        found
    }
}

/// An `anyhow::Error` or an `eyre::Report`, perhaps behind a pointer.
pub trait HasContexts {
    fn contexts(&self) -> (Contexts<'_>, &DynError);
}

#[cfg(any(feature = "anyhow", feature = "eyre"))]
macro_rules! has_contexts {
    ($field:ident: $error:ty) => {
        impl HasContexts for $error {
            fn contexts(&self) -> (Contexts<'_>, &DynError) {
                (Contexts { $field: Some(self), ..Contexts::default() }, &**self)
            }
        }
    };
}

#[cfg(feature = "anyhow")]
has_contexts!(anyhow: anyhow::Error);
#[cfg(feature = "eyre")]
has_contexts!(eyre: eyre::Report);

#[cfg(feature = "std")]
macro_rules! through {
    ($($pointer:ty),*) => {$(
        impl<T: HasContexts> HasContexts for $pointer {
            fn contexts(&self) -> (Contexts<'_>, &DynError) {
                T::contexts(self)
            }
        }
    )*};
}

#[cfg(feature = "std")]
through!(&T, std::boxed::Box<T>, std::rc::Rc<T>, std::sync::Arc<T>);
