//! The driver of the failure stage for a function whose only hook is a filter that does not await.
//!
//! Such a function is the common one. With its loop over the questions here and not inline, it
//! checks faster, and its success path saves fewer registers.

use core::time::Duration;

use super::lens::{Lens, examine};
use super::outcome::Split;
use super::probe::Printer;
use crate::Classes;
use crate::engine::{Call, Failure, Memory, Permit, Question, Rules, Timing};
use crate::trace::Text;

type Splitter<R, V, E> = fn(&R) -> Split<'_, V, E>;

impl<M: Memory, T: Timing> Call<M, T> {
    /// The wait after a failed attempt, unless the call is over.
    ///
    /// It takes the whole outcome because the error's address would be kept in a register of its
    /// own, which a success would pay to save.
    #[cold]
    #[inline(never)]
    pub fn fail_plain<R, V, E, L: Lens<E>>(
        &mut self,
        rules: &Rules,
        (outcome, split): (&R, Splitter<R, V, E>),
        lens: L,
        printer: Printer<E>,
        mut filter: impl FnMut(&E, L, Classes) -> bool,
    ) -> Option<Duration> {
        let error = split(outcome).err().flatten();
        let mut filter = |classes| error.is_none_or(|error| filter(error, lens, classes));
        self.answer(rules, examine(lens, error), &mut filter, error.map_or(Text::None, printer))
    }

    /// The part that does not depend on the function, and so is compiled once.
    #[inline(never)]
    fn answer(
        &mut self,
        rules: &Rules,
        failure: Failure,
        filter: &mut dyn FnMut(Classes) -> bool,
        text: Text<'_>,
    ) -> Option<Duration> {
        let mut stage = self.fail(rules, Permit::NONE, failure);
        while let Some(question) = stage.ask() {
            match question {
                Question::Filter => stage.filter(filter(stage.classes())),
                Question::Report => stage.report(text),
                _ => {}
            }
        }
        stage.finish().ok()
    }
}

pub fn any_error<E, L>(_: &E, _: L, _: Classes) -> bool {
    true
}
