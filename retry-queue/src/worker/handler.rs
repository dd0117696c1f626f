//! Runs one claim, and turns its outcome into a settlement through the core's engine.

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use retry_core::__private as core;
use retry_core::StopReason;
use tracing::Instrument;

use crate::__private::{Contexts, Ending, Outcome, Try};
use crate::progress::JobProgress;
use crate::store::exchange::{Claim, Settlement};
use crate::store::insert::When;
use crate::{Failure, Job, State};

/// A registered kind.
pub(super) struct Handler {
    pub(super) name: &'static str,
    pub(super) blocking: bool,
    pub(super) missing_context: fn(&Contexts) -> Option<&'static str>,
    call: for<'a> fn(&'a mut Try<'_>, &'a Contexts) -> BoxFuture<'a, Ending>,
}

impl Handler {
    pub(super) fn of<J: Job>() -> Self {
        Self {
            name: J::NAME,
            blocking: J::__BLOCKING,
            missing_context: J::__missing_context,
            call: decode_and_run::<J>,
        }
    }
}

fn decode_and_run<'a, J: Job>(
    this: &'a mut Try<'_>,
    contexts: &'a Contexts,
) -> BoxFuture<'a, Ending> {
    Box::pin(async move {
        match serde_json::from_str::<J>(&this.claim.args) {
            Ok(job) => job.__run(this, contexts).await,
            Err(error) => Ending::plain(&format!("the arguments do not decode: {error}")),
        }
    })
}

/// What every job of one worker shares.
pub(super) struct Crew {
    pub(super) worker: Arc<str>,
    pub(super) kinds: Arc<[&'static str]>,
    pub(super) handlers: Vec<Handler>,
    pub(super) contexts: Contexts,
}

impl Crew {
    pub(super) fn run(
        self: Arc<Self>,
        claim: Arc<Claim>,
        max_result_bytes: usize,
    ) -> impl Future<Output = Settlement> {
        let kind = self.kinds[claim.kind];
        let span = tracing::info_span!("job", kind, id = claim.id.0, attempt = claim.tries);
        async move {
            let mut this = Try::new(&claim);
            let call = (self.handlers[claim.kind].call)(&mut this, &self.contexts);
            let ending = AssertUnwindSafe(call).catch_unwind().await;
            let Ending(outcome) = ending.unwrap_or_else(|panic| panicked(&*panic));

            let mut end = match outcome {
                Outcome::Succeeded(result) => {
                    let result =
                        result.and_then(|json| json.check_size(max_result_bytes).map(|()| json));
                    succeed(claim.clone(), result)
                }
                Outcome::Failed(verdict, report) => fail(claim.clone(), this, verdict, report),
                Outcome::Lapsed => {
                    let report = Failure::new(
                        "the lease lapsed: the worker died, stalled or lost the database",
                    );
                    fail(claim.clone(), this, None, Box::new(report))
                }
            };
            if let Some(failure) = &mut end.failure {
                failure.attempt = claim.tries;
                claim
                    .lapsed_worker
                    .as_deref()
                    .unwrap_or(&self.worker)
                    .clone_into(&mut failure.worker);
            }
            end
        }
        .instrument(span)
    }
}

fn panicked(panic: &(dyn Any + Send)) -> Ending {
    let message = panic.downcast_ref::<String>().map(String::as_str);
    let message = message.or_else(|| panic.downcast_ref::<&str>().copied());
    Ending::plain(&format!("panicked: {}", message.unwrap_or("(no message)")))
}

fn finished(claim: Arc<Claim>, state: State) -> Settlement {
    Settlement {
        state,
        state_time: When::NOW,
        tries: claim.tries,
        progress: None,
        result: None,
        failure: None,
        claim,
    }
}

fn succeed(claim: Arc<Claim>, result: Result<crate::Json, crate::Error>) -> Settlement {
    let end = finished(claim, State::Succeeded);
    match result {
        Ok(json) => Settlement { result: json.into_stored(), ..end },
        // The work is done, so it must not be repeated.
        Err(error) => {
            let note = Failure::new(&format!("succeeded, but the result was not kept: {error}"));
            tracing::warn!(error = ?note.error, "job's result dropped");
            Settlement { failure: Some(Box::new(note)), ..end }
        }
    }
}

fn fail(
    claim: Arc<Claim>,
    mut this: Try<'_>,
    verdict: Option<core::Verdict>,
    report: Box<Failure>,
) -> Settlement {
    let verdict = match verdict {
        Some(verdict) => verdict,
        None if this.has_begun => this.fail(core::Failure::PLAIN).finish(),
        // The arguments did not decode, and another try would fare no better.
        None => Err(StopReason::NotRetryable),
    };
    let (progress, next_is_last) = (this.call.progress(), this.call.is_last(&this.rules));
    let wait = match verdict {
        Ok(wait) => wait,
        Err(reason) => {
            tracing::error!(error = ?report.error, %reason, "job is dead");
            return Settlement { failure: Some(report), ..finished(claim, State::Dead) };
        }
    };

    let earlier_lapses = claim.progress.unwrap_or_default().lapses;
    let lapses = if claim.lapsed_worker.is_some() { earlier_lapses.saturating_add(1) } else { 0 };
    // One lapse is more likely the machine's fault than the job's.
    let wait = if lapses == 1 { Duration::ZERO } else { wait };
    tracing::warn!(error = ?report.error, ?wait, "job failed and will be retried");
    Settlement {
        state_time: When::After(wait),
        progress: Some(JobProgress {
            limit: progress.changed_limit,
            previous_wait_ns: progress.previous_wait,
            lapses,
            // Alone, a job that kills its process takes no other with it, and the reverse.
            alone: lapses >= 2 || (lapses == 1 && next_is_last),
        }),
        failure: Some(report),
        ..finished(claim, State::Retrying)
    }
}
