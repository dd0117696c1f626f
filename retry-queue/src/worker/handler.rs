//! Runs one claim, and turns its outcome into a settlement through the core's engine.

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use retry_core::{Backoff, Jitter, StopReason};
use tracing::Instrument;

use super::machine::JobEnd;
use crate::__private::{Contexts, Ending, Judgement, Outcome, Try};
use crate::progress::JobProgress;
use crate::store::claim::{Claim, Purpose};
use crate::store::insert::When;
use crate::store::settlement::Settlement;
use crate::{Failure, Job, State};

const LAPSED: &str = "the lease lapsed: the worker died, stalled or lost the database";

const POSTPONEMENTS: Backoff =
    Backoff::exp(Duration::from_secs(1)).max(Duration::from_secs(60)).jitter(Jitter::Equal);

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
pub(super) struct Handlers {
    pub(super) worker: String,
    /// In the order of the claimant's kinds.
    pub(super) kinds: Vec<Handler>,
    pub(super) contexts: Contexts,
}

impl Handlers {
    pub(super) fn run(
        self: Arc<Self>,
        claim: Arc<Claim>,
        max_result_bytes: usize,
    ) -> impl Future<Output = JobEnd> {
        let kind = self.kinds[claim.kind].name;
        let span = tracing::info_span!("job", kind, id = claim.id.0, attempt = claim.tries);
        async move {
            let mut this = Try::new(&claim);
            let call = (self.kinds[claim.kind].call)(&mut this, &self.contexts);
            let ending = AssertUnwindSafe(call).catch_unwind().await;
            let Ending(outcome) = ending.unwrap_or_else(|panic| panicked(&*panic));
            let (judgement, mut report) = match outcome {
                Outcome::Succeeded(result) => {
                    let result =
                        result.and_then(|json| json.check_size(max_result_bytes).map(|()| json));
                    return JobEnd::Settled(self.succeed(claim.clone(), result));
                }
                Outcome::Failed(judgement, report) => (judgement, report),
                Outcome::Lapsed => (None, Box::new(Failure::new(LAPSED))),
            };
            self.sign(&mut report, &claim);
            match judgement.unwrap_or_else(|| this.judge_without_error()) {
                Judgement::Retry(wait) => {
                    JobEnd::Settled(retry(claim.clone(), &this, wait, report))
                }
                Judgement::Postpone(wait) => {
                    JobEnd::Settled(postpone(claim.clone(), wait, &report))
                }
                Judgement::Stop(reason) => {
                    let dead = Settlement::new(claim.clone(), State::Dead);
                    if reason == StopReason::Cancelled {
                        return JobEnd::Cancelled(Settlement { failure: Some(report), ..dead });
                    }
                    tracing::error!(error = ?report.error, %reason, "job is dead");
                    JobEnd::Settled(Settlement { failure: Some(report), ..dead })
                }
            }
        }
        .instrument(span)
    }

    fn succeed(&self, claim: Arc<Claim>, result: Result<crate::Json, crate::Error>) -> Settlement {
        let end = Settlement::new(claim, State::Succeeded);
        match result {
            Ok(json) => Settlement { result: json.into_stored(), ..end },
            // The work is done, so it must not be repeated.
            Err(error) => {
                let mut note =
                    Failure::new(&format!("succeeded, but the result was not kept: {error}"));
                tracing::warn!(error = ?note.error, "job's result dropped");
                self.sign(&mut note, &end.claim);
                Settlement { failure: Some(Box::new(note)), ..end }
            }
        }
    }

    fn sign(&self, failure: &mut Failure, claim: &Claim) {
        failure.attempt = claim.tries;
        failure.worker.clone_from(match &claim.purpose {
            Purpose::RecordLapse(worker) => worker,
            Purpose::Run | Purpose::HandBack => &self.worker,
        });
    }
}

fn panicked(panic: &(dyn Any + Send)) -> Ending {
    let message = panic.downcast_ref::<String>().map(String::as_str);
    let message = message.or_else(|| panic.downcast_ref::<&str>().copied());
    Ending::plain(&format!("panicked: {}", message.unwrap_or("(no message)")))
}

fn retry(claim: Arc<Claim>, this: &Try<'_>, wait: Duration, report: Box<Failure>) -> Settlement {
    let (progress, next_is_last) = (this.call.progress(), this.call.is_last(&this.rules));
    let earlier_lapses = claim.progress.unwrap_or_default().lapses;
    let lapses = if claim.purpose == Purpose::Run { 0 } else { earlier_lapses.saturating_add(1) };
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
            postponements: 0,
            uncounted: progress.uncounted,
        }),
        failure: Some(report),
        // After `Decision::Reset` there are none.
        tries: progress.failures,
        ..Settlement::new(claim, State::waiting_after(progress.failures))
    }
}

fn postpone(claim: Arc<Claim>, wait: Option<Duration>, reason: &Failure) -> Settlement {
    let earlier = claim.progress.unwrap_or_default();
    let wait = wait
        .or_else(|| POSTPONEMENTS.delays().nth(earlier.postponements as usize))
        .unwrap_or_default();
    tracing::info!(reason = ?reason.error, ?wait, "job is postponed");
    let postponements = earlier.postponements.saturating_add(1);
    let progress = JobProgress {
        postponements,
        uncounted: earlier.uncounted.saturating_add(1),
        lapses: 0,
        alone: false,
        ..earlier
    };
    Settlement {
        state_time: When::After(wait),
        progress: Some(progress),
        ..Settlement::hand_back(claim)
    }
}
