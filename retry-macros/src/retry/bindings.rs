//! The variables that an attempt starts with, and what their spelling says of them.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::{Attribute, FnArg, Generics, Pat, ReceiverKind, Signature, Token, Type};

use super::body::Body;
use crate::tokens::{bare_type, bounds_of, contains_ident, named_type};

#[derive(Clone, Copy, PartialEq)]
pub enum Passing {
    /// `Copy` by its spelling: `&T`, a number.
    Copied,
    /// `&mut T`
    Exclusive,
    /// `Pin<&mut T>` and `ref` bindings, which reborrow on their own.
    Pinned,
    Owned,
}

pub struct Binding<'a> {
    pub name: Ident,
    pub mutability: &'a mut Option<Token![mut]>,
    pub is_ref_mut: bool,
    pub passing: Passing,
    /// Its type says `Send` and not `Sync`, or is one that is known not to be `Sync`.
    pub lacks_sync: bool,
    /// `#[cfg]` on the argument, which its statements need too.
    pub conditions: Vec<Attribute>,
}

/// The arguments, then the locals before a returned async block.
pub fn bindings<'a>(signature: &'a mut Signature, body: &'a mut Body) -> Vec<Binding<'a>> {
    let mut search = Search { generics: &signature.generics, found: Vec::new() };
    for argument in &mut signature.inputs {
        match argument {
            FnArg::Typed(typed) => search.pattern(&mut typed.pat, Some(&typed.ty), &typed.attrs),
            FnArg::Receiver(receiver) => {
                let passing = match &receiver.kind {
                    ReceiverKind::Reference(_, _, Some(_)) => Passing::Exclusive,
                    ReceiverKind::Reference(..) => Passing::Copied,
                    ReceiverKind::Typed(_, ty) => passing_of(ty),
                    _ => Passing::Owned,
                };
                if !matches!(receiver.kind, ReceiverKind::Reference(..)) {
                    receiver.mutability = receiver.mutability.or(body.mut_of_self);
                }
                search.found.push(Binding {
                    name: Ident::new("self", receiver.self_token.span),
                    mutability: &mut receiver.mutability,
                    is_ref_mut: false,
                    passing,
                    lacks_sync: false,
                    conditions: Vec::new(),
                });
            }
        }
    }
    for local in &mut body.locals {
        search.pattern(&mut local.pat, None, &local.attrs);
    }
    search.found
}

struct Search<'a> {
    generics: &'a Generics,
    found: Vec<Binding<'a>>,
}

impl<'a> Search<'a> {
    fn pattern(&mut self, pattern: &'a mut Pat, ty: Option<&Type>, attributes: &[Attribute]) {
        let parts: Vec<&mut Pat> = match pattern {
            Pat::Ident(syn::PatIdent { ident, by_ref, mutability, subpat, .. }) => {
                let is_bare = by_ref.is_none() && mutability.is_none() && subpat.is_none();
                if is_bare && ident.to_string().starts_with(char::is_uppercase) {
                    // A unit struct or a constant, which binds nothing.
                    return;
                }
                self.add(Binding {
                    name: ident.clone(),
                    is_ref_mut: by_ref.is_some() && mutability.is_some(),
                    passing: by_ref
                        .map_or(ty.map_or(Passing::Owned, passing_of), |_| Passing::Pinned),
                    lacks_sync: ty.is_some_and(|ty| lacks_sync(ty, self.generics)),
                    mutability,
                    conditions: attributes
                        .iter()
                        .filter(|a| a.path().is_ident("cfg"))
                        .cloned()
                        .collect(),
                });
                subpat.iter_mut().map(|(_, inner)| &mut **inner).collect()
            }
            Pat::Type(typed) => return self.pattern(&mut typed.pat, Some(&typed.ty), attributes),
            Pat::Paren(inner) => return self.pattern(&mut inner.pat, ty, attributes),
            Pat::Reference(inner) => vec![&mut inner.pat],
            Pat::Tuple(tuple) => tuple.elems.iter_mut().collect(),
            Pat::TupleStruct(tuple) => tuple.elems.iter_mut().collect(),
            Pat::Slice(slice) => slice.elems.iter_mut().collect(),
            Pat::Struct(fields) => fields.fields.iter_mut().map(|field| &mut *field.pat).collect(),
            Pat::Or(or) => or.cases.iter_mut().collect(),
            _ => Vec::new(),
        };
        for part in parts {
            self.pattern(part, None, attributes);
        }
    }

    /// Adds a binding in place of the one that it shadows.
    fn add(&mut self, mut binding: Binding<'a>) {
        let identity = |Binding { name, conditions, .. }: &Binding<'_>| {
            quote!(#(#conditions)* #name).to_string()
        };
        if let Some(index) = self.found.iter().position(|old| identity(old) == identity(&binding)) {
            // `#[async_trait]` rebinds each argument with no type.
            binding.lacks_sync |= self.found.remove(index).lacks_sync;
        }
        self.found.push(binding);
    }
}

fn lacks_sync(ty: &Type, generics: &Generics) -> bool {
    const NOT_SYNC: &[&str] = &["Send", "Cell", "RefCell", "OnceCell", "BoxFuture", "BoxStream"];
    let written = ty.to_token_stream();
    let parameters = generics.type_params().map(|parameter| &parameter.ident);
    let parameters = parameters.filter(|name| contains_ident(written.clone(), &name.to_string()));
    let says_so = |tokens: TokenStream| {
        NOT_SYNC.iter().any(|name| contains_ident(tokens.clone(), name))
            && !contains_ident(tokens, "Sync")
    };
    parameters.map(|name| bounds_of(name, generics)).chain([written.clone()]).any(says_so)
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
