//! The options of `#[retry]`, and those that `#[job]` shares: one table, one parser.

pub mod answers;
pub mod filter;
pub mod hook;
pub mod rules;
pub mod value;

use proc_macro2::{Ident, Span, TokenStream};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Error, Path, Result, Token};

use filter::Filter;
use hook::Hook;
use value::{BackoffValue, DurationValue, Flag, Names, Place, TriesValue};

/// An option that was written. Its key is kept for the span.
pub struct Given<T> {
    pub key: Ident,
    pub value: T,
}

/// Reads what follows an option's key.
pub trait OptionValue: Sized {
    fn parse_after(key: &Ident, input: ParseStream<'_>) -> Result<Self>;
}

macro_rules! options {
    ($($name:literal => $field:ident: $value:ty = $example:literal,)*) => {
        #[derive(Default)]
        pub struct Options {
            $(pub $field: Option<Given<$value>>,)*
            pub is_job: bool,
        }

        impl Options {
            pub const NAMES: &[&str] = &[$($name),*];

            /// Reads the value of `key`, or returns false if the table has no such option.
            fn read(&mut self, key: &Ident, input: ParseStream<'_>) -> Result<bool> {
                match key.to_string().as_str() {
                    $($name => set_once(&mut self.$field, key, input)?,)*
                    _ => return Ok(false),
                }
                Ok(true)
            }
        }

        /// The option `name` as it might be written.
        pub fn example(name: &str) -> String {
            match name {
                $($name => concat!("`", $name, $example, "`").to_owned(),)*
                "tags" => "`tags = [order_id]`".to_owned(),
                _ => format!("`{name} = …`"),
            }
        }
    };
}

options! {
    "tries" => tries: TriesValue = " = 3",
    "backoff" => backoff: BackoffValue = " = \"exp(1s, max = 30s, jitter = full)\"",
    "deadline" => deadline: DurationValue = " = \"30s\"",
    "policy" => policy: syn::Expr = " = self.policy",
    "reset_after" => reset_after: DurationValue = " = \"2m\"",
    "on" => on: Filter = " = [Timeout, MyError::Busy]",
    "except" => except: Filter = " = [MyError::NotFound]",
    "when" => when: Hook = " = |error| …",
    "until" => until: Hook = " = |value| …",
    "decide" => decide: Hook = " = |error, attempt| …",
    "max_retry_after" => max_retry_after: DurationValue = " = \"5m\"",
    "timeout" => timeout: DurationValue = " = \"2s\"",
    "attempt" => attempt: Ident = " = attempt",
    "on_retry" => on_retry: Hook = " = |event| …",
    "before_retry" => before_retry: Hook = " = |error| …",
    "on_give_up" => on_give_up: Hook = " = |event| …",
    "fallback" => fallback: Hook = " = |error| …",
    "budget" => budget: Place = " = BUDGET",
    "breaker" => breaker: Place = " = self.breaker",
    "cancel" => cancel: Place = " = token",
    "aborted" => aborted: Hook = " = |aborted| …",
    "keep" => keep: Names = " = [argument]",
    "redact" => redact: Flag = "",
    "sleep" => sleep: Hook = " = my_sleep",
    "crate" => krate: Path = " = renamed_crate",
}

impl Options {
    /// Parses options among `names`. Those that are not in the table go to `read_other`.
    pub fn parse(
        tokens: TokenStream,
        names: &[&str],
        mut read_other: impl FnMut(&Ident, ParseStream<'_>) -> Result<()>,
    ) -> Result<Self> {
        let parser = |input: ParseStream<'_>| {
            let mut options = Self::default();
            while !input.is_empty() {
                let key = input.call(Ident::parse_any).map_err(|error| {
                    Error::new(error.span(), "expected an option's name, as in `tries = 3`")
                })?;
                if !names.iter().any(|name| key == name) {
                    return Err(unknown_option(&key, names));
                }
                if !options.read(&key, input)? {
                    read_other(&key, input)?;
                }
                if !input.is_empty() && input.parse::<Option<Token![,]>>()?.is_none() {
                    return Err(input.error("expected `,` before the next option"));
                }
            }
            options.check()?;
            Ok(options)
        };
        parser.parse2(tokens)
    }

    /// The mistakes that lie between two options.
    fn check(&self) -> Result<()> {
        if let (Some(TriesValue::Forever), Some(BackoffValue::Text(text, schedule)), None, None) =
            (value_of(&self.tries), value_of(&self.backoff), &self.deadline, &self.policy)
        {
            if schedule.is_unbounded() {
                let message = "with `tries = forever` these waits grow without end; cap them, as in \"exp(1s, max = 1m)\"";
                return Err(Error::new(text.span(), message));
            }
        }
        if let (Some(aborted), None) = (&self.aborted, self.aborting()) {
            let message = "`aborted` would never be called; it builds the error for `timeout`, `breaker` or `cancel`";
            return Err(Error::new(aborted.key.span(), message));
        }
        if let Some(syn::Expr::Lit(text)) = value_of(&self.policy) {
            let message = "`policy` takes a `Policy`; write its fields as options instead: `tries = 3, backoff = \"exp(1s)\"`";
            return Err(Error::new_spanned(text, message));
        }
        filter::check_overlap(value_of(&self.on), value_of(&self.except))
    }

    /// Refuses what only an async function can do. `other_fix` ends the advice about `timeout`.
    pub fn check_blocking(&self, other_fix: &str) -> Result<()> {
        if let Some(span) = span_of(&self.timeout) {
            let message = "`timeout` needs an async function, as a blocking call cannot be interrupted; set a timeout on the socket or client";
            return Err(Error::new(span, format!("{message}{other_fix}")));
        }
        let message =
            "an async closure needs an async function; remove `async` here, or add it to the `fn`";
        self.hooks()
            .find_map(Hook::async_keyword)
            .map_or(Ok(()), |span| Err(Error::new(span, message)))
    }

    /// The key of an option that can fail a call from outside its body.
    pub fn aborting(&self) -> Option<Span> {
        span_of(&self.timeout).or(span_of(&self.breaker)).or(span_of(&self.cancel))
    }

    /// The key of an option that takes or makes an error.
    pub fn needing_result(&self) -> Option<Span> {
        let filters = [&self.on, &self.except].map(span_of);
        let hooks = [&self.when, &self.decide, &self.before_retry, &self.fallback].map(span_of);
        self.aborting().or(filters.into_iter().chain(hooks).flatten().next())
    }

    pub fn hooks(&self) -> impl Iterator<Item = &Hook> {
        let deciding = [&self.when, &self.until, &self.decide, &self.aborted, &self.sleep];
        let acting = [&self.on_retry, &self.before_retry, &self.on_give_up, &self.fallback];
        deciding.into_iter().chain(acting).filter_map(value_of)
    }

    /// The user's code that runs between attempts.
    pub fn code_between_attempts(&self) -> TokenStream {
        let hooks = self.hooks().map(ToTokens::to_token_stream);
        let places = [&self.budget, &self.breaker, &self.cancel].into_iter().filter_map(value_of);
        let filters = [&self.on, &self.except].into_iter().filter_map(value_of);
        hooks
            .chain(places.map(ToTokens::to_token_stream))
            .chain(filters.map(Filter::guards))
            .collect()
    }
}

#[expect(clippy::ref_option, reason = "it is mapped over borrowed fields")]
pub fn value_of<T>(option: &Option<Given<T>>) -> Option<&T> {
    option.as_ref().map(|given| &given.value)
}

#[expect(clippy::ref_option, reason = "it is mapped over borrowed fields")]
pub fn span_of<T>(option: &Option<Given<T>>) -> Option<Span> {
    option.as_ref().map(|given| given.key.span())
}

pub fn set_once<T: OptionValue>(
    slot: &mut Option<Given<T>>,
    key: &Ident,
    input: ParseStream<'_>,
) -> Result<()> {
    if slot.is_some() {
        return Err(Error::new(key.span(), format!("`{key}` is given twice; remove one")));
    }
    *slot = Some(Given { key: key.clone(), value: T::parse_after(key, input)? });
    Ok(())
}

/// Reads `= value`.
pub fn assigned<T: Parse>(key: &Ident, input: ParseStream<'_>) -> Result<T> {
    equals(key, input)?;
    input.parse().map_err(|error| {
        Error::new(error.span(), format!("{error}; write it as in {}", example(&key.to_string())))
    })
}

fn equals(key: &Ident, input: ParseStream<'_>) -> Result<()> {
    if input.parse::<Option<Token![=]>>()?.is_none() || input.is_empty() || input.peek(Token![,]) {
        let message = format!("`{key}` needs `=` and a value, as in {}", example(&key.to_string()));
        return Err(Error::new(key.span(), message));
    }
    Ok(())
}

fn unknown_option(key: &Ident, names: &[&str]) -> Error {
    let word = key.to_string();
    let advice = match retry_grammar::suggest(&word, names, retry_grammar::OPTION_SYNONYMS) {
        Some("tries") if word.contains("retries") || word.ends_with("times") => {
            "use `tries`, which counts the first call too: 3 retries are `tries = 4`".to_owned()
        }
        Some(name) => format!("did you mean {}?", example(name)),
        None => format!("the options are `{}`", names.join("`, `")),
    };
    Error::new(key.span(), format!("unknown option `{key}`; {advice}"))
}
