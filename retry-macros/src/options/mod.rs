//! The options of `#[retry]`, and those that `#[job]` shares: one parser, over the rows of `table`.

pub mod answers;
mod check;
pub mod filter;
pub mod hook;
mod key;
mod outcome;
pub mod rules;
mod table;
pub mod take_back;
pub mod value;

use proc_macro2::{Ident, Span, TokenStream};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Error, Result, Token};

use filter::Filter;
use hook::Hook;
pub use key::Key;
use table::example;
pub use table::{Fact, Options};

/// An option that was written. Its key is kept for the span.
pub struct Given<T> {
    pub key: Ident,
    pub value: T,
}

/// Reads what follows an option's key.
pub trait OptionValue {
    fn parse_after(key: &Key, input: ParseStream<'_>) -> Result<Self>
    where
        Self: Sized;

    /// The part of the value that runs between attempts, and not once before them.
    fn code_between_attempts(&self) -> TokenStream {
        TokenStream::new()
    }

    fn as_hook(&self) -> Option<&Hook> {
        None
    }
}

impl Options {
    /// Parses options among `names`, each by itself. Those that are not in the table go to `read_other`.
    pub fn parse(
        tokens: TokenStream,
        names: &[&str],
        mut read_other: impl FnMut(&Key, ParseStream<'_>) -> Result<()>,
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
                let key = key_of(key);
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
        // A method's `except` may overlap its block's `on`, but its own `on` may not overlap either
        // `except`.
        for except in [&self.except, &defaults.except] {
            filter::check_overlap(value_of(&self.on), value_of(except))?;
        }
        let has_own_aborted = self.aborted.is_some();
        if self.policy.is_some() {
            (defaults.tries, defaults.backoff, defaults.deadline) = (None, None, None);
            defaults.last_try = None;
        }
        if let Some(own) = &mut self.except {
            own.value.extend(defaults.except.take().map(|inherited| inherited.value));
        }
        self.fill_in(defaults);
        // An inherited `aborted` is for the block's other methods, if this one cannot abort.
        if !has_own_aborted && self.aborting().is_none() {
            self.aborted = None;
        }
        self.check().map(|()| self)
    }

    /// The span of the first given option that has `fact`.
    pub fn key_with(&self, fact: Fact) -> Option<Span> {
        self.written().find(|option| option.facts.contains(&fact)).map(|option| option.key.span())
    }

    pub fn has(&self, fact: Fact) -> bool {
        self.key_with(fact).is_some()
    }

    /// The key of an option that can fail a call from outside its body.
    pub fn aborting(&self) -> Option<Span> {
        self.key_with(Fact::Aborts)
    }

    /// The key of an option that takes or makes an error.
    pub fn needing_result(&self) -> Option<Span> {
        // With `classify_ok`, a filter that has only classes may apply to `Ok` values, and so needs
        // no `Result`.
        let is_about_errors =
            |filter: &&Given<Filter>| self.classify_ok.is_none() || filter.value.has_patterns();
        let filter = [&self.on, &self.except].into_iter().flatten().find(is_about_errors);
        let filter = filter.map(|filter| filter.key.span());
        self.aborting().or(filter).or(self.key_with(Fact::TakesError))
    }

    /// The first token that needs the error's own type to have classes.
    pub fn needing_classes(&self) -> Option<Span> {
        let filters = [&self.on, &self.except].into_iter().filter_map(value_of);
        let class = filters.flat_map(Filter::classes).next().map(Ident::span);
        class.or(self.key_with(Fact::NeedsClasses)).filter(|_| self.classify.is_none())
    }

    pub fn hooks(&self) -> impl Iterator<Item = &Hook> {
        self.written().filter_map(|option| option.value.as_hook())
    }

    /// The user's code that runs between attempts.
    pub fn code_between_attempts(&self) -> TokenStream {
        self.written().map(|option| option.value.code_between_attempts()).collect()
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
    key: &Key,
    input: ParseStream<'_>,
) -> Result<()> {
    if slot.is_some() {
        return Err(Error::new(key.span(), format!("`{key}` is given twice; remove one")));
    }
    *slot = Some(Given { key: key.ident.clone(), value: T::parse_after(key, input)? });
    Ok(())
}

/// Adds the table's example to the name of an option.
pub fn key_of(ident: Ident) -> Key {
    Key { example: example(&ident.to_string()), ident }
}

/// Reads `= value`.
pub fn assigned<T: Parse>(key: &Key, input: ParseStream<'_>) -> Result<T> {
    equals(key, input)?;
    input.parse().map_err(|error| {
        Error::new(error.span(), format!("{error}; write it as in {}", key.example))
    })
}

fn equals(key: &Key, input: ParseStream<'_>) -> Result<()> {
    if input.parse::<Option<Token![=]>>()?.is_none() || input.is_empty() || input.peek(Token![,]) {
        let message = format!("`{key}` needs `=` and a value, as in {}", key.example);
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
        _ if names.contains(&"on_dead") && word.starts_with("secret") => {
            "mark the argument itself, as in `#[secret] token: String`".to_owned()
        }
        Some("tries") if word.contains("retries") || word.ends_with("times") => {
            "use `tries`, which counts the first call too: 3 retries are `tries = 4`".to_owned()
        }
        Some(name) => format!("did you mean {}?", example(name)),
        None => format!("the options are `{}`", names.join("`, `")),
    };
    Error::new(key.span(), format!("unknown option `{key}`; {advice}"))
}
