//! `#[derive(Classify)]`: parse, then expand.

mod expand;
mod parse;

use proc_macro2::TokenStream;

pub fn derive(item: TokenStream) -> syn::Result<TokenStream> {
    let item = syn::parse2(item)?;
    Ok(expand::implementation(&item, &parse::Classified::parse(&item)?))
}
