//! `#[derive(Classify)]`: parse, then expand.

mod expand;
mod names;
mod parse;

use proc_macro2::TokenStream;

pub fn derive(item: TokenStream) -> syn::Result<TokenStream> {
    let item = syn::parse2(item)?;
    let classified = parse::Classified::parse(&item)?;
    let mut tokens = expand::implementation(&item, &classified);
    let errors = classified.cases.into_iter().filter_map(|case| case.missing_class);
    tokens.extend(errors.map(syn::Error::into_compile_error));
    Ok(tokens)
}
