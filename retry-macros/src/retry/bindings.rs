//! The variables that an attempt starts with, and what their written types show about how they are
//! passed.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{Attribute, Expr, FnArg, Generics, Pat, ReceiverKind, Signature, Token, Type};

use super::body::Body;
use super::lints;
use crate::tokens::{bare_type, bounds_of, contains_ident, is_ident, is_punct, leaves, named_type};

#[derive(Clone)]
pub enum Passing {
    /// The written type is visibly `Copy`, such as `&T` or a number.
    Copied,
    /// `&mut T`, perhaps inside another type.
    Exclusive(Wrapper),
    /// A `ref` binding.
    Ref,
    Owned,
}

#[derive(Clone)]
pub enum Wrapper {
    None,
    Pin,
    /// With the `T` of `Option<&mut T>`.
    Option(TokenStream),
}

pub struct Binding<'a> {
    pub name: Ident,
    /// Its `mut`, unless a macro writes the pattern and so hides that.
    pub mutability: Option<&'a mut Option<Token![mut]>>,
    /// The input of that macro has a `mut`.
    is_hinted_mut: bool,
    pub is_ref_mut: bool,
    pub passing: Passing,
    /// The written type mentions `Send` but not `Sync`, or is known not to be `Sync`.
    pub lacks_sync: bool,
    /// The argument's `#[cfg]` and lint levels.
    attributes: Vec<Attribute>,
}

impl Binding<'_> {
    fn new(name: Ident, passing: Passing, attributes: &[Attribute]) -> Self {
        Self {
            name,
            mutability: None,
            is_hinted_mut: false,
            is_ref_mut: false,
            passing,
            lacks_sync: false,
            attributes: lints::for_statements(attributes),
        }
    }

    pub fn is_mut(&self) -> bool {
        self.is_hinted_mut || matches!(self.mutability, Some(Some(_)))
    }

    /// Puts the argument's `#[cfg]` and lint attributes on a statement that uses it.
    pub fn statement(&self, statement: &TokenStream) -> TokenStream {
        let attributes = &self.attributes;
        quote!(#(#attributes)* #statement)
    }
}

/// The arguments, then the locals before a returned async block.
pub fn bindings<'a>(signature: &'a mut Signature, body: &'a mut Body) -> Vec<Binding<'a>> {
    let mut search = Search { generics: &signature.generics, found: Vec::new() };
    let mut declared: Vec<(Ident, &Type)> = Vec::new();
    for argument in &mut signature.inputs {
        match argument {
            FnArg::Typed(typed) => {
                if let Pat::Ident(parameter) = &*typed.pat {
                    declared.push((parameter.ident.clone(), &*typed.ty));
                }
                search.pattern(&mut typed.pat, Some(&typed.ty), &typed.attrs);
            }
            FnArg::Receiver(receiver) => {
                let passing = match &receiver.kind {
                    ReceiverKind::Reference(_, _, Some(_)) => Passing::Exclusive(Wrapper::None),
                    ReceiverKind::Reference(..) => Passing::Copied,
                    ReceiverKind::Typed(_, ty) => passing_of(ty),
                    _ => Passing::Owned,
                };
                if !matches!(receiver.kind, ReceiverKind::Reference(..)) {
                    receiver.mutability = receiver.mutability.or(body.mut_of_self);
                }
                let name = Ident::new("self", receiver.self_token.span);
                let binding = Binding::new(name, passing, &receiver.attrs);
                search
                    .found
                    .push(Binding { mutability: Some(&mut receiver.mutability), ..binding });
            }
        }
    }
    for local in &mut body.locals {
        let moved = declared.iter().find(|(name, _)| moves_only(local, name)).cloned();
        let binds = |name: &Ident| contains_ident(local.pat.to_token_stream(), &name.to_string());
        declared.retain(|(name, _)| !binds(name));
        if let Some((name, ty)) = &moved {
            // A mutable reference is gone once it has been moved.
            search
                .found
                .retain(|old| old.name != *name || !matches!(old.passing, Passing::Exclusive(_)));
            declared.extend(
                matches!(&local.pat, Pat::Ident(new) if new.ident == *name)
                    .then(|| (name.clone(), *ty)),
            );
        }
        let moved = moved.map(|(_, ty)| ty);
        search.pattern(&mut local.pat, moved, &local.attrs);
    }
    search.found
}

/// `#[async_trait]` binds each argument again, with no type: `let (a, b) = { let arg = arg; arg };`.
fn moves_only(local: &syn::Local, name: &Ident) -> bool {
    let is_part = |token: &TokenTree| {
        ["let", "mut", &name.to_string()].iter().any(|word| is_ident(token, word))
            || is_punct(token, '=')
            || is_punct(token, ';')
    };
    let Some(value) = local.init.as_ref().map(|init| &*init.expr) else { return false };
    matches!(value, Expr::Path(_) | Expr::Block(_)) && {
        let tokens = leaves(value.to_token_stream());
        !tokens.is_empty() && tokens.iter().all(is_part)
    }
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
                let passing =
                    by_ref.map_or(ty.map_or(Passing::Owned, passing_of), |_| Passing::Ref);
                self.add(Binding {
                    is_ref_mut: by_ref.is_some() && mutability.is_some(),
                    lacks_sync: ty.is_some_and(|ty| lacks_sync(ty, self.generics)),
                    mutability: Some(mutability),
                    ..Binding::new(ident.clone(), passing, attributes)
                });
                subpat.iter_mut().map(|(_, inner)| &mut **inner).collect()
            }
            Pat::Macro(call) => {
                for (name, is_hinted_mut) in variables_among(call.mac.tokens.clone()) {
                    self.add(Binding {
                        is_hinted_mut,
                        ..Binding::new(name, Passing::Owned, attributes)
                    });
                }
                return;
            }
            Pat::Tuple(tuple) => {
                let has_rest = tuple.elems.iter().any(|part| matches!(part, Pat::Rest(_)));
                let mut types = match ty.map(bare_type) {
                    Some(Type::Tuple(types)) if !has_rest => Some(types.elems.iter()),
                    _ => None,
                };
                for part in &mut tuple.elems {
                    self.pattern(part, types.as_mut().and_then(Iterator::next), attributes);
                }
                return;
            }
            Pat::Type(typed) => return self.pattern(&mut typed.pat, Some(&typed.ty), attributes),
            Pat::Paren(inner) => return self.pattern(&mut inner.pat, ty, attributes),
            Pat::Reference(inner) => vec![&mut inner.pat],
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
        let identity = |Binding { name, attributes, .. }: &Binding<'_>| {
            let conditions = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
            quote!(#(#conditions)* #name).to_string()
        };
        if let Some(index) = self.found.iter().position(|old| identity(old) == identity(&binding)) {
            binding.lacks_sync |= self.found.remove(index).lacks_sync;
        }
        self.found.push(binding);
    }
}

/// The names in a macro's input that can be variables, and whether `mut` is written before each.
/// Hygiene hides any other variable of that macro from the body.
fn variables_among(input: TokenStream) -> Vec<(Ident, bool)> {
    let tokens: Vec<TokenTree> = input.into_iter().collect();
    let mut found = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        let before = index.checked_sub(1).map(|index| &tokens[index]);
        let names_something_else = tokens.get(index + 1).is_some_and(|next| {
            matches!(next, TokenTree::Group(_))
                || [':', '!', '='].iter().any(|mark| is_punct(next, *mark))
        });
        match token {
            TokenTree::Group(group) => found.extend(variables_among(group.stream())),
            TokenTree::Ident(name) if !names_something_else => {
                let is_keyword = syn::parse2::<Ident>(name.to_token_stream()).is_err();
                if !is_keyword && !name.to_string().starts_with(char::is_uppercase) {
                    found.push((name.clone(), before.is_some_and(|token| is_ident(token, "mut"))));
                }
            }
            _ => {}
        }
    }
    found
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
        (Type::Reference(reference), _) if reference.mutability.is_some() => {
            Passing::Exclusive(Wrapper::None)
        }
        (Type::Reference(_) | Type::Ptr(_) | Type::FnPtr(_), _) => Passing::Copied,
        (_, Some((name, _))) if PRIMITIVES.iter().any(|primitive| name == primitive) => {
            Passing::Copied
        }
        (_, Some((name, types))) if is_bare_or_in_std(ty) => match types
            .first()
            .copied()
            .map(bare_type)
        {
            Some(Type::Reference(inner)) if inner.mutability.is_some() && name == "Pin" => {
                Passing::Exclusive(Wrapper::Pin)
            }
            Some(Type::Reference(inner)) if inner.mutability.is_some() && name == "Option" => {
                let target = inner.elem.to_token_stream();
                let is_nameable = !contains_ident(target.clone(), "impl");
                Passing::Exclusive(Wrapper::Option(if is_nameable { target } else { quote!(_) }))
            }
            _ => Passing::Owned,
        },
        _ => Passing::Owned,
    }
}

/// `Pin` or `std::pin::Pin`, and not `gpio::Pin`.
fn is_bare_or_in_std(ty: &Type) -> bool {
    let Type::Path(path) = bare_type(ty) else { return false };
    let module = path.path.segments.iter().rev().nth(1);
    module.is_none_or(|module| module.ident == "pin" || module.ident == "option")
}
