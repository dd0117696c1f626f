//! Under `test-util`, reports each attempt to the current recording, which may inject an error or
//! simulate a fault.
//!
//! ```text
//! let watch = Watch::begin(call, scope, obstacle, is_hedge);
//! let outcome = match watch.injection() { Some(it) => it.make(…), None => /* the attempt, watched */ };
//! let mut ended = Ended::take(call, scope);
//! if is_success { ended.lose_answer(call, scope); }
//! if let Some(failed) = ended.failed(call) { /* run `on_retry`, drop the outcome, and retry */ }
//! ```

use core::pin::Pin;
use core::task::{Context, Poll};
use core::time::Duration;

use pin_project_lite::pin_project;

use crate::Class;
use crate::decision::Obstacle;
use crate::engine::{Call, Failed, Memory, Scope, Timing};
use crate::recording::callee::Callee;
use crate::recording::disturbance::{Fault, NeedsRealErrors, Position, Reason, Running};
use crate::recording::inject::Injection;
use crate::recording::state::with_current;
use crate::rules::Rules;

/// The classes that a real error could have after a timeout (`CUT`), and after a lost response
/// (`LOST`).
const CUT: &[Class] = &[Class::Timeout];
const LOST: &[Class] = &[Class::Timeout, Class::Disconnected];

/// One attempt. It is empty outside a recording.
#[derive(Clone, Copy, Default)]
pub struct Watch {
    running: Option<Running>,
    injection: Option<Injection>,
}

impl Watch {
    /// `obstacle` is why the request could not be sent again after a timeout. A hedge of the run-time driver
    /// gets no error from `Faults::fail`, as it cannot fail without being started.
    pub(crate) fn begin<M: Memory, T: Timing + Copy>(
        call: &Call<M, T>,
        scope: Scope<'_>,
        obstacle: Option<Obstacle>,
        is_hedge: bool,
    ) -> Self {
        let (callee, attempt) =
            (Callee::new(scope.rules.site, scope.rules.name), call.attempts_so_far() as usize + 1);
        let watch = with_current(|state| {
            let counts = state.log.counts.entry(callee).or_default();
            counts.attempts += 1;
            counts.calls += usize::from(attempt == 1);
            let at = Position {
                callee,
                occurrence: counts.attempts,
                call: counts.calls.max(1),
                attempt,
            };

            let mut all = state.faults.failures.iter_mut().enumerate();
            let due = all.find(|(_, it)| !is_hedge && it.attempts > 0 && callee.is_named(&it.name));
            let injection = due.map(|(position, failures)| {
                failures.attempts -= 1;
                Injection { callee, failures: position }
            });
            let running = (injection.is_none() && state.plan.concerns(at)).then_some(Running {
                recording: state.id,
                at,
                obstacle,
                may_be_cut: false,
                may_be_hedged: false,
                times_pending: 0,
                was_cut: false,
            });
            Self { running, injection }
        });
        let mut watch = watch.unwrap_or_default();
        if let Some(running) = watch.running.as_mut().filter(|_| scope.rules.timeout.is_some()) {
            running.may_be_cut = running.after_fault(call, scope, CUT).is_some();
        }
        watch
    }

    /// Lets `explore` start this attempt's hedge early. `has_delay` is whether the call has a
    /// hedge's delay set.
    pub(crate) fn with_hedge<M: Memory, T: Timing>(
        mut self,
        call: &Call<M, T>,
        rules: &Rules,
        has_delay: bool,
    ) -> Self {
        if let Some(running) = self.running.as_mut().filter(|it| it.obstacle.is_none()) {
            let callee = running.at.callee;
            let is_skipped = with_current(|state| callee.is_among(&state.faults.skipped));
            running.may_be_hedged = is_skipped == Some(false) && !call.is_last(rules) && has_delay;
        }
        self
    }

    pub(crate) fn injection(self) -> Option<Injection> {
        self.injection
    }

    /// Records that the attempt has ended, for the driver's next `Ended::take`.
    pub(crate) fn end(self) {
        with_current(|state| state.ended = self.running.filter(|it| it.recording == state.id));
    }

    pub(crate) fn around<F>(self, work: F) -> Watched<F> {
        Watched { work, watch: self }
    }

    pub(crate) fn note_poll<T>(&mut self, polled: Poll<T>) -> Poll<T> {
        if polled.is_ready() {
            self.end();
        } else {
            self.note_pending();
        }
        polled
    }

    fn note_pending(&mut self) {
        let Some(running) = &mut self.running else { return };
        running.times_pending += 1;
        with_current(|state| {
            let mut offer =
                |fault| state.id == running.recording && state.plan.offer(running.at, fault);
            let is_cut = running.may_be_cut && offer(Fault::Cut(running.times_pending));
            state.is_hedging = running.may_be_hedged && offer(Fault::Hedged(running.times_pending));
            if is_cut {
                running.was_cut = true;
                (state.ended, state.is_cutting) = (Some(*running), true);
            }
        });
    }
}

impl Running {
    /// Simulates a failure with the first of `classes` that the call retries, and returns the
    /// resulting call and its wait. `None` if `explore` must not disturb this attempt.
    fn after_fault<M: Memory, T: Timing + Copy>(
        &self,
        call: &Call<M, T>,
        scope: Scope<'_>,
        classes: &[Class],
    ) -> Option<(Call<M, T>, Duration)> {
        let callee = self.at.callee;
        let (is_skipped, is_included, draws) = with_current(|state| {
            (
                callee.is_among(&state.faults.skipped),
                callee.is_among(&state.faults.included),
                state.draws,
            )
        })?;
        let verdict = match (scope.rules.needs_real_errors, self.obstacle) {
            _ if is_skipped => Err(Reason::Skipped),
            (Some(NeedsRealErrors::TakeBack), _) => Err(Reason::TakesBack),
            (_, Some(obstacle)) => Err(Reason::CannotBeRepeated(obstacle)),
            (needs, None) => match (call.after_fault(scope, classes), needs) {
                (Err(reason), _) => Err(Reason::WouldStop(reason)),
                (_, Some(NeedsRealErrors::Option(option))) if !is_included => {
                    Err(Reason::HookNeedsError(option))
                }
                (Ok(next), _) => Ok(next),
            },
        };
        with_current(|state| {
            // Restore the random state, so that this simulation does not change the jitter of later
            // waits.
            state.draws = draws;
            verdict.map_err(|reason| state.plan.leave_alone(callee, reason)).ok()
        })?
    }
}

pin_project! {
    pub struct Watched<F> {
        #[pin]
        work: F,
        watch: Watch,
    }
}

impl<F: Future> Future for Watched<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        this.watch.note_poll(this.work.poll(cx))
    }
}

/// An attempt that has ended.
pub struct Ended {
    running: Option<Running>,
    wait: Option<Duration>,
}

impl Ended {
    /// To be called in the poll in which the attempt ended.
    pub fn take<M: Memory, T: Timing + Copy>(call: &mut Call<M, T>, scope: Scope<'_>) -> Self {
        let running = with_current(|state| state.ended.take()).flatten();
        let mut wait = None;
        if let Some(next) =
            running.filter(|it| it.was_cut).and_then(|it| it.after_fault(call, scope, CUT))
        {
            (*call, wait) = (next.0, Some(next.1));
        }
        Self { running, wait }
    }

    /// Called when the attempt has succeeded. Returns whether `explore` drops its result, to
    /// simulate a lost response.
    pub fn lose_answer<M: Memory, T: Timing + Copy>(
        &mut self,
        call: &mut Call<M, T>,
        scope: Scope<'_>,
    ) -> bool {
        let Some(running) = self.running else { return false };
        let Some((next, wait)) = running.after_fault(call, scope, LOST) else { return false };
        if with_current(|state| state.plan.offer(running.at, Fault::AnswerLost)) == Some(true) {
            (*call, self.wait) = (next, Some(wait));
        }
        self.wait.is_some()
    }

    /// The wait before the next attempt, if this one met a fault. The call has counted it.
    pub fn wait(&self) -> Option<Duration> {
        self.wait
    }

    /// If the attempt met a fault, the state from which the driver runs `on_retry`.
    pub fn failed<M: Memory, T: Timing + Copy>(&self, call: &Call<M, T>) -> Option<Failed> {
        Some(Failed::disturbed(call.progress().failures, self.wait?))
    }
}
