//! The retry loop. An option that is not written adds no code to it.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use retry_grammar::Curve;
use syn::ext::IdentExt;
use syn::spanned::Spanned;

use super::arguments::Arguments;
use super::body::Body;
use super::output::Output;
use crate::function::Function;
use crate::options::value::{BackoffValue, DurationValue};
use crate::options::{Options, span_of, value_of};
use crate::tokens::code;

pub(super) struct Loop<'a> {
    pub options: &'a Options,
    pub body: &'a Body,
    pub arguments: &'a Arguments,
    pub output: Output,
    /// An expression of type `&Rules`.
    pub rules: TokenStream,
}

/// ```text
/// use retry_core::__private as __retry;
/// const __RETRY_RULES: &Rules = &Rules::new(…);
/// let mut progress = Progress::START;
/// loop {
///     let wait = {
///         let outcome = /* one attempt */;
///         let error = /* return it, if it is a success */;
///         match progress.step(rules, &/* judge the error */, elapsed) {
///             Ok(wait) => wait,
///             Err(reason) => return outcome,
///         }
///     };  // the failure is dropped here, so it need not be `Send`
///     /* wait */
/// }
/// ```
pub fn statements(
    function: &Function,
    body: &Body,
    arguments: &Arguments,
    options: &Options,
) -> TokenStream {
    let output = Output::of(&function.signature, body.is_returned_future);
    let retry_loop = Loop { options, body, arguments, output, rules: rules_reference(options) };
    let statements = body.around(&retry_loop.statements());

    let krate = value_of(&options.krate).map_or(code!(::retry_core), |path| quote!(#path));
    let name = format!("::{}", function.signature.ident.unraw());
    let name = code!(__retry::concat!(__retry::module_path!(), #name));
    let rules = options.rules(&name, code!(__retry::Policy::new()));
    // A constant takes no room in a future.
    let rules = if options.rules_are_constant() {
        code!(const __RETRY_RULES: &__retry::Rules = &#rules;)
    } else {
        code!(let rules = #rules;)
    };
    let timeout = value_of(&options.timeout).map(DurationValue::optional).into_iter();
    let require_clock = span_of(&options.timeout).or(span_of(&options.reset_after));
    let require_clock = require_clock.map(|span| code!(@span=> __retry::require_clock(());));
    code! {
        use #krate::__private as __retry;
        #require_clock
        #rules
        #(let timeout = #timeout;)*
        #statements
    }
}

pub fn rules_reference(options: &Options) -> TokenStream {
    if options.rules_are_constant() { code!(__RETRY_RULES) } else { code!(&rules) }
}

/// Whether a count is all that the call has to remember. It keeps a future 12 bytes smaller.
pub(super) fn counts_only(options: &Options) -> bool {
    let is_stateless = match value_of(&options.backoff) {
        Some(BackoffValue::Text(_, schedule)) => !matches!(schedule.curve, Curve::Decorrelated(_)),
        Some(BackoffValue::Expression(_)) => false,
        None => options.policy.is_none(),
    };
    is_stateless && options.decide.is_none()
}

/// The `Progress`, up to the point where an attempt is known to have failed.
pub fn progress(options: &Options) -> TokenStream {
    if counts_only(options) { code!(__retry::Progress::after(failures)) } else { code!(progress) }
}

impl Loop<'_> {
    fn statements(&self) -> TokenStream {
        let Arguments {
            before_loop, before_attempt, before_retry, before_wait, after_wait, ..
        } = self.arguments;
        let (rules, clock, current) =
            (&self.rules, self.clock(), self.attempt_of(&progress(self.options)));
        let start = if counts_only(self.options) {
            code!(let mut failures = 0u32;)
        } else {
            code!(let mut progress = __retry::Progress::START;)
        };
        let watch = self
            .is_timed()
            .then(|| code!(let mut watch = __retry::Stopwatch::start(#rules, #clock);));
        let count_wait = self.is_timed().then(|| code!(watch.count_wait(wait);));
        let bind_attempt = value_of(&self.options.attempt).map(|name| code!(let #name = #current;));
        let (attempt, return_success) = (self.attempt(), self.return_success());
        let (after_failure, wait) = (self.after_failure(), self.wait());
        code! {
            #start
            #watch
            #before_loop
            loop {
                let wait = {
                    #before_attempt
                    #bind_attempt
                    #attempt
                    let error = #return_success;
                    let wait = #after_failure;
                    #before_retry
                    wait
                };
                #count_wait
                #before_wait
                #wait;
                #after_wait
            }
        }
    }

    /// Returns from the function on success. Otherwise its value is the error, if there is one.
    fn return_success(&self) -> TokenStream {
        let (options, rules) = (self.options, &self.rules);
        let budget = value_of(&options.budget)
            .map(|budget| code!(@budget.span()=> __retry::deposit(__retry::budget(&(#budget)));));
        let breaker = value_of(&options.breaker)
            .map(|breaker| code!(@breaker.span()=> __retry::record_success(__retry::breaker(&(#breaker)), ticket);));
        let failures =
            if counts_only(options) { code!(failures) } else { code!(progress.failures) };
        let succeed = code!({
            #budget
            #breaker
            __retry::report_success(#failures, #rules);
            return outcome;
        });
        let on_value = match value_of(&options.until) {
            Some(until) => {
                let is_good = until.call(&["value"], &code!(::core::primitive::bool));
                code!(__retry::Ok(value) => if #is_good #succeed else { __retry::None })
            }
            None => code!(__retry::Ok(_) => #succeed),
        };
        let split = if options.until.is_some() && options.needing_result().is_none() {
            code!(__retry::probe(&outcome).__split(&outcome))
        } else {
            let split = self.split();
            code!(@self.result_span()=> #split(&outcome))
        };
        code!(match #split { #on_value, __retry::Err(error) => error })
    }

    /// The function that tells success from failure, and checks the return type.
    pub(super) fn split(&self) -> TokenStream {
        match self.options.needing_result() {
            Some(span) => code!(@span=> __retry::split_result),
            None => code!(@self.output.span=> __retry::split),
        }
    }

    /// Every check that the function returns a `Result` points here, so that they fail as one.
    pub(super) fn result_span(&self) -> Span {
        self.options.needing_result().unwrap_or(self.output.span)
    }

    /// Whether there is a `watch`.
    pub(super) fn is_timed(&self) -> bool {
        let Options { deadline, policy, reset_after, .. } = self.options;
        deadline.is_some() || policy.is_some() || reset_after.is_some()
    }

    pub(super) fn clock(&self) -> TokenStream {
        if self.body.is_async {
            code!(__retry::Clock::Async)
        } else {
            code!(__retry::Clock::Blocking)
        }
    }

    pub(super) fn elapsed(&self) -> TokenStream {
        if self.is_timed() { code!(watch.elapsed()) } else { code!(__retry::Duration::ZERO) }
    }

    pub(super) fn attempt_of(&self, progress: &TokenStream) -> TokenStream {
        let (rules, elapsed) = (&self.rules, self.elapsed());
        code!(#progress.attempt(#rules, #elapsed))
    }
}
