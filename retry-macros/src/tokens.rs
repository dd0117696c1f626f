//! Searching and editing token streams, for code that stays unparsed.

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use syn::ext::IdentExt;

/// `quote!` whose local variables the user's code cannot see, optionally located at a user's token.
///
/// Errors then point at that token, while lints still know that a macro wrote the code.
///
/// Hygiene does not hide items, and a variable cannot shadow a user's `static` or `const`. So every
/// variable's name begins with `__`.
macro_rules! code {
    (@$span:expr=> $($tokens:tt)*) => {
        quote::quote_spanned!($crate::tokens::generated_at($span)=> $($tokens)*)
    };
    ($($tokens:tt)*) => {
        quote::quote_spanned!(proc_macro2::Span::mixed_site()=> $($tokens)*)
    };
}
pub(crate) use code;

pub fn generated_at(span: Span) -> Span {
    Span::mixed_site().located_at(span)
}

/// Moves generated tokens to a user's token, so that errors about them point there.
pub fn respan(tokens: TokenStream, span: Span) -> TokenStream {
    let relocate = |mut token: TokenTree| {
        token.set_span(generated_at(span));
        token
    };
    tokens.into_iter().map(relocate).collect()
}

pub fn group(delimiter: Delimiter, span: Span, contents: TokenStream) -> Group {
    let mut group = Group::new(delimiter, contents);
    group.set_span(span);
    group
}

pub fn is_ident(token: &TokenTree, name: &str) -> bool {
    matches!(token, TokenTree::Ident(ident) if ident == name)
}

pub fn is_punct(token: &TokenTree, mark: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == mark)
}

/// Every token but the groups, at any depth.
pub fn leaves(tokens: TokenStream) -> Vec<TokenTree> {
    let flatten = |token| match token {
        TokenTree::Group(group) => leaves(group.stream()),
        leaf => vec![leaf],
    };
    tokens.into_iter().flat_map(flatten).collect()
}

pub fn contains_ident(tokens: TokenStream, name: &str) -> bool {
    leaves(tokens).iter().any(|token| is_ident(token, name))
}

/// Whether the tokens name a lifetime other than `'static`.
pub fn has_short_lifetime(tokens: TokenStream) -> bool {
    leaves(tokens).windows(2).any(|pair| is_punct(&pair[0], '\'') && !is_ident(&pair[1], "static"))
}

/// Whether the tokens may use the variable `name`. A field, a path or a macro of that name does not
/// count, but `{name}` in a string does.
pub fn mentions(tokens: TokenStream, name: &Ident) -> bool {
    fn search(tokens: TokenStream, name: &str) -> bool {
        let tokens: Vec<TokenTree> = tokens.into_iter().collect();
        let punct_at = |index: usize, mark| tokens.get(index).is_some_and(|t| is_punct(t, mark));
        tokens.iter().enumerate().any(|(index, token)| match token {
            TokenTree::Group(group) => search(group.stream(), name),
            TokenTree::Literal(literal) => {
                let text = literal.to_string();
                [format!("{{{name}}}"), format!("{{{name}:"), format!("{name}$")]
                    .iter()
                    .any(|capture| text.contains(capture))
            }
            TokenTree::Ident(ident) if ident.unraw() == name => {
                let is_field =
                    punct_at(index.wrapping_sub(1), '.') && !punct_at(index.wrapping_sub(2), '.');
                let is_path = punct_at(index + 1, ':') && punct_at(index + 2, ':');
                let is_macro = punct_at(index + 1, '!') && !punct_at(index + 2, '=');
                !(is_field || is_path || is_macro)
            }
            TokenTree::Ident(_) | TokenTree::Punct(_) => false,
        })
    }
    search(tokens, &name.unraw().to_string())
}

/// Replaces each token for which `edit` has a replacement, and looks inside the other groups.
pub fn replace(
    tokens: TokenStream,
    edit: &mut impl FnMut(&TokenTree) -> Option<TokenStream>,
) -> TokenStream {
    let edited = tokens.into_iter().map(|token| match (edit(&token), token) {
        (Some(replacement), _) => replacement,
        (None, TokenTree::Group(old)) => {
            TokenTree::from(group(old.delimiter(), old.span(), replace(old.stream(), edit))).into()
        }
        (None, leaf) => leaf.into(),
    });
    edited.collect()
}

/// Looks through the invisible groups of `macro_rules!` and through parentheses.
pub fn bare_type(ty: &syn::Type) -> &syn::Type {
    match ty {
        syn::Type::Group(group) => bare_type(&group.elem),
        syn::Type::Paren(paren) => bare_type(&paren.elem),
        _ => ty,
    }
}

/// The name and the type arguments of a path type: `Result` and `[T, E]`.
pub fn named_type(ty: &syn::Type) -> Option<(&Ident, Vec<&syn::Type>)> {
    let syn::Type::Path(path) = bare_type(ty) else { return None };
    let segment = path.path.segments.last()?;
    let mut types = Vec::new();
    if let syn::PathArguments::AngleBracketed(generics) = &segment.arguments {
        types.extend(generics.args.iter().filter_map(|argument| match argument {
            syn::GenericArgument::Type(ty) => Some(ty),
            _ => None,
        }));
    }
    Some((&segment.ident, types))
}

/// `Box<dyn Error + 'a>`, which cannot be downcast.
pub fn is_borrowed_dyn(ty: &syn::Type) -> bool {
    let tokens = quote::ToTokens::to_token_stream(ty);
    contains_ident(tokens.clone(), "dyn") && has_short_lifetime(tokens)
}

/// All the bounds of a type parameter, both inline and in the `where` clause.
pub fn bounds_of(parameter: &Ident, generics: &syn::Generics) -> TokenStream {
    let inline = generics.type_params().filter(|p| p.ident == *parameter).map(|p| &p.bounds);
    let predicates = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let in_where_clause = predicates.filter_map(|predicate| match predicate {
        syn::WherePredicate::Type(typed) if named_type(&typed.bounded_ty)?.0 == parameter => {
            Some(&typed.bounds)
        }
        _ => None,
    });
    inline.chain(in_where_clause).map(quote::ToTokens::to_token_stream).collect()
}
