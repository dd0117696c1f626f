//! Builds the run-time `Rules` from the options that take values.
//!
//! Like all generated code, it expects `__retry` to name `retry_core::__private`.

use proc_macro2::TokenStream;
use retry_grammar::{Curve, Schedule, Spread, Steps};
use syn::Expr;
use syn::spanned::Spanned;

use super::value::{BackoffValue, DurationValue, TriesValue};
use super::{Options, value_of};
use crate::tokens::code;

impl Options {
    /// Whether [`Self::rules`] is a constant expression.
    pub fn rules_are_constant(&self) -> bool {
        let durations = [&self.deadline, &self.reset_after, &self.max_retry_after].map(value_of);
        self.policy.is_none()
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

        let reset_after = value_of(&self.reset_after).map(DurationValue::optional).into_iter();
        let max_retry_after =
            value_of(&self.max_retry_after).map(DurationValue::required).into_iter();
        let clock = if is_async { code!(Async) } else { code!(Blocking) };
        code!(__retry::Rules::new(#name, __retry::Clock::#clock, #policy) #(.reset_after(#reset_after))* #(.max_retry_after(#max_retry_after))*)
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
    let max = schedule.max.map_or(code!(None), |max| code!(Some(#max)));
    let spread = match schedule.spread {
        Spread::None => code!(None),
        Spread::Full => code!(Full),
        Spread::Equal => code!(Equal),
        Spread::Percent(percent) => code!(Percent(#percent)),
    };
    code!(.backoff(__retry::schedule(__retry::Curve::#curve, __retry::#max, __retry::Spread::#spread)))
}
