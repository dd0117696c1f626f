//! Options that take a closure or a function, and the code that calls them.

use proc_macro2::{Ident, Span, TokenStream};
use quote::ToTokens;
use syn::parse::ParseStream;
use syn::spanned::Spanned;
use syn::{Error, Expr, ExprClosure, Result, ReturnType};

use super::{Key, OptionValue};
use crate::tokens::{code, is_ident, leaves};

#[derive(Clone)]
pub enum Hook {
    Closure(ExprClosure),
    /// Anything else that can be called.
    Function(Expr),
}

impl OptionValue for Hook {
    fn parse_after(key: &Key, input: ParseStream<'_>) -> Result<Self> {
        let example = &key.example;
        let mut closure = match Expr::parse_after(key, input)? {
            Expr::Closure(closure) => closure,
            other @ (Expr::Lit(_)
            | Expr::Array(_)
            | Expr::Binary(_)
            | Expr::Unary(_)
            | Expr::Async(_)) => {
                return Err(Error::new_spanned(
                    other,
                    format!("expected a closure or a function, as in {example}"),
                ));
            }
            function => return Ok(Self::Function(function)),
        };
        let takes_two = key == "decide" || (key == "aborted" && closure.inputs.len() == 2);
        let parameters = if takes_two { 2 } else { 1 };
        if closure.inputs.len() != parameters {
            let (begin, inputs, end) = (closure.inputs_begin, &closure.inputs, closure.inputs_end);
            let count = match parameters {
                _ if key == "aborted" => "one parameter, or the latest error as a second",
                1 => "one parameter",
                _ => "two parameters",
            };
            let message = format!("this closure takes {count}, as in {example}");
            return Err(Error::new_spanned(quote::quote!(#begin #inputs #end), message));
        }
        if let (Expr::Async(block), true) = (&*closure.body, key != "sleep") {
            let message =
                "this future would never be awaited; write an async closure: `async |…| { … }`";
            return Err(Error::new(block.async_token.span, message));
        }
        let body = leaves(closure.body.to_token_stream());
        let has = |word| body.iter().any(|token| is_ident(token, word));
        if closure.asyncness.is_none() && has("await") && !has("async") {
            let message = "to await here, make this an async closure: `async |…| …`";
            return Err(Error::new(closure.inputs_begin.span, message));
        }
        // Remove `move`: the closure is created and called after each attempt, so it must not
        // consume the function's arguments.
        closure.capture = None;
        Ok(Self::Closure(closure))
    }

    fn code_between_attempts(&self) -> TokenStream {
        self.to_token_stream()
    }

    fn as_hook(&self) -> Option<&Self> {
        Some(self)
    }
}

impl ToTokens for Hook {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        match self {
            Self::Closure(closure) => closure.to_tokens(tokens),
            Self::Function(function) => function.to_tokens(tokens),
        }
    }
}

impl Hook {
    pub fn async_keyword(&self) -> Option<Span> {
        match self {
            Self::Closure(closure) => closure.asyncness.map(|keyword| keyword.span),
            Self::Function(_) => None,
        }
    }

    pub fn takes_two(&self) -> bool {
        matches!(self, Self::Closure(closure) if closure.inputs.len() == 2)
    }

    /// An expression of type `Classification`, which calls the hook on the named variable.
    pub fn classify(&self, variable: &str) -> TokenStream {
        let span = self.span();
        let variable = Ident::new(variable, crate::tokens::generated_at(span));
        match self {
            // Through a closure, so that the argument may be coerced.
            Self::Function(function) => {
                code!(@span=> __retry::classify(#variable, |__it| (#function)(__it)))
            }
            Self::Closure(closure) => code!(@span=> __retry::classify(#variable, #closure)),
        }
    }

    /// An expression that calls the hook with the named variables, and has the type `output`.
    ///
    /// ```text
    /// |error| body          apply::<_, Output>(error, |error| body)
    /// async |error| body    { let error = error; async { body }.await }
    /// function              { let output: Output = function(error); output }
    /// ```
    ///
    /// An async closure's body is inlined, because calling it through `AsyncFnOnce` can stop the
    /// compiler from proving that the future is `Send`.
    pub fn call(&self, variables: &[&str], output: &TokenStream) -> TokenStream {
        let span = self.span();
        let variables =
            variables.iter().map(|name| Ident::new(name, crate::tokens::generated_at(span)));
        match self {
            Self::Function(function) => {
                code!(@span=> ({ let __output: #output = (#function)(#(#variables),*); __output }))
            }
            Self::Closure(closure) if closure.asyncness.is_some() => {
                let patterns = closure.inputs.iter();
                let declared = match &closure.output {
                    ReturnType::Type(_, ty) => ty.to_token_stream(),
                    ReturnType::Default => output.clone(),
                };
                let body = match &*closure.body {
                    Expr::Block(block) if block.label.is_none() => block.to_token_stream(),
                    expression => code!({ #expression }),
                };
                let future =
                    typed_async(&declared, &TokenStream::new(), &body, closure.body.span());
                code!(@span=> ({ #(let #patterns = #variables;)* #future.await }))
            }
            Self::Closure(closure) if closure.inputs.len() == 2 => {
                code!(@span=> __retry::apply2::<_, _, #output>(#(#variables,)* #closure))
            }
            Self::Closure(closure) => {
                code!(@span=> __retry::apply::<_, #output>(#(#variables,)* #closure))
            }
        }
    }

    /// An expression that calls the hook with the variable `__event`, and has the type `()`.
    pub fn notify(&self) -> TokenStream {
        let span = self.span();
        match self {
            Self::Function(function) => {
                code!(@span=> __retry::notify(__event, |__event| (#function)(__event)))
            }
            Self::Closure(closure) if closure.asyncness.is_some() => {
                self.call(&["__event"], &code!(()))
            }
            Self::Closure(closure) => code!(@span=> __retry::notify(__event, #closure)),
        }
    }

    /// The hook as a plain value that takes a `Duration`, for `sleep`.
    pub fn as_sleep(&self) -> TokenStream {
        match self {
            Self::Function(function) => code!(@function.span()=> |__wait| (#function)(__wait)),
            Self::Closure(closure) => closure.to_token_stream(),
        }
    }
}

/// An async block whose `?`, `return` and tail all know the output type, which an async block has
/// no syntax to state. `block` is in braces.
pub fn typed_async(
    output: &TokenStream,
    prologue: &TokenStream,
    block: &impl ToTokens,
    span: Span,
) -> TokenStream {
    let statements = typed_statements(output, prologue, block);
    quote::quote_spanned!(span=> async { #statements })
}

pub fn typed_statements(
    output: &TokenStream,
    prologue: &TokenStream,
    block: &impl ToTokens,
) -> TokenStream {
    code! {
        if let __retry::Some(__output) = __retry::None::<#output> { return __output; }
        #prologue
        // The match arm keeps the `unused_braces` lint from firing on the user's block.
        match () { () => #block }
    }
}
