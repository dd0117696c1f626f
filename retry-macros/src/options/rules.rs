//! Builds the run-time `Rules` from the options that take values.
//!
//! Like all generated code, it expects `__retry` to name `retry_core::__private`.

use proc_macro2::TokenStream;
use retry_grammar::{Curve, Schedule, Spread, Steps};
use syn::Expr;
use syn::spanned::Spanned;

use super::filter::Filter;
use super::value::{BackoffValue, DurationValue, TriesValue};
use super::{Options, value_of};
use crate::tokens::code;

impl Options {
    /// Whether [`Self::rules`] is a constant expression.
    pub fn rules_are_constant(&self) -> bool {
        let durations = [
            &self.deadline,
            &self.last_try,
            &self.reset_after,
            &self.max_retry_after,
            &self.timeout,
        ]
        .map(value_of);
        self.policy.is_none()
            && self.profile.is_none()
            && !matches!(value_of(&self.tries), Some(TriesValue::Expression(_)))
            && !matches!(value_of(&self.backoff), Some(BackoffValue::Expression(_)))
            && !durations
                .iter()
                .any(|duration| matches!(duration, Some(DurationValue::Expression(_))))
    }

    /// ```text
    /// tries = n, max_retry_after = "5m"
    /// Rules::new(name, clock, defaults.tries(tries_of(&n))).max_retry_after(Duration::from_nanos(…))
    /// ```
    pub fn rules(&self, name: &TokenStream, is_async: bool, defaults: TokenStream) -> TokenStream {
        let profile = self.profile();
        let defaults = profile.as_ref().map_or(defaults, |profile| code!(#profile.get_policy()));
        let mut policy = value_of(&self.policy)
            .map_or(defaults, |given| code!(@given.span()=> __retry::policy(&(#given))));
        policy.extend(value_of(&self.tries).map(|tries| match tries {
            TriesValue::Count(count) => code!(.tries(#count)),
            TriesValue::Forever => code!(.forever()),
            TriesValue::Expression(count) => {
                code!(@count.span()=> .tries(__retry::tries_of(&(#count))))
            }
        }));
        policy.extend(value_of(&self.backoff).map(|backoff| match backoff {
            BackoffValue::Text(_, schedule) => backoff_call(schedule),
            BackoffValue::Expression(given) => {
                code!(@given.span()=> .backoff(__retry::backoff_of(&(#given))))
            }
        }));
        if let Some(deadline) = value_of(&self.deadline).map(DurationValue::optional) {
            policy = code!(__retry::with_deadline(#policy, #deadline));
        }
        if let Some(margin) = value_of(&self.last_try).map(DurationValue::optional) {
            policy = code!(__retry::with_last_try(#policy, #margin));
        }

        let clock = if is_async { code!(Async) } else { code!(Blocking) };
        let classes = |filter: &Filter| {
            let classes = filter.classes();
            code!(&[#(__retry::Class::#classes),*])
        };
        let calls = [
            profile.map(|profile| code!(like(#profile))),
            value_of(&self.name)
                .filter(|_| !self.is_job)
                .map(|name| &name.0)
                .map(|name| code!(name(#name))),
            value_of(&self.reset_after)
                .map(DurationValue::optional)
                .map(|it| code!(reset_after(#it))),
            value_of(&self.timeout).map(DurationValue::optional).map(|it| code!(timeout(#it))),
            value_of(&self.max_retry_after)
                .map(DurationValue::required)
                .map(|it| code!(max_retry_after(#it))),
            value_of(&self.on)
                .map(|on| (classes(on), on.has_patterns()))
                .map(|(classes, more)| code!(on(#classes, #more))),
            value_of(&self.except).map(classes).map(|classes| code!(except(#classes))),
            value_of(&self.log)
                .map(|level| &level.0)
                .map(|level| code!(log(__retry::LogLevel::#level))),
            value_of(&self.redact).map(|switch| switch.0).map(|hides| code!(redact(#hides))),
            self.on_success.as_ref().map(|_| code!(timing_success())),
        ];
        let calls = calls.into_iter().flatten();
        code!(__retry::Rules::new(#name, __retry::Clock::#clock, #policy) #(.#calls)*)
    }

    /// An expression of type `&Rules`, which names the constant or the variable that holds them.
    pub fn rules_reference(&self) -> TokenStream {
        if self.rules_are_constant() { code!(__RETRY_RULES) } else { code!(&__rules) }
    }

    /// An expression of type `&Profile`.
    pub fn profile(&self) -> Option<TokenStream> {
        value_of(&self.profile).map(|place| code!(@place.span()=> __retry::profile(&(#place))))
    }
}

impl DurationValue {
    /// An expression of type `Duration`.
    fn required(&self) -> TokenStream {
        match self {
            Self::Nanos(nanos) => code!(__retry::Duration::from_nanos(#nanos)),
            Self::Expression(given) => convert(given, &code!(@given.span()=> duration_of)),
        }
    }

    /// An expression of type `Option<Duration>`.
    pub fn optional(&self) -> TokenStream {
        match self {
            Self::Nanos(nanos) => code!(__retry::Some(__retry::Duration::from_nanos(#nanos))),
            Self::Expression(given) => convert(given, &code!(@given.span()=> optional_duration_of)),
        }
    }
}

fn convert(given: &Expr, function: &TokenStream) -> TokenStream {
    code!(@given.span()=> __retry::#function(&(#given)))
}

/// `.backoff(…)`, for a `Policy`.
pub fn backoff_call(schedule: &Schedule) -> TokenStream {
    let curve = match schedule.curve {
        Curve::None => code!(None),
        Curve::Fixed(wait) => code!(Fixed(#wait)),
        Curve::Linear(first, step) => code!(Linear(#first, #step)),
        Curve::Exp(first, factor) => code!(Exp(#first, #factor)),
        Curve::Fib(first) => code!(Fib(#first)),
        Curve::Decorrelated(least) => code!(Decorrelated(#least)),
        Curve::Steps(Steps { waits, repeats }) => {
            code!(Steps(__retry::Steps { waits: [#(#waits),*], repeats: [#(#repeats),*] }))
        }
    };
    let min = schedule.min;
    let max = schedule.max.map_or(code!(None), |max| code!(Some(#max)));
    let spread = match schedule.spread {
        Spread::None => code!(None),
        Spread::Full => code!(Full),
        Spread::Equal => code!(Equal),
        Spread::Percent(percent) => code!(Percent(#percent)),
    };
    code!(.backoff(__retry::schedule(__retry::Curve::#curve, #min, __retry::#max, __retry::Spread::#spread)))
}
