//! How the options answer the engine's questions. The engine decides which are asked, and when.

use proc_macro2::TokenStream;
use syn::spanned::Spanned;

use super::filter::Filter;
use super::hook::Hook;
use super::value::Place;
use super::{Options, value_of};
use crate::tokens::code;

/// What the engine has been told.
#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Admission,
    Hedging,
    Succeeded,
    /// Its answers use the variables `__outcome`, `__error: Option<&E>` and `__lens`.
    Failed,
}

impl Options {
    /// The arms of a `match` on a `Question`, one for each that a written option answers.
    pub fn answers(&self, stage: Stage) -> Vec<TokenStream> {
        use Stage::{Admission, Failed, Hedging, Succeeded};
        type Answer = fn(&Options) -> Option<TokenStream>;
        const TABLE: &[(&str, &[Stage], Answer)] = &[
            ("Cancel", &[Admission, Hedging, Failed], Options::answer_cancel),
            ("Budget", &[Hedging, Succeeded, Failed], Options::answer_budget),
            ("Breaker", &[Admission, Hedging, Succeeded, Failed], Options::answer_breaker),
            ("Throttle", &[Admission, Hedging, Succeeded, Failed], Options::answer_throttle),
            ("Filter", &[Failed], Options::answer_filter),
            ("Decide", &[Failed], Options::answer_decide),
            ("Repair", &[Failed], Options::answer_repair),
            ("OnRetry", &[Failed], Options::answer_on_retry),
        ];
        let rows = TABLE.iter().filter(|(_, stages, _)| stages.contains(&stage));
        rows.filter_map(|(question, _, answer)| {
            let (question, answer) = (quote::format_ident!("{question}"), answer(self)?);
            Some(code!(__retry::Question::#question => { #answer }))
        })
        .collect()
    }

    /// An expression that is true if the patterns and `when` allow a retry, if any is written. It uses
    /// the variables `__error: &E`, `__lens` and `__wanted`. The engine sees to the classes.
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

    /// Checks that `lens` sees the classes of `__error: Option<&E>`, if an option needs them.
    pub fn checked_lens(&self, lens: TokenStream) -> TokenStream {
        match self.needing_classes() {
            Some(span) => {
                // rustc points at the argument that lacks the trait.
                let lens = crate::tokens::respan(lens, span);
                code!(@span=> __retry::require_classes(__error, #lens))
            }
            None => lens,
        }
    }

    /// An expression of type `Failure`, about `__error: Option<&E>` and `__lens`.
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

    fn answer_cancel(&self) -> Option<TokenStream> {
        self.is_cancelled().map(|is_cancelled| code!(__stage.cancel(#is_cancelled);))
    }

    fn answer_budget(&self) -> Option<TokenStream> {
        self.lend(value_of(&self.budget), "budget", &TokenStream::new())
    }

    fn answer_breaker(&self) -> Option<TokenStream> {
        self.lend(value_of(&self.breaker), "breaker", &code!(&mut __permit))
    }

    fn answer_throttle(&self) -> Option<TokenStream> {
        self.lend(value_of(&self.throttle), "throttle", &code!(&mut __permit))
    }

    /// Lends the stage the guard that is written, or else the profile's.
    fn lend(
        &self,
        written: Option<&Place>,
        guard: &str,
        permit: &TokenStream,
    ) -> Option<TokenStream> {
        let (getter, guard) =
            (quote::format_ident!("get_{guard}"), quote::format_ident!("{guard}"));
        if let Some(place) = written {
            return Some(
                code!(@place.span()=> __stage.#guard(__retry::#guard(&(#place)), #permit);),
            );
        }
        let profile = self.profile()?;
        Some(
            code!(if let __retry::Some(__guard) = #profile.#getter() { __stage.#guard(__guard, #permit); }),
        )
    }

    fn answer_filter(&self) -> Option<TokenStream> {
        let test = self.filter()?;
        Some(if_error(
            &code!(let __wanted = __stage.has_wanted_class(); let __allowed = #test; __stage.filter(__allowed);),
        ))
    }

    fn answer_decide(&self) -> Option<TokenStream> {
        let decide = value_of(&self.decide)?;
        let decision = decide.call(&["__error", "__attempt"], &code!(__retry::Decision));
        Some(if_error(&code!(let __attempt = __stage.attempt(); __stage.decide(#decision);)))
    }

    /// A repair that fails replaces the call's error.
    fn answer_repair(&self) -> Option<TokenStream> {
        let repair = value_of(&self.before_retry)?;
        let call = repair.call(&["__failed"], &code!(__retry::Result<(), _>));
        let span = self.needing_result()?;
        let replace = code!(@span=> __outcome = __retry::with_error(__replacement););
        let split = code!(@span=> __retry::split_result(&__outcome));
        // `__error` is assigned on every path, so that it does not live across the hook's awaits.
        Some(code! {
            if let __retry::Some(__failed) = __error {
                let __repaired = __retry::repaired(__retry::probe(__failed), #call);
                __stage.repaired(__repaired.is_ok());
                if let __retry::Err(__replacement) = __repaired { #replace }
            }
            __error = #split.err().flatten();
        })
    }

    fn answer_on_retry(&self) -> Option<TokenStream> {
        let call = value_of(&self.on_retry).map(Hook::notify)?;
        Some(code!(let __event = &__stage.retry_event(__error); #call;))
    }
}

/// An expression that takes a stage from `open` to its result.
///
/// ```text
/// let mut __stage = open;
/// while let Some(__question) = __stage.ask() {
///     match __question { Question::Budget => __stage.budget(&BUDGET), _ => {} }
/// }
/// __stage.finish()
/// ```
pub fn run_stage(open: &TokenStream, answers: &[TokenStream]) -> TokenStream {
    if answers.is_empty() {
        return code!(#open.finish());
    }
    code!({
        let mut __stage = #open;
        while let __retry::Some(__question) = __stage.ask() {
            match __question { #(#answers)* _ => {} }
        }
        __stage.finish()
    })
}

/// A `None`, a `false` and a value that `until` rejects have no error to ask about.
fn if_error(statements: &TokenStream) -> TokenStream {
    code!(if let __retry::Some(__error) = __error { #statements })
}
