//! The code that turns an error into a `Failure`, through `on`, `except`, `when` and `decide`.

use proc_macro2::TokenStream;

use super::filter::Filter;
use super::{Options, value_of};
use crate::tokens::code;

impl Options {
    /// An expression of type `Failure`, about the variable `error: &E`.
    ///
    /// - `lens` chooses how to look into the error.
    /// - `aborted`, if given, is the `Option<Aborted>` that the error was made from.
    /// - `attempt` is the `Attempt` for `decide`.
    pub fn judge(
        &self,
        lens: &TokenStream,
        aborted: Option<&TokenStream>,
        attempt: &TokenStream,
    ) -> TokenStream {
        let made_from = aborted.map(|aborted| code!(failure.made_from(#aborted);));
        let filter = self
            .filter()
            .map(|test| code!(if failure.is_retryable() && !#test { failure.reject(); }));
        let decide = value_of(&self.decide).map(|decide| {
            let decision = decide.call(&["error", "attempt"], &code!(__retry::Decision));
            code!(if failure.is_retryable() {
                let attempt = #attempt;
                let decision = #decision;
                failure.decide(decision);
            })
        });
        code!({
            let lens = #lens;
            let mut failure = __retry::examine(lens, error);
            #made_from
            #filter
            #decide
            failure
        })
    }

    /// A block that is true if `on`, `except` and `when` allow a retry, if any of them is written.
    /// It uses the variables `error`, `lens` and `failure`.
    pub fn filter(&self) -> Option<TokenStream> {
        let (on, except) = (value_of(&self.on), value_of(&self.except));
        let first_class = on.into_iter().chain(except).flat_map(Filter::classes).next();
        let require_classes =
            first_class.map(|class| code!(@class.span()=> __retry::require_classes(error, lens);));
        let conditions = [
            on.map(Filter::test),
            except.map(Filter::test).map(|test| code!(!#test)),
            value_of(&self.when).map(|when| when.call(&["error"], &code!(::core::primitive::bool))),
        ];
        let conditions: Vec<TokenStream> = conditions.into_iter().flatten().collect();
        (!conditions.is_empty()).then(|| code!({ #require_classes #(#conditions)&&* }))
    }
}
