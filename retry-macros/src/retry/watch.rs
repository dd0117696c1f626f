//! The code that is added to the loop under retry-core's feature `test-util`, so that a test can
//! count, fail and disturb its attempts. Without the feature, these functions add nothing.

use proc_macro2::TokenStream;

use super::Mode;
use super::retry_loop::Loop;
use crate::options::filter::Filter;
use crate::options::{Options, value_of};
use crate::tokens::code;

/// A method call on `Rules` that names the option, if any, that `explore` cannot run without an
/// error value.
pub(super) fn needing_real_errors(options: &Options, mode: Mode) -> Option<TokenStream> {
    let has_patterns =
        [&options.on, &options.except].into_iter().filter_map(value_of).any(Filter::has_patterns);
    let hooks = [
        (has_patterns, "a pattern"),
        (options.when.is_some(), "`when`"),
        (options.decide.is_some(), "`decide`"),
        (options.before_retry.is_some(), "`before_retry`"),
    ];
    let why = match options.take_back {
        Some(_) => code!(TakeBack),
        None => hooks
            .into_iter()
            .find(|(is_written, _)| *is_written)
            .map(|(_, name)| code!(Option(#name)))?,
    };
    (mode == Mode::Watched)
        .then(|| code!(.needing_real_errors(__retry::test::NeedsRealErrors::#why)))
}

pub(super) fn injector() -> TokenStream {
    code!(|__output| __output.__injector())
}

impl Loop<'_> {
    pub(super) fn is_watched(&self) -> bool {
        self.mode == Mode::Watched
    }

    /// An expression that calls `closure`, the body of a sync attempt.
    pub(super) fn call_once(&self, closure: &TokenStream) -> TokenStream {
        let (rules, injector) = (&self.rules, injector());
        if self.is_watched() {
            code!(__retry::test::once(__retry::test::begin(&__call, #rules), #closure, #injector))
        } else {
            code!(__retry::once(#closure))
        }
    }

    pub(super) fn watch_future(&self, future: TokenStream) -> TokenStream {
        let (rules, injector) = (&self.rules, injector());
        if !self.is_watched() {
            return future;
        }
        let begin = match self.options.hedge {
            Some(_) => code!(begin_hedged(&__call, #rules, __delay.is_some() && !__is_slow)),
            None => code!(begin(&__call, #rules)),
        };
        code!(__retry::test::watched(__retry::test::#begin, #future, #injector))
    }

    /// A statement that binds `__ended`. It follows the attempt, with no await in between.
    pub(super) fn note_end(&self) -> Option<TokenStream> {
        let rules = &self.rules;
        (self.is_watched() && !self.is_plain())
            .then(|| code!(let mut __ended = __retry::test::Ended::take(&mut __call, __retry::Scope::new(#rules));))
    }

    /// `succeed` is a block that returns from the function. The result runs it unless `explore`
    /// drops the attempt's result, and in that case evaluates to `None`.
    pub(super) fn unless_answer_is_lost(&self, succeed: TokenStream) -> TokenStream {
        if !self.is_watched() {
            return succeed;
        }
        let scope = self.options.cancellable_scope(&self.rules);
        code!({
            if !__ended.lose_answer(&mut __call, #scope) #succeed
            __retry::None
        })
    }

    /// An expression of type `Failed`. It is `failed`, except after a simulated fault, when it is a
    /// state that asks only for `on_retry`.
    pub(super) fn unless_disturbed(&self, failed: TokenStream) -> TokenStream {
        if !self.is_watched() {
            return failed;
        }
        let drop_other = self.options.hedge.as_ref().map(|_| code!(__attempts.as_mut().abandon();));
        code!(match __ended.failed(&__call) {
            __retry::Some(__failed) => { #drop_other __failed }
            __retry::None => #failed,
        })
    }
}
