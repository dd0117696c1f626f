//! Generates the `Scope` that is passed to the engine, and the code that answers each `Question`.
//! The engine decides which questions are asked, and when.

use proc_macro2::TokenStream;
use syn::spanned::Spanned;

use super::filter::Filter;
use super::{Fact, Options, value_of};
use crate::tokens::{code, respan};

impl Options {
    /// An expression of type `Scope`, with the guards and the label that are written.
    pub fn scope(&self, rules: &TokenStream) -> TokenStream {
        let profile = self.profile().map(|profile| code!(.profile(#profile)));
        let guards =
            [&self.budget, &self.breaker, &self.throttle].into_iter().flatten().map(|it| {
                let (method, place) =
                    (respan(quote::ToTokens::to_token_stream(&it.key), it.value.span()), &it.value);
                code!(@place.span()=> .#method(&(#place)))
            });
        let label = value_of(&self.label).map(|label| &label.0).map(|label| {
            code!(@label.span()=> .label(&__retry::label(|__formatter| ::core::write!(__formatter, "{}", #label))))
        });
        code!(__retry::Scope::new(#rules) #profile #(#guards)* #label)
    }

    /// As [`Self::scope`], with the state of the cancel token, for the steps that check it.
    pub fn cancellable_scope(&self, rules: &TokenStream) -> TokenStream {
        let (scope, is_cancelled) = (self.scope(rules), self.is_cancelled().into_iter());
        code!(#scope #(.cancelled(#is_cancelled))*)
    }

    /// An expression of type `&mut Permit`. Only a call with an option that needs a permit has the
    /// variable `__permit`.
    pub fn permit(&self) -> TokenStream {
        if self.has(Fact::NeedsPermit) {
            code!(&mut __permit)
        } else {
            code!(&mut __retry::Permit::unused())
        }
    }

    /// An expression that answers the engine's questions about the variable `__failed`, and
    /// evaluates to the `Verdict`. It uses `__call`, `__outcome`, `__error: Option<&E>` and
    /// `__lens`, and `text` is the error's `Text`.
    ///
    /// ```text
    /// loop {
    ///     match __call.ask(&mut __failed, scope, permit, text) {
    ///         Question::Filter => __failed.filter(…),
    ///         Question::Decide => {}   // not written
    ///         …
    ///         Question::Done(verdict) => break verdict,
    ///     }
    /// }
    /// ```
    pub fn verdict(&self, rules: &TokenStream, text: &TokenStream) -> TokenStream {
        let (scope, permit) = (self.cancellable_scope(rules), self.permit());
        let arguments = code!(&mut __failed, #scope, #permit, #text);
        let answers = [
            self.answer_filter(),
            self.answer_decide(rules),
            self.answer_repair(),
            self.answer_on_retry(rules),
        ];
        if answers.iter().all(Option::is_none) {
            return code!(__call.conclude(#arguments));
        }
        let [filter, decide, repair, on_retry] = answers;
        code!(loop {
            let __question = __call.ask(#arguments);
            match __question {
                __retry::Question::Filter => { #filter }
                __retry::Question::Decide => { #decide }
                __retry::Question::Repair => { #repair }
                __retry::Question::OnRetry => { #on_retry }
                __retry::Question::Done(__verdict) => break __verdict,
            }
        })
    }

    /// An expression that is true if the patterns and `when` allow a retry, if any is written. It
    /// uses the variables `__error: &E`, `__lens` and `__wanted`. The engine checks the classes.
    pub fn filter(&self) -> Option<TokenStream> {
        let tests = |filter: &Filter| filter.pattern_tests().collect::<Vec<_>>();
        let [on, except] = [&self.on, &self.except]
            .map(|it| value_of(it).filter(|it| it.has_patterns()).map(tests));
        let conditions = [
            on.map(|tests| code!((__wanted #(|| #tests)*))),
            except.map(|tests| code!(!(#(#tests)||*))),
            value_of(&self.when)
                .map(|when| when.call(&["__error"], &code!(::core::primitive::bool))),
        ];
        let conditions: Vec<TokenStream> = conditions.into_iter().flatten().collect();
        (!conditions.is_empty()).then(|| code!({ #(#conditions)&&* }))
    }

    /// Statements that bind `__lens`, and check that the error of `__probe` can have the classes that the
    /// options name.
    pub fn bind_lens(&self, lens: TokenStream) -> TokenStream {
        let Some(span) = self.needing_classes() else { return code!(let __lens = #lens;) };
        let wanted = value_of(&self.on).and_then(|on| on.classes().next());
        let require_a_class = wanted
            .filter(|_| !self.has(Fact::BringsClass))
            .map(|class| code!(@class.span()=> __probe.__require_a_class();));
        // rustc points at the argument that lacks the trait.
        let lens = respan(lens, span);
        code!(@span=> let __lens = __retry::require_classes(&__probe, #lens); #require_a_class)
    }

    /// An expression of type `Failure`, which reads `__error: Option<&E>` and `__lens`.
    pub fn examine(&self) -> TokenStream {
        value_of(&self.classify).map_or(code!(__retry::examine(__lens, __error)), |classify| {
            let classification = classify.classify("__error");
            code!(match __error {
                __retry::Some(__error) => __retry::Failure::of_error(#classification),
                __retry::None => __retry::Failure::PLAIN,
            })
        })
    }

    /// Any token with `is_cancelled()` and `cancelled()` will do, so tokio-util's needs no feature.
    pub fn is_cancelled(&self) -> Option<TokenStream> {
        value_of(&self.cancel).map(|token| code!(@token.span()=> (#token).is_cancelled()))
    }

    fn answer_filter(&self) -> Option<TokenStream> {
        let test = self.filter()?;
        Some(if_error(
            &code!(let __wanted = __failed.has_wanted_class(); let __allowed = #test; __failed.filter(__allowed);),
        ))
    }

    fn answer_decide(&self, rules: &TokenStream) -> Option<TokenStream> {
        let decide = value_of(&self.decide)?;
        let decision = decide.call(&["__error", "__attempt"], &code!(__retry::Decision));
        Some(if_error(
            &code!(let __attempt = __call.failed_attempt(&__failed, #rules); __failed.decide(#decision);),
        ))
    }

    /// A repair that returns an error replaces the call's error.
    fn answer_repair(&self) -> Option<TokenStream> {
        let repair = value_of(&self.before_retry)?;
        let call = repair.call(&["__broken"], &code!(__retry::Result<_, _>));
        let span = self.needing_result()?;
        let replacement = self.as_outcome(code!(@span=> __retry::with_error(__replacement)));
        let replace = code!(@span=> __outcome = #replacement;);
        let split = self.split_outcome(span, |it| code!(@span=> __retry::split_result(#it)));
        let goes_on = code!(@repair.span()=> __retry::probe(&__repair).__goes_on(__repair));
        // `__error` is assigned on every path, so that it does not live across the hook's awaits.
        Some(code! {
            if let __retry::Some(__broken) = __error {
                let __repaired = __retry::repaired(__retry::probe(__broken), #call);
                __failed.repaired(match __repaired {
                    __retry::Ok(__repair) => #goes_on,
                    __retry::Err(__replacement) => { #replace false }
                });
            }
            __error = #split.err().flatten();
        })
    }

    fn answer_on_retry(&self, rules: &TokenStream) -> Option<TokenStream> {
        let call = value_of(&self.on_retry)?.notify();
        Some(code!(let __event = &__call.retry_event(&__failed, #rules, __error); #call;))
    }
}

/// A `None`, a `false` and a value that `until` rejects have no error to ask about.
fn if_error(statements: &TokenStream) -> TokenStream {
    code!(if let __retry::Some(__error) = __error { #statements })
}
