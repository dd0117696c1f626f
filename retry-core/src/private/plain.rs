//! The driver of a function that has only a count to keep, and no hook but a filter that does not await.
//!
//! Such a function is the common one. With its failures handled here and not inline, it checks faster,
//! and its success saves fewer registers.

use core::time::Duration;

use super::lens::{Lens, examine};
use super::outcome::Split;
use super::probe::Printer;
use crate::engine::{Call, Failed, Failure, Memory, Permit, Progress, Rules, Scope};
use crate::report::Text;

/// Takes one error to its verdict. Generated code drives it, as only that knows the error's traits:
///
/// ```text
/// |error, examiner| {
///     if let Some(has_wanted_class) = examiner.examine(lens, error) {
///         examiner.filter(has_wanted_class || matches_a_pattern(error));
///     }
///     printer
/// }
/// ```
pub struct Examiner<'a> {
    rules: &'a Rules,
    call: Call<Progress, ()>,
    failed: Option<Failed>,
}

impl Examiner<'_> {
    /// Whether the error has a class of `on`, if the filter is to be asked.
    pub fn examine<E, L: Lens<E>>(&mut self, lens: L, error: &E) -> Option<bool> {
        self.fail(examine(lens, Some(error)))
    }

    pub fn filter(&mut self, allows_retry: bool) {
        self.failed.iter_mut().for_each(|failed| failed.filter(allows_retry));
    }

    #[inline(never)]
    fn fail(&mut self, failure: Failure) -> Option<bool> {
        let failed = self.failed.insert(self.call.fail(self.rules, failure));
        failed.wants_filter().then(|| failed.has_wanted_class())
    }

    /// The wait, unless the call is over.
    #[inline(never)]
    fn conclude(&mut self, error: Text<'_>) -> Option<Duration> {
        let (scope, mut permit) = (Scope::new(self.rules), Permit::new());
        let mut failed = match self.failed.take() {
            Some(failed) => failed,
            None => self.call.fail(self.rules, Failure::PLAIN),
        };
        self.call.conclude(&mut failed, scope, &mut permit, error).ok()
    }
}

/// The wait after `outcome`, unless the call is over. `failures` is the count before it.
///
/// It takes the count by value, and finds the error in the outcome itself. Each address that was passed
/// instead would cost a success one or two instructions.
#[cold]
#[inline(never)]
fn wait_after<R, T, E>(
    failures: u32,
    rules: &Rules,
    outcome: &R,
    split: impl Fn(&R) -> Split<'_, T, E>,
    mut inspect: impl FnMut(&E, &mut Examiner<'_>) -> Printer<E>,
) -> Option<Duration> {
    let mut examiner = Examiner { rules, call: Call::resume(failures.load(), ()), failed: None };
    let text = match split(outcome) {
        Err(Some(error)) => inspect(error, &mut examiner)(error),
        _ => Text::None,
    };
    examiner.conclude(text)
}

impl Call<u32, ()> {
    /// Counts an attempt, and returns the wait before the next, unless the call is over.
    #[inline(always)]
    #[expect(
        clippy::inline_always,
        reason = "a call that is not inlined takes the count's address"
    )]
    pub fn settle<R, T, E>(
        &mut self,
        rules: &Rules,
        outcome: &R,
        split: impl Fn(&R) -> Split<'_, T, E>,
        inspect: impl FnMut(&E, &mut Examiner<'_>) -> Printer<E>,
    ) -> Option<Duration> {
        if split(outcome).is_ok() {
            self.succeed(Scope::new(rules), &mut Permit::unused());
            return None;
        }
        let failures = self.progress().failures;
        // `saturating_add` keeps `u32::MAX` in a register, which costs a success two instructions.
        let sum = u64::from(failures) + 1;
        #[expect(clippy::cast_possible_truncation, reason = "the carry has been taken back")]
        let counted = (sum - (sum >> 32)) as u32;
        *self = Self::resume(counted.load(), ());
        wait_after(failures, rules, outcome, split, inspect)
    }
}

/// The whole of a sync function whose arguments need no restoring.
#[inline(always)]
#[expect(clippy::inline_always, reason = "a success is to cost only the test of its result")]
pub fn retry_blocking<R, T, E>(
    rules: &Rules,
    mut body: impl FnMut() -> R,
    split: impl Fn(&R) -> Split<'_, T, E>,
    inspect: impl FnMut(&E, &mut Examiner<'_>) -> Printer<E>,
    sleep: impl FnMut(Duration),
) -> R {
    let outcome = body();
    if split(&outcome).is_ok() {
        return outcome;
    }
    retry_after_failure(outcome, body, rules, split, inspect, sleep)
}

#[cold]
#[inline(never)]
fn retry_after_failure<R, T, E>(
    mut outcome: R,
    mut body: impl FnMut() -> R,
    rules: &Rules,
    split: impl Fn(&R) -> Split<'_, T, E>,
    mut inspect: impl FnMut(&E, &mut Examiner<'_>) -> Printer<E>,
    mut sleep: impl FnMut(Duration),
) -> R {
    let mut call = Call::<u32, ()>::start(rules);
    while let Some(wait) = call.settle(rules, &outcome, &split, &mut inspect) {
        // The error may hold a connection or a lock, which the wait must not.
        drop(outcome);
        sleep(wait);
        outcome = body();
    }
    outcome
}
