//! The table of options. A row defines how an option is parsed, suggested and checked for repeats,
//! and lists the `Fact`s that the rest of the macro needs.

use proc_macro2::Ident;
use syn::parse::ParseStream;
use syn::{Path, Result};

use super::filter::Filter;
use super::hook::Hook;
use super::take_back::TakeBack;
use super::value::{
    BackoffValue, DurationValue, Flag, Label, Level, Name, Names, PlaceExpr, Switch, TriesValue,
};
use super::{Given, Key, OptionValue, set_once};

/// What is true of an option, whatever its value.
#[derive(Clone, Copy, PartialEq)]
pub enum Fact {
    /// It can fail a call from outside its body, so the function must return a `Result` whose error can
    /// be made from `Aborted`.
    Aborts,
    /// It takes the error, so the function must return a `Result`.
    TakesError,
    /// It can treat a value of any type as a failure.
    JudgesValues,
    /// The error's type must have classes, unless `classify` is written.
    NeedsClasses,
    /// It can give a failure a class even if the error type has none.
    BringsClass,
    /// It needs the feature `std`.
    NeedsClock,
    /// The call must keep time.
    NeedsStopwatch,
    /// The call must remember more than the count of its failures.
    NeedsProgress,
    /// A guard may give each attempt a permit.
    NeedsPermit,
    /// The library's driver for plain functions can run it. Any other option needs the generated loop.
    Plain,
}

/// One option that was written.
pub(super) struct Written<'a> {
    pub key: &'a Ident,
    pub value: &'a dyn OptionValue,
    pub facts: &'static [Fact],
}

macro_rules! options {
    ($($name:literal => $field:ident: $value:ty = $example:literal [$($fact:ident),*],)*) => {
        #[derive(Default)]
        pub struct Options {
            $(pub $field: Option<Given<$value>>,)*
            pub is_job: bool,
            /// What the `#[job]` on the same function calls its handle.
            pub job_handle: Option<Ident>,
        }

        impl Options {
            pub const NAMES: &[&str] = &[$($name),*];

            /// In the order of the table.
            pub(super) fn written(&self) -> impl Iterator<Item = Written<'_>> {
                let mut written = Vec::new();
                $(if let Some(Given { key, value }) = &self.$field {
                    written.push(Written { key, value, facts: &[$(Fact::$fact),*] });
                })*
                written.into_iter()
            }

            /// Takes each option that is not written from `defaults`.
            pub(super) fn fill_in(&mut self, defaults: Self) {
                $(self.$field = self.$field.take().or(defaults.$field);)*
            }

            /// Reads the value of `key`, or returns false if the table has no such option.
            pub(super) fn read(&mut self, key: &Key, input: ParseStream<'_>) -> Result<bool> {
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
                "key_rate" => "`key_rate = \"5/s\"`".to_owned(),
                "priority" => "`priority = 10`".to_owned(),
                "concurrency" => "`concurrency = 3`".to_owned(),
                "ordered" => "`ordered`".to_owned(),
                "handle" => "`handle = job`".to_owned(),
                "on_dead" => "`on_dead = |id| AlertJob::new(id)`".to_owned(),
                "derive" => "`derive(Debug, Clone)`".to_owned(),
                _ => format!("`{name} = …`"),
            }
        }
    };
}

options! {
    "tries" => tries: TriesValue = " = 3" [Plain],
    "backoff" => backoff: BackoffValue = " = \"exp(1s, max = 30s, jitter = full)\"" [Plain],
    "deadline" => deadline: DurationValue = " = \"30s\"" [NeedsStopwatch],
    "last_try" => last_try: DurationValue = " = \"2s\"" [NeedsStopwatch, NeedsProgress],
    "policy" => policy: syn::Expr = " = self.policy" [NeedsStopwatch],
    "profile" => profile: PlaceExpr = " = PAYMENTS"
        [Aborts, NeedsClasses, BringsClass, NeedsStopwatch, NeedsProgress, NeedsPermit],
    "reset_after" => reset_after: DurationValue = " = \"2m\""
        [NeedsClock, NeedsStopwatch, NeedsProgress],
    "on" => on: Filter = " = [Timeout, MyError::Busy]" [Plain],
    "except" => except: Filter = " = [MyError::NotFound]" [Plain],
    "when" => when: Hook = " = |error| …" [TakesError, Plain],
    "classify" => classify: Hook = " = |error| …" [TakesError, BringsClass],
    "classify_ok" => classify_ok: Hook = " = |value| …" [JudgesValues, BringsClass],
    "until" => until: Hook = " = |value| …" [JudgesValues],
    "catch_panics" => catch_panics: Flag = "" [],
    "decide" => decide: Hook = " = |error, attempt| …" [TakesError, NeedsProgress],
    "max_retry_after" => max_retry_after: DurationValue = " = \"5m\"" [Plain],
    "timeout" => timeout: DurationValue = " = \"2s\"" [Aborts, BringsClass, NeedsClock],
    "hedge" => hedge: DurationValue = " = \"50ms\"" [NeedsProgress, NeedsPermit],
    "attempt" => attempt: Ident = " = attempt" [Plain],
    "on_retry" => on_retry: Hook = " = |event| …" [NeedsStopwatch],
    "before_retry" => before_retry: Hook = " = |error| …" [TakesError],
    "on_give_up" => on_give_up: Hook = " = |event| …" [NeedsStopwatch],
    "on_success" => on_success: Hook = " = |event| …" [NeedsStopwatch],
    "fallback" => fallback: Hook = " = |error| …" [TakesError],
    "budget" => budget: PlaceExpr = " = BUDGET" [],
    "breaker" => breaker: PlaceExpr = " = self.breaker" [Aborts, NeedsPermit],
    "throttle" => throttle: PlaceExpr = " = THROTTLE" [Aborts, NeedsClasses, NeedsPermit],
    "cancel" => cancel: PlaceExpr = " = token" [Aborts],
    "aborted" => aborted: Hook = " = |aborted| …" [],
    "keep" => keep: Names = " = [argument]" [Plain],
    "take_back" => take_back: TakeBack = "(file) = |error| error.file" [TakesError],
    "name" => name: Name = " = \"payments.charge\"" [Plain],
    "label" => label: Label = " = url" [],
    "log" => log: Level = " = debug" [Plain],
    "redact" => redact: Switch = "" [Plain],
    "sleep" => sleep: Hook = " = my_sleep" [Plain],
    "no_defaults" => no_defaults: Flag = "" [Plain],
    "crate" => krate: Path = " = renamed_crate" [Plain],
}

impl Options {
    /// Whether `fact` is true of every option that is written.
    pub fn all_are(&self, fact: Fact) -> bool {
        self.written().all(|option| option.facts.contains(&fact))
    }
}
