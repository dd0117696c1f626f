//! The options of `#[retry]`, and those that `#[job]` shares: one table, one parser.

pub mod answers;
mod check;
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
use value::{BackoffValue, DurationValue, Flag, Level, Name, Names, Place, TriesValue};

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

            /// Takes each option that is not written from `defaults`.
            fn fill_in(&mut self, defaults: Self) {
                $(self.$field = self.$field.take().or(defaults.$field);)*
            }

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
                "unique" => "`unique = order_id`".to_owned(),
                "rate" => "`rate = \"10/s\"`".to_owned(),
                "handle" => "`handle = job`".to_owned(),
                "on_dead" => "`on_dead = |id| AlertJob::new(id)`".to_owned(),
                "derive" => "`derive(Debug, Clone)`".to_owned(),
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
    "profile" => profile: Place = " = PAYMENTS",
    "reset_after" => reset_after: DurationValue = " = \"2m\"",
    "on" => on: Filter = " = [Timeout, MyError::Busy]",
    "except" => except: Filter = " = [MyError::NotFound]",
    "when" => when: Hook = " = |error| …",
    "classify" => classify: Hook = " = |error| …",
    "classify_ok" => classify_ok: Hook = " = |value| …",
    "until" => until: Hook = " = |value| …",
    "decide" => decide: Hook = " = |error, attempt| …",
    "max_retry_after" => max_retry_after: DurationValue = " = \"5m\"",
    "timeout" => timeout: DurationValue = " = \"2s\"",
    "hedge" => hedge: DurationValue = " = \"50ms\"",
    "attempt" => attempt: Ident = " = attempt",
    "on_retry" => on_retry: Hook = " = |event| …",
    "before_retry" => before_retry: Hook = " = |error| …",
    "on_give_up" => on_give_up: Hook = " = |event| …",
    "on_success" => on_success: Hook = " = |event| …",
    "fallback" => fallback: Hook = " = |error| …",
    "budget" => budget: Place = " = BUDGET",
    "breaker" => breaker: Place = " = self.breaker",
    "throttle" => throttle: Place = " = THROTTLE",
    "cancel" => cancel: Place = " = token",
    "aborted" => aborted: Hook = " = |aborted| …",
    "keep" => keep: Names = " = [argument]",
    "name" => name: Name = " = \"payments.charge\"",
    "log" => log: Level = " = debug",
    "redact" => redact: Flag = "",
    "sleep" => sleep: Hook = " = my_sleep",
    "no_defaults" => no_defaults: Flag = "",
    "crate" => krate: Path = " = renamed_crate",
}

impl Options {
    /// Parses options among `names`, each by itself. Those that are not in the table go to `read_other`.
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
            Ok(options)
        };
        parser.parse2(tokens)
    }

    /// A method's options over those of its `impl` block.
    pub fn with_defaults(mut self, mut defaults: Self) -> Result<Self> {
        if self.no_defaults.is_some() {
            defaults = Self { krate: defaults.krate, ..Self::default() };
        }
        // A method may well except what its block retries, but not retry what either excepts.
        for except in [&self.except, &defaults.except] {
            filter::check_overlap(value_of(&self.on), value_of(except))?;
        }
        let has_own_aborted = self.aborted.is_some();
        if self.policy.is_some() {
            (defaults.tries, defaults.backoff, defaults.deadline) = (None, None, None);
        }
        if let Some(own) = &mut self.except {
            own.value.extend(defaults.except.take().map(|inherited| inherited.value));
        }
        self.fill_in(defaults);
        // The block's is there for other methods.
        if !has_own_aborted && self.aborting().is_none() {
            self.aborted = None;
        }
        self.check().map(|()| self)
    }

    /// The key of an option that can fail a call from outside its body.
    pub fn aborting(&self) -> Option<Span> {
        let places = [&self.breaker, &self.cancel, &self.throttle, &self.profile].map(span_of);
        span_of(&self.timeout).or(places.into_iter().flatten().next())
    }

    /// The key of an option that takes or makes an error.
    pub fn needing_result(&self) -> Option<Span> {
        // Classes alone can be about the values.
        let is_about_errors =
            |filter: &&Given<Filter>| self.classify_ok.is_none() || filter.value.has_patterns();
        let filters = [&self.on, &self.except]
            .map(|it| Some(it.as_ref().filter(is_about_errors)?.key.span()));
        let hooks = [&self.when, &self.classify, &self.decide, &self.before_retry, &self.fallback]
            .map(span_of);
        self.aborting().or(filters.into_iter().chain(hooks).flatten().next())
    }

    /// Whether a value of any type can be a failure.
    pub fn judges_values(&self) -> bool {
        self.until.is_some() || self.classify_ok.is_some()
    }

    /// The first token that needs the error's own type to have classes.
    pub fn needing_classes(&self) -> Option<Span> {
        let filters = [&self.on, &self.except].into_iter().filter_map(value_of);
        let class = filters.flat_map(Filter::classes).next().map(Ident::span);
        class
            .or(span_of(&self.profile))
            .or(span_of(&self.throttle))
            .filter(|_| self.classify.is_none())
    }

    pub fn hooks(&self) -> impl Iterator<Item = &Hook> {
        let examining = [&self.classify, &self.classify_ok];
        let deciding = [&self.when, &self.until, &self.decide, &self.aborted, &self.sleep];
        let acting = [
            &self.on_retry,
            &self.before_retry,
            &self.on_give_up,
            &self.on_success,
            &self.fallback,
        ];
        examining.into_iter().chain(deciding).chain(acting).filter_map(value_of)
    }

    /// The user's code that runs between attempts.
    pub fn code_between_attempts(&self) -> TokenStream {
        let hooks = self.hooks().map(ToTokens::to_token_stream);
        let places = [&self.budget, &self.breaker, &self.throttle, &self.profile, &self.cancel];
        let filters = [&self.on, &self.except].into_iter().filter_map(value_of);
        hooks
            .chain(places.into_iter().filter_map(value_of).map(ToTokens::to_token_stream))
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
        _ if names.contains(&"on_dead") && ["cron", "every", "schedule"].contains(&&*word) => {
            "a schedule belongs to the worker: use `Worker::cron` or `Worker::every`".to_owned()
        }
        Some("tries") if word.contains("retries") || word.ends_with("times") => {
            "use `tries`, which counts the first call too: 3 retries are `tries = 4`".to_owned()
        }
        Some(name) => format!("did you mean {}?", example(name)),
        None => format!("the options are `{}`", names.join("`, `")),
    };
    Error::new(key.span(), format!("unknown option `{key}`; {advice}"))
}
