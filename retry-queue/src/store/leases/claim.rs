//! What a worker holds of a job.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::Token;
use crate::JobId;
use crate::error::Result;
use crate::progress::JobProgress;
use crate::store::Transaction;
use crate::store::jobs::{Decoders, Entry, Meta, OrderRow};
use crate::store::sql::{Value, row, statements};
use crate::time::Micros;

statements!(BODIES);

/// Who asks for claims.
#[derive(Debug)]
pub(crate) struct Claimant {
    pub(crate) worker: String,
    pub(crate) kinds: Vec<&'static str>,
    /// For each kind.
    pub(crate) limits: Vec<Limits>,
    pub(crate) decoders: Decoders<'static>,
    pub(crate) lease: Duration,
}

/// What a worker's code says of a kind.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Limits {
    /// The least time between two starts.
    pub(crate) interval: Option<Micros>,
    /// The same, for each key.
    pub(crate) key_interval: Option<Micros>,
    pub(crate) concurrency: Option<u32>,
}

/// What the claims of one lease share.
#[derive(Debug)]
pub(crate) struct Batch {
    pub(crate) token: Token,
    /// By the store's clock.
    pub(crate) claimed_at: Micros,
    /// Who starts the jobs. `None` if they are claimed only to record how an earlier start ended.
    pub(crate) worker: Option<String>,
}

impl Batch {
    pub(in crate::store) fn started_at(&self) -> Option<Micros> {
        self.worker.as_ref().map(|_| self.claimed_at)
    }
}

/// The right to run a job once and to record how that went.
#[derive(Debug)]
pub(crate) struct Claim {
    pub(crate) id: JobId,
    /// That of the job's row. A write that names an older one is refused.
    pub(crate) version: i64,
    pub(crate) batch: Arc<Batch>,
    /// The position of its kind in [`Claimant::kinds`].
    pub(crate) kind: usize,
    /// As the job last waited.
    pub(crate) entry: Entry,
    pub(crate) order_row: Option<Box<OrderRow>>,
    pub(crate) meta: Meta,
    /// That of its try, once that has started.
    pub(crate) span: OnceLock<tracing::Span>,
    /// This try included.
    pub(crate) tries: u32,
    pub(crate) absorbed_at: Option<Micros>,
    pub(crate) progress: Option<Box<JobProgress>>,
    pub(crate) failures: Option<String>,
    pub(crate) args: String,
    pub(crate) checkpoint: Option<String>,
    /// Another job's `on_dead` pushed it.
    pub(crate) reports_a_death: bool,
    pub(crate) purpose: Purpose,
    /// Set where an async job would be dropped, so that a sync one can find out.
    pub(crate) should_stop: AtomicBool,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Run,
    /// This worker's lease lapsed, and that is to be recorded as a failure.
    RecordLapse(String),
    /// The job was never started, or its try has been refunded.
    HandBack,
}

row! {
    /// What a claim needs of a job's row.
    pub(in crate::store) struct Body {
        id: JobId,
        version: i64,
        tries: u32,
        is_cancelling: bool,
        absorbed_at: Option<Micros>,
        on_death_of: Option<JobId>,
        progress: Option<String>,
        args: String,
        checkpoint: Option<String>,
        failures: Option<String>,
        order_position: Option<i64>,
        meta: Option<String>,
    }
}

/// Leaves out jobs that have finished or are gone.
pub(in crate::store) async fn bodies<T: Transaction>(
    tx: &mut T,
    ids: Vec<JobId>,
) -> Result<HashMap<JobId, Body>> {
    if ids.is_empty() {
        return Ok(HashMap::new());
    }
    let bodies: Vec<Body> = tx.query(BODIES, &[Value::ids(ids)]).await?;
    Ok(bodies.into_iter().map(|body| (body.id, body)).collect())
}

impl Claim {
    pub(in crate::store) fn new(
        entry: Entry,
        kind: usize,
        body: Body,
        batch: Arc<Batch>,
        purpose: Purpose,
    ) -> Self {
        Self {
            id: body.id,
            version: body.version,
            batch,
            kind,
            order_row: OrderRow::of(&entry, body.order_position).map(Box::new),
            meta: body.meta.and_then(|meta| serde_json::from_str(&meta).ok()).unwrap_or_default(),
            span: OnceLock::new(),
            entry,
            tries: body.tries.saturating_add(1),
            absorbed_at: body.absorbed_at,
            progress: JobProgress::from_stored(body.progress),
            failures: body.failures,
            args: body.args,
            checkpoint: body.checkpoint,
            reports_a_death: body.on_death_of.is_some(),
            // Handing it back ends it as cancelled.
            purpose: if body.is_cancelling && purpose == Purpose::Run {
                Purpose::HandBack
            } else {
                purpose
            },
            should_stop: AtomicBool::new(false),
        }
    }

    /// For an event about the job that is sent from outside its try.
    pub(crate) fn in_span(&self, send: impl FnOnce()) {
        let _entered = self.span.get().map(tracing::Span::enter);
        send();
    }

    pub(crate) fn runs_alone(&self) -> bool {
        self.purpose == Purpose::Run && self.entry.alone
    }
}
