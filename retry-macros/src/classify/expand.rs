//! Writes the `Classify` implementation, and registers the type.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Generics, Type};

use super::parse::{Case, Classified, Source};
use crate::tokens::{
    bounds_of, code, contains_ident, has_short_lifetime, is_borrowed_dyn, named_type,
};

/// ```text
/// enum E { Timeout, Read(io::Error) }
///
/// impl Classify for E {
///     fn __link(&self) -> Link<'_> {
///         match self {
///             Self::Timeout { .. } => Link::own(Classes::NONE.with(Class::Timeout), None),
///             Self::Read { 0: source, .. } => Link::own(Classes::NONE, None).inheriting(…source…),
///         }
///     }
///     // `classes` and `retry_after` walk from there.
/// }
/// ```
pub fn implementation(item: &DeriveInput, classified: &Classified<'_>) -> TokenStream {
    let name = &item.ident;
    let krate = classified.krate.as_ref().map_or(code!(::retry_core), |path| quote!(#path));
    let mut generics = item.generics.clone();
    for source in classified.cases.iter().filter_map(|case| case.source.as_ref()) {
        if needs_error_bound(source, &item.generics) {
            let ty = unwrapped(source.ty).0;
            generics
                .make_where_clause()
                .predicates
                .push(syn::parse_quote!(#ty: __retry::Error + 'static));
        }
    }
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let arms = classified.cases.iter().map(|case| arm(case, &item.generics));
    let scrutinee = if classified.cases.is_empty() { code!(*self) } else { code!(self) };
    let register = item.generics.params.is_empty().then(|| {
        code!(__retry::submit_registration!(__retry::Registration(|__erased| {
            let __probe = __retry::probe_type::<#name>();
            let __found = __probe.__find(__erased)?;
            __retry::Some(__retry::Known::by_type(__found, __probe.__printer()(__found)))
        }));)
    });
    let downcast = item.generics.params.is_empty().then(|| code!(__retry::downcast_method!();));
    let classless = is_classless(item, classified).then(|| {
        code!(#[automatically_derived] impl #parameters __retry::Classless for #name #arguments #bounds {})
    });

    code! {
        const _: () = {
            use #krate::__private as __retry;

            #[automatically_derived]
            impl #parameters __retry::Classify for #name #arguments #bounds {
                fn classes(&self) -> __retry::Classes {
                    __retry::field_cause(__retry::probe(self).__lens(), self).classes()
                }

                fn retry_after(&self) -> __retry::Option<__retry::Duration> {
                    __retry::field_cause(__retry::probe(self).__lens(), self).retry_after()
                }

                fn __classification(&self) -> __retry::Classification {
                    __retry::field_cause(__retry::probe(self).__lens(), self).classification()
                }

                fn __source(&self) -> ::core::option::Option<&(dyn ::core::error::Error + 'static)> {
                    __retry::field_cause(__retry::probe(self).__lens(), self).source()
                }

                fn __link(&self) -> __retry::Link<'_> {
                    match #scrutinee { #(#arms)* }
                }

                #downcast
            }

            #classless
            #register
        };
    }
}

/// Whether no value of the type can have a class: none is given, and there is no field to take one from.
fn is_classless(item: &DeriveInput, classified: &Classified<'_>) -> bool {
    let has_fields = match &item.data {
        Data::Enum(data) => data.variants.iter().any(|variant| !variant.fields.is_empty()),
        Data::Struct(data) => !data.fields.is_empty(),
        Data::Union(_) => true,
    };
    !has_fields && classified.cases.iter().all(|case| case.classes.is_empty())
}

fn arm(case: &Case<'_>, generics: &Generics) -> TokenStream {
    let Case { path, classes, .. } = case;
    let hint_field = case.hint.as_ref().map(|(member, _)| code!(#member: __hint,));
    let hint = case
        .hint
        .as_ref()
        .map_or(code!(__retry::None), |(_, ty)| code!(@ty.span()=> __retry::hint_of(__hint)));
    let source = case
        .source
        .as_ref()
        .filter(|source| case.hint.as_ref().is_none_or(|(member, _)| *member != source.member));
    let source_field = source.map(|Source { member, .. }| code!(#member: __source,));
    let (mut other_fields, mut classifications) = (TokenStream::new(), Vec::new());
    for (index, (member, classify)) in case.classified.iter().enumerate() {
        let mut variable = "__source".to_owned();
        if source.is_none_or(|source| source.member != *member) {
            variable = format!("__field_{index}");
            let variable = Ident::new(&variable, proc_macro2::Span::mixed_site());
            other_fields.extend(code!(#member: #variable,));
        }
        classifications.push(classify.classify(&variable));
    }
    // Without a source field, the walk follows the type's own `source()`.
    let inner = source.map_or(code!(__retry::None), |source| cause(source, generics));
    // A `with` function replaces the classes of the source's own type.
    let is_replaced = source
        .is_some_and(|source| case.classified.iter().any(|(member, _)| *member == source.member));
    let next = if case.inherits && !is_replaced {
        code!(.inheriting(#inner))
    } else {
        code!(.showing(#inner))
    };
    code! {
        #path { #hint_field #source_field #other_fields .. } =>
            __retry::Link::own(__retry::Classes::NONE #(.with(__retry::Class::#classes))*, #hint) #(.with(#classifications))* #next,
    }
}

/// An expression of type `Option<Cause>`, which reads the variable `__source`.
fn cause(source: &Source<'_>, generics: &Generics) -> TokenStream {
    let (ty, is_optional) = unwrapped(source.ty);
    let may_borrow = has_short_lifetime(ty.to_token_stream())
        || contains_ident(ty.to_token_stream(), "Self") && !generics.params.is_empty()
        || parameters_in(ty, generics).any(|parameter| !has_bound(parameter, "static", generics));
    let lens = if is_borrowed_dyn(ty) {
        code!(__retry::Blind)
    } else {
        code!(__retry::probe(__source).__lens())
    };
    let cause = if may_borrow && !needs_error_bound(source, generics) {
        code!(__retry::field_cause(#lens, __source))
    } else {
        code!(__retry::static_field_cause(#lens, __source))
    };
    if is_optional {
        code!(__source.as_ref().map(|__source| #cause))
    } else {
        code!(__retry::Some(#cause))
    }
}

/// The `T` of an `Option<T>`, and whether it was one.
fn unwrapped(ty: &Type) -> (&Type, bool) {
    match named_type(ty) {
        Some((name, types)) if name == "Option" && types.len() == 1 => (types[0], true),
        _ => (ty, false),
    }
}

/// A generic source can be walked only if it is known to be an error, as thiserror requires too.
fn needs_error_bound(source: &Source<'_>, generics: &Generics) -> bool {
    !has_short_lifetime(source.ty.to_token_stream())
        && parameters_in(source.ty, generics).any(|parameter| {
            let is_error = source.is_declared || has_bound(parameter, "Error", generics);
            is_error && !has_bound(parameter, "Classify", generics)
        })
}

fn parameters_in<'a>(ty: &'a Type, generics: &'a Generics) -> impl Iterator<Item = &'a Ident> {
    let names = generics.type_params().map(|parameter| &parameter.ident);
    names.filter(|name| contains_ident(ty.to_token_stream(), &name.to_string()))
}

fn has_bound(parameter: &Ident, bound: &str, generics: &Generics) -> bool {
    contains_ident(bounds_of(parameter, generics), bound)
}
