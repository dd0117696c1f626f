//! Makes each attempt see its arguments as if the caller had called again.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use syn::{Attribute, Error, FnArg, Pat, ReceiverKind, Result, Signature, Token, Type};

use super::body::Body;
use crate::options::{Options, value_of};
use crate::tokens::{bare_type, code, generated_at, is_generated, mentions, named_type};

/// Statements for each point of the loop.
#[derive(Default)]
pub struct Arguments {
    pub before_loop: TokenStream,
    pub before_attempt: TokenStream,
    /// In a scope that ends with the attempt.
    pub reborrows: TokenStream,
    /// Restores the arguments that the options use.
    pub after_attempt: TokenStream,
    /// Restores the others, once a retry is certain.
    pub before_retry: TokenStream,
    /// Lends the arguments that `cancel` or `sleep` use to the wait, and takes them back.
    pub before_wait: TokenStream,
    pub after_wait: TokenStream,
}

#[derive(Clone, Copy, PartialEq)]
enum Passing {
    /// `Copy` by its spelling: `&T`, a number.
    Copied,
    /// `&mut T`
    Exclusive,
    /// `&mut self` and `Pin<&mut T>`, which cannot be rebound but reborrow on their own.
    Pinned,
    Owned,
}

struct Binding<'a> {
    name: Ident,
    mutability: &'a mut Option<Token![mut]>,
    is_ref_mut: bool,
    passing: Passing,
    /// `#[cfg]` on the argument, which its statements need too.
    conditions: Vec<Attribute>,
}

impl Arguments {
    /// This moves `mut` between the signature and the loop.
    pub fn plan(signature: &mut Signature, body: &mut Body, options: &Options) -> Result<Self> {
        let (attempt, is_returned_future) = (body.attempt.stream(), body.is_returned_future);
        let bindings = bindings(signature, body);
        check_names(&bindings, options)?;

        let mut arguments = Self::default();
        for (index, binding) in bindings.into_iter().enumerate() {
            let is_kept =
                value_of(&options.keep).is_some_and(|keep| keep.0.contains(&binding.name));
            // An argument that the body ignores is left alone, so that rustc can say so.
            if is_kept || !mentions(attempt.clone(), &binding.name) {
                continue;
            }
            if binding.is_ref_mut {
                let name = &binding.name;
                let message = format!(
                    "a retry would see what the last attempt did to `{name}`; bind it by value, or allow that with `keep = [{name}]`"
                );
                return Err(Error::new(name.span(), message));
            }
            match binding.passing {
                Passing::Pinned => {}
                Passing::Copied if binding.mutability.is_none() => {}
                Passing::Exclusive => arguments.reborrow(&binding),
                Passing::Copied | Passing::Owned => {
                    arguments.restore(binding, index, is_returned_future, options);
                }
            }
        }
        Ok(arguments)
    }

    fn reborrow(&mut self, binding: &Binding<'_>) {
        let Binding { name, mutability, conditions, .. } = binding;
        // The outer `mut` must not look unused.
        let use_mut = mutability.map(|_| code!(#(#conditions)* let _ = &mut #name;));
        self.reborrows.extend(code!(#use_mut #(#conditions)* let #mutability #name = &mut *#name;));
    }

    /// ```text
    /// let mut slot = arg;
    /// loop {
    ///     let arg = slot;     // as `mut` as the user made it, so that rustc checks the body
    ///     let mut spare = probe(&arg).__spare(&arg, needed);
    ///     …
    ///     slot = if spare.is_held() { spare.take() } else { keep(…); arg };
    /// }
    /// ```
    ///
    /// `self`, and a `mut` argument that other code changes too, are assigned to in place.
    fn restore(
        &mut self,
        binding: Binding<'_>,
        index: usize,
        is_returned_future: bool,
        options: &Options,
    ) {
        let Binding { name, mutability, conditions, .. } = binding;
        let span = name.span();
        let slot = format_ident!("slot_{index}", span = generated_at(span));
        let spare = format_ident!("spare_{index}", span = generated_at(span));
        let statement = |tokens: TokenStream| quote!(#(#conditions)* #tokens);

        let is_mut = mutability.is_some_and(|keyword| !is_generated(keyword.span, "mut"));
        let is_used_by_options = mentions(options.code_between_attempts(), &name);
        let is_always_needed =
            is_used_by_options || options.decide.is_some() || options.reset_after.is_some();
        let rules = super::expand::rules_reference(options);
        let needed = if is_always_needed { code!(true) } else { code!(!progress.is_last(#rules)) };
        let method = if is_mut { code!(@span=> __mut_spare) } else { code!(@span=> __spare) };
        let make_spare = statement(
            code!(@span=> let mut #spare = __retry::probe(&#name).#method(&#name, #needed);),
        );
        let restore = |if_held: TokenStream, otherwise: TokenStream| {
            if is_mut {
                return if_held;
            }
            code!(@span=> {
                let kind = __retry::PhantomData;
                let restored = if #spare.is_held() { #if_held } else { __retry::keep(kind); #otherwise };
                __retry::tie(kind, &#spare);
                restored
            })
        };

        if name == "self" || (is_mut && (is_used_by_options || is_returned_future)) {
            mutability.get_or_insert(Token![mut](Span::mixed_site()));
            self.before_attempt.extend(make_spare);
            let point =
                if is_used_by_options { &mut self.after_attempt } else { &mut self.before_retry };
            let assign = restore(code!(#name = #spare.take()), TokenStream::new());
            point.extend(statement(code!({ #assign; })));
            return;
        }

        let restored = restore(code!(#spare.take()), quote!(#name));
        let mutability = mutability.take();
        let lend = statement(code!(let #mutability #name = #slot;));
        let take_back = statement(code!({ #slot = #name; }));
        self.before_loop.extend(statement(code!(let mut #slot = #name;)));
        self.before_attempt.extend([lend.clone(), make_spare]);
        if is_used_by_options {
            self.after_attempt.extend(statement(code!(let #name = #restored;)));
            self.before_retry.extend(take_back.clone());
        } else {
            self.before_retry.extend(statement(code!({ #slot = #restored; })));
        }
        let (cancel, sleep) = (value_of(&options.cancel), value_of(&options.sleep));
        if mentions(quote!((#cancel) (#sleep)), &name) {
            self.before_wait.extend(lend);
            self.after_wait.extend(take_back);
        }
    }
}

fn check_names(bindings: &[Binding<'_>], options: &Options) -> Result<()> {
    let names: Vec<String> = bindings.iter().map(|binding| binding.name.to_string()).collect();
    let is_argument = |name: &Ident| names.contains(&name.to_string());
    if let Some(name) = value_of(&options.attempt).filter(|name| is_argument(name)) {
        return Err(Error::new(
            name.span(),
            format!("this would hide the argument `{name}`; choose another name"),
        ));
    }
    let mut kept = value_of(&options.keep).into_iter().flat_map(|keep| &keep.0);
    let Some(unknown) = kept.find(|name| !is_argument(name)) else { return Ok(()) };
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let nearest = retry_grammar::suggest(&unknown.to_string(), &names, &[]);
    let advice = nearest.map_or("`keep` lists arguments by name".to_owned(), |name| {
        format!("did you mean `{name}`?")
    });
    Err(Error::new(unknown.span(), format!("this function has no argument `{unknown}`; {advice}")))
}

/// The variables that the attempt starts with.
fn bindings<'a>(signature: &'a mut Signature, body: &'a mut Body) -> Vec<Binding<'a>> {
    let mut found = Vec::new();
    for argument in &mut signature.inputs {
        match argument {
            FnArg::Typed(typed) => {
                collect(&mut typed.pat, passing_of(&typed.ty), &typed.attrs, &mut found);
            }
            FnArg::Receiver(receiver) => {
                let passing = match &receiver.kind {
                    ReceiverKind::Value => Passing::Owned,
                    ReceiverKind::Typed(_, ty) => passing_of(ty),
                    _ => Passing::Pinned,
                };
                if !matches!(receiver.kind, ReceiverKind::Reference(..)) {
                    receiver.mutability = receiver.mutability.or(body.mut_of_self);
                }
                found.push(Binding {
                    name: Ident::new("self", receiver.self_token.span),
                    mutability: &mut receiver.mutability,
                    is_ref_mut: false,
                    passing: if passing == Passing::Exclusive { Passing::Pinned } else { passing },
                    conditions: Vec::new(),
                });
            }
        }
    }
    for local in &mut body.locals {
        collect(&mut local.pat, Passing::Owned, &local.attrs, &mut found);
    }
    found
}

fn collect<'a>(
    pattern: &'a mut Pat,
    passing: Passing,
    attributes: &[Attribute],
    found: &mut Vec<Binding<'a>>,
) {
    let parts: Vec<&mut Pat> = match pattern {
        // A capital marks a unit struct or a constant, which binds nothing.
        Pat::Ident(binding) if !binding.ident.to_string().starts_with(char::is_uppercase) => {
            let conditions: Vec<Attribute> =
                attributes.iter().filter(|a| a.path().is_ident("cfg")).cloned().collect();
            let same_conditions = |other: &[Attribute]| {
                quote!(#(#other)*).to_string() == quote!(#(#conditions)*).to_string()
            };
            found.retain(|hidden| {
                hidden.name != binding.ident || !same_conditions(&hidden.conditions)
            });
            found.push(Binding {
                name: binding.ident.clone(),
                is_ref_mut: binding.by_ref.is_some() && binding.mutability.is_some(),
                passing: if binding.by_ref.is_some() { Passing::Pinned } else { passing },
                mutability: &mut binding.mutability,
                conditions,
            });
            binding.subpat.iter_mut().map(|(_, inner)| &mut **inner).collect()
        }
        Pat::Type(typed) => {
            return collect(&mut typed.pat, passing_of(&typed.ty), attributes, found);
        }
        Pat::Paren(inner) => return collect(&mut inner.pat, passing, attributes, found),
        Pat::Reference(inner) => vec![&mut inner.pat],
        Pat::Tuple(tuple) => tuple.elems.iter_mut().collect(),
        Pat::TupleStruct(tuple) => tuple.elems.iter_mut().collect(),
        Pat::Slice(slice) => slice.elems.iter_mut().collect(),
        Pat::Struct(fields) => fields.fields.iter_mut().map(|field| &mut *field.pat).collect(),
        // Every alternative binds the same names.
        Pat::Or(or) => or.cases.iter_mut().collect(),
        _ => Vec::new(),
    };
    for part in parts {
        collect(part, Passing::Owned, attributes, found);
    }
}

fn passing_of(ty: &Type) -> Passing {
    const PRIMITIVES: &[&str] = &[
        "bool", "char", "f32", "f64", "i8", "i16", "i32", "i64", "i128", "isize", "u8", "u16",
        "u32", "u64", "u128", "usize",
    ];
    match (bare_type(ty), named_type(ty)) {
        (Type::Reference(reference), _) if reference.mutability.is_some() => Passing::Exclusive,
        (Type::Reference(_) | Type::Ptr(_) | Type::FnPtr(_), _) => Passing::Copied,
        (_, Some((name, _))) if PRIMITIVES.iter().any(|primitive| name == primitive) => {
            Passing::Copied
        }
        (_, Some((name, types)))
            if name == "Pin" && types.iter().any(|ty| passing_of(ty) == Passing::Exclusive) =>
        {
            Passing::Pinned
        }
        _ => Passing::Owned,
    }
}
