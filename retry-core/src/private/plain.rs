//! The driver of a plain function: one whose only state is its count of failures, and whose only
//! hook is a filter that does not await.
//!
//! Such a function is the common one. Handling its failures here and not inline makes it faster to
//! type-check, and its success path saves fewer registers.

use core::time::Duration;

use super::lens::{Lens, examine};
use super::outcome::Split;
use super::probe::{Printer, Rank, probe_type};
use crate::Backoff;
use crate::engine::{Call, Failure, Permit, Progress, Scope};
use crate::rules::Rules;
use crate::text::Text;

/// The error for the filter to judge, and whether it has a class of `on`. `None` does not run the filter.
pub type ToFilter<'a, E> = Option<(&'a E, bool)>;

/// What the generated closure returns after a failure: the rules, the lens, the error's printer,
/// and whether the filter allows a retry.
///
/// The rules come from here because rustc checks an expression faster than a constant.
pub type Particulars<L, E> = (Rules<Backoff>, L, Printer<E>, bool);

#[inline]
pub fn probe_filtered<E>(_: ToFilter<'_, E>) -> Rank<0, E> {
    probe_type()
}

/// Passes the closure on as a `dyn FnMut`, so that functions with the same error type share the
/// remaining code.
///
/// It extracts the error from the outcome itself, because each extra argument would add an
/// instruction to the success path.
#[cold]
#[inline(never)]
fn settle_cold<R, T, E, L: Lens<E>>(
    call: &mut Call<u32, ()>,
    outcome: &R,
    split: impl Fn(&R) -> Split<'_, T, E>,
    mut describe: impl FnMut(ToFilter<'_, E>) -> Particulars<L, E>,
) -> Option<Duration> {
    /// Keeps the closure's code in one place. Otherwise each method in the `dyn FnMut` vtable would
    /// inline a copy.
    #[inline(never)]
    fn out_of_line<A, B>(closure: &mut impl FnMut(A) -> B, argument: A) -> B {
        closure(argument)
    }
    wait_after(call, split(outcome).map(|_| &()), &mut |it| out_of_line(&mut describe, it))
}

/// Counts an attempt that is not a first success, and returns the wait, unless the call is over.
#[inline(never)]
fn wait_after<E, L: Lens<E>>(
    call: &mut Call<u32, ()>,
    outcome: Split<'_, (), E>,
    describe: &mut dyn FnMut(ToFilter<'_, E>) -> Particulars<L, E>,
) -> Option<Duration> {
    let (rules, lens, print, _) = describe(None);
    let Err(error) = outcome else {
        recovered(*call, &rules);
        return None;
    };
    let mut filter = |is_wanted| error.is_none_or(|error| describe(Some((error, is_wanted))).3);
    conclude(call, &rules, examine(lens, error), &mut filter, error.map_or(Text::None, print))
}

#[inline(never)]
fn recovered(call: Call<u32, ()>, rules: &Rules) {
    call.succeed(Scope::new(rules), &mut Permit::new());
}

/// The part that is the same for every function, and so is compiled once.
#[inline(never)]
fn conclude(
    call: &mut Call<u32, ()>,
    rules: &Rules,
    failure: Failure,
    filter: &mut dyn FnMut(bool) -> bool,
    error: Text<'_>,
) -> Option<Duration> {
    let mut failed = call.fail(rules, failure);
    if failed.wants_filter() {
        failed.filter(filter(failed.has_wanted_class()));
    }
    call.conclude(&mut failed, Scope::new(rules), &mut Permit::new(), error).ok()
}

/// A call that has had no attempt yet.
#[inline]
pub fn plain_call() -> Call<u32, ()> {
    Call::resume(Progress::START, ())
}

impl Call<u32, ()> {
    /// Counts an attempt, and returns the wait before the next, unless the call is over.
    #[inline(always)]
    #[expect(clippy::inline_always, reason = "a success is to cost only these two tests")]
    pub fn settle<R, T, E, L: Lens<E>>(
        &mut self,
        outcome: &R,
        split: impl Fn(&R) -> Split<'_, T, E>,
        describe: impl FnMut(ToFilter<'_, E>) -> Particulars<L, E>,
    ) -> Option<Duration> {
        if split(outcome).is_ok() && self.progress().failures == 0 {
            return None;
        }
        settle_cold(self, outcome, split, describe)
    }
}

/// The whole retry loop of a plain sync function whose arguments need no restoring.
#[inline(always)]
#[expect(clippy::inline_always, reason = "a success is to cost only the test of its result")]
pub fn retry_blocking<R, T, E, L: Lens<E>>(
    mut body: impl FnMut() -> R,
    split: impl Fn(&R) -> Split<'_, T, E>,
    describe: impl FnMut(ToFilter<'_, E>) -> Particulars<L, E>,
    sleep: impl FnMut(Duration),
) -> R {
    let outcome = body();
    if split(&outcome).is_ok() {
        return outcome;
    }
    retry_after_failure(outcome, body, split, describe, sleep)
}

#[cold]
#[inline(never)]
fn retry_after_failure<R, T, E, L: Lens<E>>(
    mut outcome: R,
    mut body: impl FnMut() -> R,
    split: impl Fn(&R) -> Split<'_, T, E>,
    mut describe: impl FnMut(ToFilter<'_, E>) -> Particulars<L, E>,
    mut sleep: impl FnMut(Duration),
) -> R {
    let mut call = plain_call();
    while let Some(wait) = call.settle(&outcome, &split, &mut describe) {
        // The error may hold a connection or a lock, so drop it before the wait.
        drop(outcome);
        sleep(wait);
        outcome = body();
    }
    outcome
}
