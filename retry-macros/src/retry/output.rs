//! The type of one attempt, from the function's return type.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::{ParseStream, Parser};
use syn::spanned::Spanned;
use syn::{ReturnType, Signature, Token, Type};

use crate::tokens::{
    bare_type, code, contains_ident, group, is_borrowed_dyn, is_ident, named_type,
};

pub struct Output {
    /// The type in a form that is valid inside a body: `impl Trait` has become `_`.
    pub ty: TokenStream,
    pub span: Span,
    /// The error is a `dyn Error + 'a`, which cannot be downcast.
    pub has_borrowed_dyn_error: bool,
}

impl Output {
    pub fn of(signature: &Signature, is_returned_future: bool) -> Self {
        let Some(returned) = declared(signature) else {
            return Self {
                ty: code!(()),
                span: signature.ident.span(),
                has_borrowed_dyn_error: false,
            };
        };
        let awaited =
            if is_returned_future { future_output(returned) } else { Some(returned.clone()) };
        let ty = match &awaited {
            Some(ty) => without_impl_trait(ty.to_token_stream()),
            None if contains_ident(returned.to_token_stream(), "impl") => code!(_),
            None => code!(<#returned as __retry::Future>::Output),
        };
        let awaited = awaited.as_ref().unwrap_or(returned);
        let has_borrowed_dyn_error = match named_type(awaited).as_ref().map(|(_, types)| &types[..])
        {
            Some([_, error]) => is_borrowed_dyn(error),
            _ => false,
        };
        Self { ty, span: awaited.span(), has_borrowed_dyn_error }
    }
}

pub fn declared(signature: &Signature) -> Option<&Type> {
    match &signature.output {
        ReturnType::Default => None,
        ReturnType::Type(_, ty) => Some(ty),
    }
}

pub fn is_future(ty: &Type) -> bool {
    future_output(ty).is_some()
}

/// `T`, of `impl Future<Output = T>`, `Pin<Box<dyn Future<Output = T>>>` or `BoxFuture<'_, T>`.
fn future_output(ty: &Type) -> Option<Type> {
    let bounds = match bare_type(ty) {
        Type::ImplTrait(opaque) => &opaque.bounds,
        Type::TraitObject(object) => &object.bounds,
        other => {
            let (name, types) = named_type(other)?;
            return match name.to_string().as_str() {
                "Pin" | "Box" => future_output(types.first()?),
                "BoxFuture" | "LocalBoxFuture" => types.first().copied().cloned(),
                _ => None,
            };
        }
    };
    bounds.iter().find_map(|bound| {
        let syn::TypeParamBound::Trait(bound) = bound else { return None };
        let last = bound.path.segments.last().filter(|last| last.ident == "Future")?;
        let syn::PathArguments::AngleBracketed(generics) = &last.arguments else { return None };
        generics.args.iter().find_map(|argument| match argument {
            syn::GenericArgument::AssocType(output) => Some(output.ty.clone()),
            _ => None,
        })
    })
}

fn without_impl_trait(ty: TokenStream) -> TokenStream {
    let rewrite = |input: ParseStream<'_>| {
        let mut rewritten = TokenStream::new();
        while !input.is_empty() {
            // `peek` would look inside an invisible group, which has to be entered first.
            let starts_impl =
                input.cursor().token_tree().is_some_and(|(token, _)| is_ident(&token, "impl"));
            if starts_impl {
                let opaque: syn::TypeImplTrait = input.parse()?;
                Token![_](crate::tokens::generated_at(opaque.impl_token.span))
                    .to_tokens(&mut rewritten);
                continue;
            }
            match input.parse()? {
                TokenTree::Group(inner) => {
                    group(inner.delimiter(), inner.span(), without_impl_trait(inner.stream()))
                        .to_tokens(&mut rewritten);
                }
                leaf => leaf.to_tokens(&mut rewritten),
            }
        }
        Ok(rewritten)
    };
    rewrite.parse2(ty).unwrap_or_else(|_| code!(_))
}
