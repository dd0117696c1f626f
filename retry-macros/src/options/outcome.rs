//! The variable `__outcome`. It is the function's output, or under `catch_panics` a `Result` of that and a
//! panic.

use proc_macro2::{Span, TokenStream};

use super::Options;
use crate::tokens::code;

impl Options {
    /// An expression for `__outcome`, from one of the function's output type.
    pub fn as_outcome(&self, output: TokenStream) -> TokenStream {
        if self.catch_panics.is_some() { code!(__retry::no_panic(#output)) } else { output }
    }

    /// An expression that takes `__outcome`, and has the function's output type. A caught panic is
    /// resumed here.
    pub fn output(&self, span: Span) -> TokenStream {
        if self.catch_panics.is_some() {
            code!(@span=> __retry::resume_if_panicked(__outcome))
        } else {
            code!(@span=> __outcome)
        }
    }

    /// An expression of type `Split`. `split` makes one from a reference to the function's output.
    ///
    /// The argument gets `span`, because rustc reports an error about the output's type at the
    /// argument.
    pub fn split_outcome(
        &self,
        span: Span,
        split: impl Fn(TokenStream) -> TokenStream,
    ) -> TokenStream {
        if self.catch_panics.is_none() {
            return split(code!(@span=> &__outcome));
        }
        let split = split(code!(@span=> __output));
        code!((match &__outcome {
            __retry::Ok(__output) => #split,
            __retry::Err(_) => __retry::Err(__retry::None),
        }))
    }
}
