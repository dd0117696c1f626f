//! `take_back(argument) = |error| …`: an argument that an attempt consumes, and its error returns.

use proc_macro2::{Ident, TokenStream};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::{Error, Result};

use super::hook::Hook;
use super::{Key, OptionValue};

pub struct TakeBack {
    pub argument: Ident,
    pub hook: Hook,
}

impl OptionValue for TakeBack {
    fn parse_after(key: &Key, input: ParseStream<'_>) -> Result<Self> {
        let read_name = || {
            let inside;
            syn::parenthesized!(inside in input);
            let name = inside.call(Ident::parse_any)?;
            let is_alone = inside.is_empty();
            inside.parse::<TokenStream>()?;
            if is_alone { Ok(name) } else { Err(inside.error("")) }
        };
        let argument = read_name().map_err(|_: Error| {
            let example = &key.example;
            Error::new(key.span(), format!("`take_back` names one argument, as in {example}"))
        })?;
        Ok(Self { argument, hook: Hook::parse_after(key, input)? })
    }

    fn code_between_attempts(&self) -> TokenStream {
        self.hook.to_token_stream()
    }

    fn as_hook(&self) -> Option<&Hook> {
        Some(&self.hook)
    }
}
