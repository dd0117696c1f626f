//! The entries of `on` and `except`: classes and patterns.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::parse::ParseStream;
use syn::spanned::Spanned;
use syn::{Error, Expr, Pat, Result, Token};

use super::value::list;
use super::{Key, OptionValue};
use crate::tokens::code;

/// The variants of `retry_core::Class`. A variant of a derived enum with one of these names has
/// that class, so a class added later must not join this list for the derive.
pub const CLASSES: &[&str] = &[
    "Timeout",
    "Io",
    "Connect",
    "Disconnected",
    "Throttled",
    "Unavailable",
    "Contention",
    "Transient",
    "Cancelled",
];

const CLASS_SYNONYMS: &[(&str, &str)] = &[
    ("TimedOut", "Timeout"),
    ("TimeoutError", "Timeout"),
    ("Elapsed", "Timeout"),
    ("IoError", "Io"),
    ("Connection", "Connect"),
    ("ConnectionError", "Connect"),
    ("ConnectionRefused", "Connect"),
    ("ConnectionReset", "Disconnected"),
    ("Network", "Transient"),
    ("RateLimited", "Throttled"),
    ("TooManyRequests", "Throttled"),
    ("ServerError", "Unavailable"),
    ("ServiceUnavailable", "Unavailable"),
    ("Deadlock", "Contention"),
    ("Retryable", "Transient"),
    ("Temporary", "Transient"),
];

pub fn nearest_class(name: &Ident) -> Option<&'static str> {
    retry_grammar::suggest(&name.to_string(), CLASSES, CLASS_SYNONYMS)
}

pub struct Filter(Vec<Entry>);

enum Entry {
    Class(Ident),
    Pattern(Box<Pat>, Option<Box<Expr>>),
}

impl OptionValue for Filter {
    fn parse_after(key: &Key, input: ParseStream<'_>) -> Result<Self> {
        let filter = Self(list(key, input, entries)?.into_iter().flatten().collect());
        if let Some(cancelled) = filter.classes().find(|class| key == "on" && *class == "Cancelled")
        {
            let message = "a `Cancelled` error is never retried, as someone asked to stop; remove it from `on`";
            return Err(Error::new(cancelled.span(), message));
        }
        Ok(filter)
    }

    fn code_between_attempts(&self) -> TokenStream {
        let guards = self.0.iter().filter_map(|entry| match entry {
            Entry::Pattern(_, guard) => guard.as_ref(),
            Entry::Class(_) => None,
        });
        quote!(#((#guards))*)
    }
}

/// Reads `A | B if guard` as two entries, as they may be of different types.
fn entries(input: ParseStream<'_>) -> Result<Vec<Entry>> {
    let pattern = Pat::parse_multi_with_leading_vert(input)?;
    let guard: Option<Box<Expr>> =
        input.parse::<Option<Token![if]>>()?.map(|_| input.parse()).transpose()?;
    let alternatives = match pattern {
        Pat::Or(or) => or.cases.into_iter().collect(),
        single => vec![single],
    };
    alternatives.into_iter().map(|pattern| entry(pattern, guard.clone())).collect()
}

fn entry(pattern: Pat, guard: Option<Box<Expr>>) -> Result<Entry> {
    match &pattern {
        Pat::Ident(bare) if bare.subpat.is_none() => {
            let name = &bare.ident;
            let is_binding = guard.is_some() && !name.to_string().starts_with(char::is_uppercase);
            let message = match (CLASSES.iter().any(|class| name == class), &guard) {
                _ if is_binding => return Ok(Entry::Pattern(Box::new(pattern), guard)),
                (true, None) => return Ok(Entry::Class(name.clone())),
                (true, Some(_)) => {
                    "a class takes no guard; add the condition as `when = |error| …`".to_owned()
                }
                (false, _) => unknown_class(name),
            };
            Err(Error::new(name.span(), message))
        }
        Pat::Path(path) => {
            match path.path.segments.iter().rev().map(|s| &s.ident).collect::<Vec<_>>()[..] {
                [name, parent, ..]
                    if (parent == "Class" || parent == "retry_core")
                        && CLASSES.iter().any(|c| name == c) =>
                {
                    Err(Error::new_spanned(path, format!("a class is written bare: `{name}`")))
                }
                _ => Ok(Entry::Pattern(Box::new(pattern), guard)),
            }
        }
        _ => Ok(Entry::Pattern(Box::new(pattern), guard)),
    }
}

fn unknown_class(name: &Ident) -> String {
    let own = format!(
        "for a variant of your own, write `MyError::{name}`; for a struct, `{name} {{ .. }}`"
    );
    match nearest_class(name) {
        Some(class) => format!("unknown class `{name}`; did you mean `{class}`?\n{own}"),
        None => {
            format!("`{name}` is not a class; {own}\nthe classes are `{}`", CLASSES.join("`, `"))
        }
    }
}

pub(super) fn check_overlap(on: Option<&Filter>, except: Option<&Filter>) -> Result<()> {
    let (Some(on), Some(except)) = (on, except) else { return Ok(()) };
    let wanted: Vec<String> = on.0.iter().map(|entry| entry.written().to_string()).collect();
    match except.0.iter().map(Entry::written).find(|entry| wanted.contains(&entry.to_string())) {
        Some(both) => Err(Error::new_spanned(
            both,
            "this is in both `on` and `except`, so it would never be retried; remove one",
        )),
        None => Ok(()),
    }
}

impl Filter {
    pub fn classes(&self) -> impl Iterator<Item = &Ident> {
        self.0.iter().filter_map(|entry| match entry {
            Entry::Class(class) => Some(class),
            Entry::Pattern(..) => None,
        })
    }

    pub fn has_patterns(&self) -> bool {
        self.0.iter().any(|entry| matches!(entry, Entry::Pattern(..)))
    }

    pub(super) fn extend(&mut self, more: Option<Self>) {
        self.0.extend(more.into_iter().flat_map(|more| more.0));
    }

    /// A test for each pattern. They use the variables `__lens` and `__error`.
    pub(super) fn pattern_tests(&self) -> impl Iterator<Item = TokenStream> {
        self.0.iter().filter_map(|entry| match entry {
            Entry::Class(_) => None,
            Entry::Pattern(pattern, guard) => Some(pattern_test(pattern, guard.as_deref())),
        })
    }
}

impl Entry {
    fn written(&self) -> TokenStream {
        match self {
            Self::Class(class) => class.to_token_stream(),
            Self::Pattern(pattern, None) => pattern.to_token_stream(),
            Self::Pattern(pattern, Some(guard)) => quote!(#pattern if #guard),
        }
    }
}

/// ```text
/// Api::Status(code) if *code > 499
///
/// let witness = no_cause();
/// if let Some(Api::Status(..)) = witness {}
/// let mut causes = pattern_probe(error, witness).__causes(lens, error);
/// loop { match causes.next() { Some(Api::Status(code)) if *code > 499 => break true, … } }
/// ```
///
/// The type is found first, from a pattern with no bindings, so that the guard can rely on it.
/// Closures would be shorter, but each one costs build time.
fn pattern_test(pattern: &Pat, guard: Option<&Expr>) -> TokenStream {
    let span = pattern.span();
    let (full, guard) = (any_fields(pattern), guard.into_iter());
    let Some(witness) = type_witness(pattern) else {
        // A literal does not look through a reference on its own.
        let deref = matches!(pattern, Pat::Lit(_) | Pat::Reference(_)).then(|| code!(*));
        return code!(@span=> (match #deref __error { #full #(if #guard)* => true, _ => false }));
    };
    code!(@span=> ({
        let __witness = __retry::no_cause();
        if let __retry::Some(#witness) = __witness {}
        let mut __causes = __retry::pattern_probe(__error, __witness).__causes(__lens, __error);
        loop {
            match __causes.next() {
                __retry::Some(#full) #(if #guard)* => break true,
                __retry::None => break false,
                _ => {}
            }
        }
    }))
}

/// Lets a bare path cover a unit, tuple or struct variant.
fn any_fields(pattern: &Pat) -> TokenStream {
    match pattern {
        Pat::Path(path) if is_constant(&path.path) => code!(@path.span()=> &#path),
        Pat::Path(path) => code!(@path.span()=> #path { .. }),
        Pat::Ident(syn::PatIdent { ident, subpat: Some((at, inner)), .. }) => {
            let inner = any_fields(inner);
            quote!(#ident #at #inner)
        }
        _ => pattern.to_token_stream(),
    }
}

/// A pattern of the same type that binds nothing, if the pattern names a type.
fn type_witness(pattern: &Pat) -> Option<TokenStream> {
    match pattern {
        Pat::Path(_) => Some(any_fields(pattern)),
        Pat::Struct(syn::PatStruct { path, .. }) => Some(code!(@path.span()=> #path { .. })),
        Pat::TupleStruct(syn::PatTupleStruct { path, .. }) => Some(code!(@path.span()=> #path(..))),
        Pat::Ident(binding) => type_witness(&binding.subpat.as_ref()?.1),
        Pat::Paren(inner) => type_witness(&inner.pat),
        Pat::Or(or) => type_witness(or.cases.first()?),
        _ => None,
    }
}

/// `StatusCode::NOT_FOUND` takes no `{ .. }`. `Error::IO` is likelier a variant.
fn is_constant(path: &syn::Path) -> bool {
    let name = path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default();
    name.len() > 2 && !name.contains(char::is_lowercase)
}
