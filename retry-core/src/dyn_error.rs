//! An error whose type has been erased, and how to downcast one.

use core::any::Any;
use core::error::Error;

pub(crate) type DynError = dyn Error + 'static;

/// Ends the walk of a chain that leads back to itself.
pub(crate) const MAX_DEPTH: usize = 64;

/// A `Box` or `Arc` of an error stands in for it in a chain, where `source()` skips the contents.
macro_rules! downcast_through_pointers {
    ($value:expr, $target:ty) => {{
        let found = $value.downcast_ref::<$target>();
        #[cfg(feature = "std")]
        let found = found
            .or_else(|| $value.downcast_ref::<std::boxed::Box<$target>>().map(|boxed| &**boxed))
            .or_else(|| $value.downcast_ref::<std::sync::Arc<$target>>().map(|shared| &**shared));
        found
    }};
}

pub(crate) fn downcast_error<T: Error + 'static>(error: &DynError) -> Option<&T> {
    #[cfg(feature = "std")]
    if let Some(shared) = error.downcast_ref::<std::sync::Arc<dyn Error + Send + Sync>>() {
        return downcast_error(&**shared);
    }
    downcast_through_pointers!(error, T)
}

pub(crate) fn downcast_any<T: 'static>(value: &dyn Any) -> Option<&T> {
    downcast_through_pointers!(value, T)
}
