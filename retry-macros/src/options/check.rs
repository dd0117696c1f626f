//! Rejects options that conflict with each other, or with their function.

use proc_macro2::Span;
use quote::ToTokens;
use syn::{Error, Result};

use super::hook::Hook;
use super::value::{BackoffValue, DurationValue, TriesValue};
use super::{Options, filter, span_of, value_of};
use crate::tokens::mentions;

impl Options {
    pub(super) fn check(&self) -> Result<()> {
        let has_other_limits =
            self.deadline.is_some() || self.policy.is_some() || self.profile.is_some();
        if let (Some(TriesValue::Forever), Some(BackoffValue::Text(text, schedule)), false) =
            (value_of(&self.tries), value_of(&self.backoff), has_other_limits)
        {
            if schedule.is_unbounded() {
                let message = "with `tries = forever` these waits grow without end; cap them, as in \"exp(1s, max = 1m)\"";
                return Err(Error::new(text.span(), message));
            }
        }
        refuse(
            span_of(&self.aborted).filter(|_| self.aborting().is_none()),
            "`aborted` would never be called; it builds the error for `timeout`, `breaker`, `throttle`, `cancel` or `profile`",
        )?;
        if let Some(syn::Expr::Lit(text)) = value_of(&self.policy) {
            let message = "`policy` takes a `Policy`; write its fields as options instead: `tries = 3, backoff = \"exp(1s)\"`";
            return Err(Error::new_spanned(text, message));
        }
        let has_only_patterns = value_of(&self.on).is_some_and(|on| on.classes().next().is_none());
        refuse(
            span_of(&self.classify_ok).filter(|_| has_only_patterns),
            "no value would be retried, as a pattern matches only errors; add the values' classes to `on`",
        )?;
        refuse(
            first_async(&[&self.classify, &self.classify_ok]),
            "a classifying function cannot await; remove `async`, and use `when` or `until` for a test that must",
        )?;
        self.check_last_try()?;
        self.check_take_back()?;
        self.check_catch_panics()?;
        if self.hedge.is_some() { self.check_hedge() } else { Ok(()) }
    }

    /// Rejects each option with which an attempt could fail without an error from the body, as
    /// `take_back` needs that error.
    fn check_take_back(&self) -> Result<()> {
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

    fn check_catch_panics(&self) -> Result<()> {
        let Some(span) = span_of(&self.catch_panics) else { return Ok(()) };
        let filter = self.on.as_ref().map(|it| &it.key).or(self.when.as_ref().map(|it| &it.key));
        if let Some(filter) = filter {
            let message = format!(
                "a panic has no error for `{filter}` to judge, and would be retried regardless; remove `catch_panics` or `{filter}` (`except` can still rule errors out)"
            );
            return Err(Error::new(span, message));
        }
        refuse(
            self.profile.as_ref().map(|_| span),
            "a `profile` chooses failures by class, and a panic has none; write `policy` and the guards in its place, or remove `catch_panics`",
        )
    }

    fn check_last_try(&self) -> Result<()> {
        let problem = match (value_of(&self.last_try), value_of(&self.deadline)) {
            (_, None) if self.policy.is_none() && self.profile.is_none() => {
                "`last_try` is a time before the deadline; add one, as in `deadline = \"30s\"`"
            }
            (Some(DurationValue::Nanos(margin)), Some(DurationValue::Nanos(deadline)))
                if margin >= deadline =>
            {
                "`last_try` is how long before the deadline the last attempt starts; make it shorter than `deadline`"
            }
            _ => return Ok(()),
        };
        refuse(span_of(&self.last_try), problem)
    }

    fn check_hedge(&self) -> Result<()> {
        refuse(
            span_of(&self.hedge)
                .filter(|_| matches!(value_of(&self.tries), Some(TriesValue::Count(1)))),
            "a hedge uses up a try, so with `tries = 1` there would never be one; allow at least 2",
        )?;
        refuse(
            span_of(&self.keep),
            "`hedge` runs two attempts at once, so they cannot share an argument that changes; remove `keep`",
        )?;
        refuse(
            first_async(&[&self.when, &self.decide, &self.until, &self.aborted]),
            "under `hedge`, the other attempt would not be polled while this hook awaits; remove `async`",
        )
    }

    /// Refuses what only an async function can do. `other_fix` ends the advice about `timeout`.
    pub fn check_blocking(&self, other_fix: &str) -> Result<()> {
        let message = "`timeout` needs an async function, as a blocking call cannot be interrupted; set a timeout on the socket or client";
        refuse(span_of(&self.timeout), &format!("{message}{other_fix}"))?;
        refuse(
            span_of(&self.hedge),
            "`hedge` needs an async function, as it runs two attempts at once",
        )?;
        refuse(
            self.hooks().find_map(Hook::async_keyword),
            "an async closure needs an async function; remove `async` here, or add it to the `fn`",
        )
    }

    /// Refuses what cannot be a default for every method of an `impl` block.
    pub fn check_block(&self) -> Result<()> {
        refuse(
            span_of(&self.hedge),
            "`hedge` goes on each method, as only its author knows that it is safe to run twice at once",
        )?;
        refuse(span_of(&self.keep), "`keep` names a method's arguments; move it to that method")?;
        refuse(
            span_of(&self.take_back),
            "`take_back` names a method's argument; move it to that method",
        )?;
        refuse(
            span_of(&self.attempt),
            "`attempt` binds a variable in a method's body; move it to that method",
        )?;
        refuse(
            span_of(&self.no_defaults),
            "`no_defaults` goes on a method that is not to take the block's options",
        )?;
        filter::check_overlap(value_of(&self.on), value_of(&self.except))
    }
}

fn first_async(hooks: &[&Option<super::Given<Hook>>]) -> Option<Span> {
    hooks.iter().find_map(|hook| value_of(hook)?.async_keyword())
}

fn refuse(mistake: Option<Span>, message: &str) -> Result<()> {
    mistake.map_or(Ok(()), |span| Err(Error::new(span, message)))
}
