//! `take_back(argument) = |error| …`: an argument that an attempt consumes, and its error returns.

use proc_macro2::{Ident, TokenStream};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::{Error, Result};

use super::hook::Hook;
use super::{OptionValue, Options, example, span_of, value_of};
use crate::tokens::mentions;

pub struct TakeBack {
    pub argument: Ident,
    pub hook: Hook,
}

impl OptionValue for TakeBack {
    fn parse_after(key: &Ident, input: ParseStream<'_>) -> Result<Self> {
        let read_name = || {
            let inside;
            syn::parenthesized!(inside in input);
            let name = inside.call(Ident::parse_any)?;
            let is_alone = inside.is_empty();
            inside.parse::<TokenStream>()?;
            if is_alone { Ok(name) } else { Err(inside.error("")) }
        };
        let argument = read_name().map_err(|_: Error| {
            let example = example("take_back");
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

impl Options {
    /// Refuses each option under which a failure could come without the body's own error.
    pub(super) fn check_take_back(&self) -> Result<()> {
        let Some(given) = &self.take_back else { return Ok(()) };
        let name = &given.value.argument;
        let keeps_error = self.aborted.as_ref().filter(|aborted| aborted.value.takes_two());
        let is_kept = value_of(&self.keep).is_some_and(|keep| keep.0.contains(name));
        let conflicts = [
            (
                span_of(&self.timeout),
                "an attempt that `timeout` cuts returns no error; remove `timeout`",
            ),
            (
                span_of(&self.profile),
                "a `profile` can cut an attempt, which then returns no error; write `policy` and the guards in its place",
            ),
            (
                span_of(&self.hedge),
                "`hedge` starts a second attempt before the first has failed; remove `hedge`",
            ),
            (
                span_of(&self.until),
                "a value that `until` rejects is no error; return an error from the body in its place",
            ),
            (
                span_of(&self.classify_ok),
                "a value that `classify_ok` rejects is no error; return an error from the body in its place",
            ),
            (span_of(&self.catch_panics), "a panic returns no error; remove `catch_panics`"),
            (
                keeps_error.map(|it| it.key.span()),
                "this `aborted` would keep the error; remove its second parameter",
            ),
            (
                span_of(&self.keep).filter(|_| is_kept),
                "`keep` says that no attempt consumes it; remove it from `keep`",
            ),
        ];
        if let Some((span, why)) = conflicts.into_iter().find_map(|(span, why)| Some((span?, why)))
        {
            let message = format!("`take_back` gets `{name}` from the error, and {why}");
            return Err(Error::new(span, message));
        }

        let binds_it = |hook: &Hook| matches!(hook, Hook::Closure(it) if mentions(it.inputs.to_token_stream(), name));
        let mut others = self.written().filter(|it| it.key != "take_back");
        let user = others.find(|it| {
            mentions(it.value.code_between_attempts(), name)
                && !it.value.as_hook().is_some_and(binds_it)
        });
        user.map_or(Ok(()), |user| {
            let key = user.key;
            let message = format!(
                "the attempt has consumed `{name}`, so `{key}` cannot use it; use the error or another argument"
            );
            Err(Error::new(key.span(), message))
        })
    }
}
