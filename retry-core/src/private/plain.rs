//! All that follows a failure, for a call with no hooks, guards or clock.

use core::time::Duration;

use super::lens::{Lens, examine};
use super::outcome::Split;
use super::probe::Printer;
use crate::step::{Failure, Progress, Rules};
use crate::trace::Text;

/// `saturating_add(1)`, without the constant that would take a register as an address would.
#[inline]
#[expect(clippy::cast_possible_truncation, reason = "the carry has been taken back")]
pub fn count_failure(failures: u32) -> u32 {
    let sum = u64::from(failures) + 1;
    (sum - (sum >> 32)) as u32
}

type Splitter<R, T, E> = fn(&R) -> Split<'_, T, E>;

/// The wait after failure number `failures`, unless the call is over.
///
/// It takes the count by value and the whole outcome, because each further address would be kept in
/// a register, which the caller's success path would pay to save.
#[cold]
#[inline(never)]
pub fn wait_after<R, T, E, L: Lens<E>>(
    failures: u32,
    rules: &Rules,
    (outcome, split): (&R, Splitter<R, T, E>),
    lens: L,
    printer: Printer<E>,
    filter: impl FnOnce(&E, L, &Failure) -> bool,
) -> Option<Duration> {
    let Err(Some(error)) = split(outcome) else {
        return step_and_report(failures, rules, &Failure::PLAIN, Text::None);
    };
    let mut failure = examine(lens, error);
    if failure.is_retryable() && !filter(error, lens, &failure) {
        failure.reject();
    }
    step_and_report(failures, rules, &failure, printer(error))
}

pub fn any_error<E, L>(_: &E, _: L, _: &Failure) -> bool {
    true
}

/// The part that is the same for every function, and so is compiled once.
#[inline(never)]
fn step_and_report(
    failures: u32,
    rules: &Rules,
    failure: &Failure,
    text: Text<'_>,
) -> Option<Duration> {
    let mut progress = Progress::after(failures - 1);
    let verdict = progress.step(rules, failure, Duration::ZERO);
    progress.report(rules, &verdict, text);
    verdict.ok()
}
