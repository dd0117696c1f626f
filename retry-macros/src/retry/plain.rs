//! The two short forms of a function that has only a count to keep, and no hook but a filter.

use proc_macro2::TokenStream;

use super::expand::{Loop, counts_only};
use crate::options::hook::Hook;
use crate::options::{Fact, value_of};
use crate::tokens::code;

impl Loop<'_> {
    pub(super) fn is_plain(&self) -> bool {
        let options = self.options;
        options.all_are(Fact::Plain)
            && counts_only(options)
            && value_of(&options.when).and_then(Hook::async_keyword).is_none()
    }

    /// The whole function as one call, if its body can be a closure that the library calls again.
    ///
    /// ```text
    /// retry_blocking(rules, move || -> Output { body }, split, inspect, block)
    /// ```
    pub(super) fn as_one_call(&self) -> Option<TokenStream> {
        let Self { options, arguments, rules, .. } = self;
        if !(arguments.fit_in_a_closure && self.is_plain() && options.attempt.is_none()) {
            return None;
        }
        let (output, block) = (&self.output.ty, &self.body.attempt);
        let body = if arguments.reborrows.is_empty() {
            quote::quote_spanned!(block.span_open()=> move || -> #output #block)
        } else {
            let run = self.run();
            code!(move || #run)
        };
        let sleep = options.sleep.as_ref().map_or(code!(__retry::block), |_| {
            let wait = self.wait();
            code!(|__wait| #wait)
        });
        let (before, split, inspect) = (&arguments.before_loop, self.split(), self.inspect());
        Some(code!(#before __retry::retry_blocking(#rules, #body, #split, #inspect, #sleep)))
    }

    /// An expression about `__outcome`. It returns from the function if the call is over, and otherwise
    /// its value is the wait.
    pub(super) fn settle_plainly(&self) -> TokenStream {
        let (rules, split, inspect) = (&self.rules, self.split(), self.inspect());
        code!(match __call.settle(#rules, &__outcome, #split, #inspect) {
            __retry::Some(__wait) => __wait,
            __retry::None => return __outcome,
        })
    }

    /// The closure that shows an error to an `Examiner`.
    fn inspect(&self) -> TokenStream {
        let (bind_lens, examine) = (self.bind_lens(), code!(__examiner.examine(__lens, __error)));
        let examine = match self.options.filter() {
            Some(test) => {
                code!(if let __retry::Some(__wanted) = #examine { __examiner.filter(#test); })
            }
            None => code!(#examine;),
        };
        code!(|__error, __examiner| {
            let __probe = __retry::probe(__error);
            #bind_lens
            #examine
            __probe.__printer()
        })
    }
}
