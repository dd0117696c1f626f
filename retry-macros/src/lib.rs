//! The macros behind `retry-core`, which re-exports and documents them. Depend on that crate.

mod classify;
mod function;
#[cfg(feature = "job")]
mod job;
mod options;
mod retry;
mod retry_with_job;
#[cfg(test)]
mod tests;
mod tokens;

use proc_macro::TokenStream;
use retry::Mode;

#[expect(missing_docs, reason = "rustdoc would append them to those of the re-export")]
#[proc_macro_attribute]
pub fn retry(options: TokenStream, item: TokenStream) -> TokenStream {
    retry::rewrite(options.into(), &item.into(), Mode::Unwatched).into()
}

// What retry-core exports as `retry` under its feature `test-util`. This cannot be a feature of
// this crate: a build script and the tests share one build of this crate, but each has its own
// build of retry-core.
#[expect(missing_docs, reason = "rustdoc would append them to those of the re-export")]
#[proc_macro_attribute]
pub fn retry_watched(options: TokenStream, item: TokenStream) -> TokenStream {
    retry::rewrite(options.into(), &item.into(), Mode::Watched).into()
}

#[expect(missing_docs, reason = "rustdoc would append them to those of the re-export")]
#[proc_macro_derive(Classify, attributes(classify, source, from))]
pub fn derive_classify(item: TokenStream) -> TokenStream {
    classify::derive(item.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}

#[cfg(feature = "job")]
#[expect(missing_docs, reason = "rustdoc would append them to those of the re-export")]
#[proc_macro_attribute]
pub fn job(options: TokenStream, item: TokenStream) -> TokenStream {
    job::rewrite(&options.into(), &item.into()).into()
}

/// Puts its argument after the item. For `#[job]`'s own use.
#[cfg(feature = "job")]
#[doc(hidden)]
#[proc_macro_attribute]
pub fn followed_by(items: TokenStream, item: TokenStream) -> TokenStream {
    item.into_iter().chain(items).collect()
}

/// Does nothing. `#[job]` leaves it on its function, for a `#[retry]` to read.
#[cfg(feature = "job")]
#[doc(hidden)]
#[proc_macro_attribute]
pub fn under_job(_: TokenStream, item: TokenStream) -> TokenStream {
    item
}

/// Puts its argument at the top of the function's body. For `#[job]`'s own use.
#[cfg(feature = "job")]
#[doc(hidden)]
#[proc_macro_attribute]
pub fn begin_with(statements: TokenStream, item: TokenStream) -> TokenStream {
    job::begin_with(&statements.into(), item.into()).into()
}
