//! Finds the classes and text of a closure's error, which is only known to be `'static`.
//!
//! The attribute sees the error's type and picks a way to read it at compile time. A generic
//! function cannot do that, so it downcasts to each built-in or registered type, and then walks the
//! causes in the same way.

use core::any::Any;

use super::Classification;
use super::cause::Cause;
use super::recogniser::{Erased, Known};
use super::registry;
use crate::dyn_error::downcast_any;
use crate::text::Text;

/// The error's classes and hint, if its type is known.
pub(crate) fn classification(error: &dyn Any) -> Option<Classification> {
    let known = || registry::answers(Erased::Value(error)).map(Known::classification);
    let wrapped = open_container(error).map(|(cause, _)| cause.classification());
    wrapped.or_else(|| known().reduce(Classification::and))
}

/// The error's text, if its type is known or is itself text.
pub(crate) fn text(error: &dyn Any) -> Text<'_> {
    let found = open_container(error).map(|(cause, text)| text.caused_by(cause.source));
    let found = found.or_else(|| Some(registry::answers(Erased::Value(error)).next()?.text));
    let found = found.or_else(|| Some(Text::Display(downcast_any::<&str>(error)?)));
    #[cfg(feature = "std")]
    let found = found.or_else(|| Some(Text::Display(downcast_any::<std::string::String>(error)?)));
    found.unwrap_or(Text::None)
}

/// Looks into anyhow's and eyre's errors, and into a `Box` or an `Arc` of a `dyn Error`.
#[cfg_attr(not(feature = "std"), expect(unused_variables))]
pub(crate) fn open_container(error: &dyn Any) -> Option<(Cause<'_>, Text<'_>)> {
    #[cfg(feature = "std")]
    {
        use core::error::Error;
        use std::{boxed::Box, sync::Arc};

        macro_rules! open {
            ($($container:ty),* => |$it:ident| $cause:expr) => {$(
                if let Some($it) = downcast_any::<$container>(error) {
                    return Some(($cause, Text::Display($it)));
                }
            )*};
        }
        #[cfg(feature = "anyhow")]
        open!(anyhow::Error => |it| Cause::with_contexts(it));
        #[cfg(feature = "eyre")]
        open!(eyre::Report => |it| Cause::with_contexts(it));
        open!(
            Box<dyn Error>, Box<dyn Error + Send>, Box<dyn Error + Send + Sync>,
            Arc<dyn Error>, Arc<dyn Error + Send>, Arc<dyn Error + Send + Sync>
            => |it| Cause::of_error(&**it)
        );
    }
    None
}
