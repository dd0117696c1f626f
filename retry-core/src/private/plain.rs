//! The driver of the failure stage for a function that has only a count to keep, and no hook but a
//! filter that does not await.
//!
//! Such a function is the common one. With its loop over the questions here and not inline, it
//! checks faster, and its success path saves fewer registers.

use core::ops::ControlFlow;
use core::time::Duration;

use super::lens::{Lens, examine};
use super::outcome::Split;
use super::probe::Printer;
use crate::engine::{Call, Failed, Question, Rules};
use crate::report::Text;

type Splitter<R, T, E> = fn(&R) -> Split<'_, T, E>;

impl Call<u32, ()> {
    /// The wait after a failed attempt, unless the call is over.
    ///
    /// The engine works on a copy of the call, and finds the error in its outcome. Each address
    /// that was passed instead would cost a success one or two instructions.
    #[inline(always)]
    #[expect(clippy::inline_always, reason = "a call that is not inlined takes the address")]
    pub fn fail_plain<R, T, E, L: Lens<E>>(
        &mut self,
        rules: &Rules,
        outcome: (&R, Splitter<R, T, E>),
        lens: L,
        printer: Printer<E>,
        filter: impl FnMut(&E, L, bool) -> bool,
    ) -> Option<Duration> {
        let before = *self;
        self.count_failure();
        examine_and_answer(before, rules, outcome, lens, printer, filter)
    }
}

#[cold]
#[inline(never)]
fn examine_and_answer<R, T, E, L: Lens<E>>(
    mut call: Call<u32, ()>,
    rules: &Rules,
    (outcome, split): (&R, Splitter<R, T, E>),
    lens: L,
    printer: Printer<E>,
    mut filter: impl FnMut(&E, L, bool) -> bool,
) -> Option<Duration> {
    let error = split(outcome).err().flatten();
    let text = error.map_or(Text::None, printer);
    let mut stage = call.fail(rules, examine(lens, error));
    loop {
        match answer_the_others(&mut stage, text) {
            ControlFlow::Continue(has_wanted_class) => {
                stage.filter(error.is_none_or(|error| filter(error, lens, has_wanted_class)));
            }
            ControlFlow::Break(wait) => return wait,
        }
    }
}

/// Continues when the filter is asked for. This part is the same for every function, and so is
/// compiled once.
#[inline(never)]
fn answer_the_others(
    stage: &mut Failed<'_, u32, ()>,
    text: Text<'_>,
) -> ControlFlow<Option<Duration>, bool> {
    while let Some(question) = stage.ask() {
        match question {
            Question::Filter => return ControlFlow::Continue(stage.has_wanted_class()),
            Question::Report => stage.report(text),
            _ => {}
        }
    }
    ControlFlow::Break(stage.finish().ok())
}

pub fn any_error<E, L>(_: &E, _: L, _: bool) -> bool {
    true
}
