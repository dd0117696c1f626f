//! Finds the block to retry: the function's body, or the async block that it returns.

use proc_macro2::{Delimiter, Group, Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::Parser;
use syn::{Block, Error, Expr, ExprAsync, Pat, Result, Stmt};

use crate::function::Function;
use crate::tokens::{code, contains_ident, group, is_ident, is_punct, replace};

/// A placeholder that is replaced by the loop.
const PLACEHOLDER: &str = "__retry_loop";

/// A placeholder at the top of each async block that `#[instrument]` has wrapped the body in.
const WRAPPER: &str = "__retry_wrapper";

pub struct Body {
    /// One attempt, in the user's braces.
    pub attempt: Group,
    pub is_async: bool,
    /// The function is not async itself, but returns an async block.
    pub is_returned_future: bool,
    /// What `let` binds before a returned block. The block sees these as it does arguments.
    pub locals: Vec<syn::Local>,
    /// `#[async_trait]` has moved the `mut` of `mut self` off the signature.
    pub mut_of_self: Option<syn::Token![mut]>,
    has_wrappers: bool,
    surroundings: TokenStream,
}

impl Body {
    pub fn find(function: &Function) -> Result<Self> {
        let statements = function.body.stream();
        let is_async = function.signature.asyncness.is_some();
        if !is_async && contains_ident(statements.clone(), "async") {
            let is_async_trait =
                function.signature.generics.lifetimes().any(|p| p.lifetime.ident == "async_trait");
            let under_async_trait =
                is_async_trait.then(|| Self::under_async_trait(statements.clone())).flatten();
            if let Some(body) =
                under_async_trait.map(Ok).or_else(|| Self::returned_block(statements))
            {
                return body;
            }
        }
        let (attempt, has_wrappers) = borrowing_under_instrument(&function.body);
        Ok(Self {
            attempt,
            has_wrappers,
            is_async,
            is_returned_future: false,
            locals: Vec::new(),
            mut_of_self: None,
            surroundings: placeholder(),
        })
    }

    /// The function's statements, with `retry_loop` in place of the attempt.
    pub fn around(&self, retry_loop: &TokenStream) -> TokenStream {
        replace(self.surroundings.clone(), &mut |token| {
            is_ident(token, PLACEHOLDER).then(|| retry_loop.clone())
        })
    }

    /// Puts `statements` in the async blocks of `#[instrument]`, which borrow as the attempt does.
    pub fn begin_wrappers_with(&mut self, statements: &TokenStream) {
        if self.has_wrappers {
            let filled = replace(self.attempt.stream(), &mut |token| {
                is_ident(token, WRAPPER).then(|| statements.clone())
            });
            self.attempt = group(Delimiter::Brace, self.attempt.span(), filled);
        }
    }

    fn in_future(attempt: &Group, before: &[Stmt], surroundings: TokenStream) -> Self {
        let locals = before.iter().filter_map(|statement| match statement {
            Stmt::Local(local) => Some(local.clone()),
            _ => None,
        });
        let (attempt, has_wrappers) = borrowing_under_instrument(attempt);
        Self {
            attempt,
            has_wrappers,
            is_async: true,
            is_returned_future: true,
            locals: locals.collect(),
            mut_of_self: None,
            surroundings,
        }
    }

    /// ```text
    /// let client = self.client.clone();
    /// Box::pin(async move { attempt })
    /// ```
    fn returned_block(statements: TokenStream) -> Option<Result<Self>> {
        let mut before = Block::parse_within.parse2(statements).ok()?;
        let Stmt::Expr(mut tail, _) = before.pop()? else { return None };
        let future = async_block(&mut tail)?;
        let attempt = braces(&future.block);
        let placeholder = placeholder();
        future.block.stmts = vec![Stmt::Expr(Expr::Verbatim(placeholder), None)];
        // Make the block `move`, as it must own the values of the options.
        future.capture.get_or_insert_with(Default::default);

        if let Some(early) = early_return(quote!(#(#before)*)) {
            let message = "what is returned here would not be retried; move this `return` into the async block";
            return Some(Err(Error::new(early.span(), message)));
        }
        Some(Ok(Self::in_future(&attempt, &before, quote!(#(#before)* #tail))))
    }

    /// ```text
    /// Box::pin(async move { let __self = self; let a = a; let __ret: R = { attempt }; __ret })
    /// ```
    ///
    /// Those `let`s move the arguments, so they must stay outside the loop. `self` gets its name
    /// back, because the options use it.
    fn under_async_trait(statements: TokenStream) -> Option<Self> {
        let mut found = None;
        let surroundings = replace(statements, &mut |token| {
            let TokenTree::Group(block) = token else { return None };
            if found.is_some() || !block.stream().into_iter().any(|token| is_ident(&token, "__ret"))
            {
                return None;
            }
            let mut before = Block::parse_within.parse2(block.stream()).ok()?;
            let result =
                before.iter().position(|statement| binding(statement, "__ret").is_some())?;
            let Stmt::Local(result) = before.drain(result..).next()? else { return None };
            let Expr::Block(attempt) = *result.init?.expr else { return None };

            let mut mut_of_self = None;
            for statement in &mut before {
                if let Some(alias) = binding(statement, "__self") {
                    mut_of_self = alias.mutability;
                    let receiver = Ident::new("self", alias.ident.span());
                    *statement = Stmt::Expr(Expr::Verbatim(code!(let _ = &#receiver;)), None);
                }
            }
            let aliased = braces(&attempt.block);
            let attempt = replace(aliased.stream(), &mut |token| {
                is_ident(token, "__self")
                    .then(|| Ident::new("self", token.span()).into_token_stream())
            });
            let attempt = group(Delimiter::Brace, aliased.span(), attempt);
            found = Some(Self {
                mut_of_self,
                ..Self::in_future(&attempt, &before, TokenStream::new())
            });
            let placeholder = placeholder();
            Some(
                group(block.delimiter(), block.span(), quote!(#(#before)* #placeholder))
                    .into_token_stream(),
            )
        });
        found.map(|body| Self { surroundings, ..body })
    }
}

fn placeholder() -> TokenStream {
    Ident::new(PLACEHOLDER, proc_macro2::Span::mixed_site()).into_token_stream()
}

fn braces(block: &Block) -> Group {
    let statements = &block.stmts;
    group(Delimiter::Brace, block.brace_token.span.join(), quote!(#(#statements)*))
}

/// The binding of `let name …`.
fn binding<'a>(statement: &'a Stmt, name: &str) -> Option<&'a syn::PatIdent> {
    let Stmt::Local(local) = statement else { return None };
    let pattern = if let Pat::Type(typed) = &local.pat { &typed.pat } else { &local.pat };
    match pattern {
        Pat::Ident(binding) if binding.ident == name => Some(binding),
        _ => None,
    }
}

/// The async block inside an expression that only wraps it, such as `Box::pin(…)`, and does not
/// change its output.
fn async_block(expression: &mut Expr) -> Option<&mut ExprAsync> {
    const ADAPTERS: &[&str] = &["boxed", "boxed_local", "fuse", "instrument", "in_current_span"];
    match expression {
        Expr::Async(block) => Some(block),
        Expr::Group(inner) => async_block(&mut inner.expr),
        Expr::Paren(inner) => async_block(&mut inner.expr),
        Expr::Return(returned) => async_block(returned.expr.as_mut()?),
        Expr::MethodCall(call) if ADAPTERS.iter().any(|name| call.method == name) => {
            async_block(&mut call.receiver)
        }
        Expr::Call(call) if is_box_constructor(&call.func) => async_block(call.args.first_mut()?),
        _ => None,
    }
}

fn is_box_constructor(function: &Expr) -> bool {
    matches!(function, Expr::Path(path) if path.path.segments.iter().rev().nth(1).is_some_and(|ty| ty.ident == "Box"))
}

/// A `return` that leaves the function, and not a closure, an async block or a nested function.
fn early_return(statements: TokenStream) -> Option<TokenTree> {
    let (mut is_nested, mut expects_value) = (false, true);
    let mut is_in_parameters = false;
    statements.into_iter().find_map(|token| {
        let ends_item = is_punct(&token, ';') || is_punct(&token, ',') && !is_in_parameters;
        let is_block =
            matches!(&token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace);
        if is_punct(&token, '|') {
            is_in_parameters = expects_value && !is_in_parameters;
        }
        is_nested |= is_in_parameters || is_ident(&token, "async") || is_ident(&token, "fn");
        expects_value = ends_item || is_punct(&token, '=') || is_ident(&token, "move");
        let found = match token {
            _ if is_nested => None,
            TokenTree::Group(group) => early_return(group.stream()),
            token => is_ident(&token, "return").then_some(token),
        };
        is_nested &= !(ends_item || is_block);
        found
    })
}

/// `#[tracing::instrument]` above us has wrapped the body in `move` closures or blocks, which would
/// take the arguments on the first attempt. They run immediately, so this removes their `move` to
/// make them borrow. It also returns whether `#[instrument]` was found.
fn borrowing_under_instrument(body: &Group) -> (Group, bool) {
    if !contains_ident(body.stream(), "__tracing_attr_span") {
        return (body.clone(), false);
    }
    (group(Delimiter::Brace, body.span(), without_instrument_moves(body.stream())), true)
}

fn without_instrument_moves(tokens: TokenStream) -> TokenStream {
    let mut follows_its_move = false;
    replace(tokens, &mut |token| {
        // The `move` keywords that `#[instrument]` adds have the span of the whole body.
        let is_the_users = || token.span().source_text().is_none_or(|text| text == "move");
        let is_its_move = is_ident(token, "move") && !is_the_users();
        match (std::mem::replace(&mut follows_its_move, is_its_move), token) {
            // A closure would have its parameters here.
            (true, TokenTree::Group(block)) => {
                let (wrapper, rest) =
                    (Ident::new(WRAPPER, block.span()), without_instrument_moves(block.stream()));
                Some(
                    group(block.delimiter(), block.span(), quote!(#wrapper #rest))
                        .into_token_stream(),
                )
            }
            _ => is_its_move.then(TokenStream::new),
        }
    })
}
