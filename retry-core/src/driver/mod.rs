//! What the drivers that are not generated have in common: answering for the guards, and the options
//! that say what an error is.

#[doc(hidden)]
pub(crate) mod errors;
#[cfg(feature = "tower-05")]
#[doc(hidden)]
pub(crate) mod shared;

use core::marker::PhantomData;

pub(crate) use crate::engine::Permit;
use crate::engine::{
    Admitted, Call, Failed, Failure, Progress, Question, Rules, Stopwatch, Verdict,
};

#[derive(Clone, Copy, Default)]
pub struct Guards<'a> {
    #[cfg(target_has_atomic = "32")]
    pub(crate) budget: Option<&'a crate::Budget>,
    #[cfg(feature = "std")]
    pub(crate) breaker: Option<&'a crate::Breaker>,
    #[cfg(feature = "std")]
    pub(crate) throttle: Option<&'a crate::Throttle>,
    pub(crate) lifetime: PhantomData<&'a ()>,
}

/// Takes a stage through its questions. The guards that are listed answer theirs.
macro_rules! answer {
    ($stage:ident, $guards:ident, $permit:ident, [$($budget:ident)?], |$other:pat_param| $otherwise:expr) => {
        while let Some(question) = $stage.ask() {
            match question {
                $(
                    #[cfg(target_has_atomic = "32")]
                    Question::Budget => $guards.$budget.into_iter().for_each(|budget| $stage.budget(budget)),
                )?
                #[cfg(feature = "std")]
                Question::Breaker => $guards.breaker.into_iter().for_each(|breaker| $stage.breaker(breaker, $permit)),
                #[cfg(feature = "std")]
                Question::Throttle => $guards.throttle.into_iter().for_each(|throttle| $stage.throttle(throttle, $permit)),
                $other => $otherwise,
            }
        }
    };
}

#[cfg_attr(not(feature = "std"), allow(unused_variables, clippy::unused_self))]
#[expect(clippy::inline_always, reason = "inlined, the questions fold to a test for each guard")]
impl Guards<'_> {
    #[cfg(feature = "tower-05")]
    pub(crate) fn is_empty(self) -> bool {
        self.budget.is_none() && self.breaker.is_none() && self.throttle.is_none()
    }

    #[inline(always)]
    pub(crate) fn admit(
        self,
        call: &mut Call,
        rules: &Rules,
        permit: &mut Permit,
        is_cancelled: bool,
    ) -> Admitted {
        let mut stage = call.admit(rules);
        answer!(stage, self, permit, [], |question| if question == Question::Cancel {
            stage.cancel(is_cancelled);
        });
        stage.finish()
    }

    /// The attempt to start beside a slow one, if any.
    #[cfg(feature = "std")]
    pub(crate) fn hedge(
        self,
        call: &mut Call,
        rules: &Rules,
        permit: &mut Permit,
        is_cancelled: bool,
    ) -> Option<crate::Attempt> {
        let mut stage = call.hedge(rules);
        answer!(stage, self, permit, [budget], |question| if question == Question::Cancel {
            stage.cancel(is_cancelled);
        });
        stage.finish()
    }

    #[inline(always)]
    pub(crate) fn succeed(self, call: &Call, rules: &Rules, permit: &mut Permit) {
        let mut stage = call.succeed(rules);
        answer!(stage, self, permit, [budget], |_| {});
        stage.finish();
    }

    #[cold]
    pub(crate) fn fail(
        self,
        call: &mut Call,
        rules: &Rules,
        permit: &mut Permit,
        failure: Failure,
        mut answer_other: impl FnMut(Question, &mut Failed<'_, Progress, Stopwatch>),
    ) -> Verdict {
        let mut stage = call.fail(rules, failure);
        answer!(stage, self, permit, [budget], |question| answer_other(question, &mut stage));
        stage.finish()
    }
}
