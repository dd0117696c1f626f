//! The state that a worker keeps for each of its stores.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use retry_core::{Class, Classify};

use super::timers::{Recurring, Timer, Timers};
use crate::Error;
use crate::store::leases::take_over::Watcher;
use crate::store::leases::{Token, timing};
use crate::store::waiting::RetryShare;
use crate::store::worker::claim::{Alone, ClaimRequest};
use crate::store::worker::exchange::Exchange;
use crate::store::worker::prune::PrunePass;
use crate::store::worker::settlement::Settlement;
use crate::store::{TimeLimits, Traits};
use crate::worker::request::Request;

/// The pauses after consecutive failures. From the third failure on, the last pause repeats and
/// failures are logged as errors.
const PAUSES: [Duration; 3] =
    [Duration::from_millis(20), Duration::from_millis(40), Duration::from_millis(500)];

/// These bound one batch of outcomes, and so how long it holds the store.
const MAX_OUTCOMES: usize = 4096;
const MAX_OUTCOME_BYTES: usize = 16 << 20;
/// From this many outcomes, a second connection saves more than its commit costs.
const WORTH_SPLITTING: usize = 128;
const MAX_LOST_TOKENS: usize = 64;

/// Requests for claims whose answers were lost.
#[derive(Default)]
pub(super) struct LostRequests {
    /// A token is kept after the store has been checked for its claims, since a commit can arrive
    /// late.
    tokens: VecDeque<Token>,
    /// How many of the latest tokens have not been checked for claims, and how many of those are
    /// being checked now.
    unchecked: usize,
    being_checked: usize,
}

impl LostRequests {
    pub(super) fn add(&mut self, token: Token) {
        self.tokens.push_back(token);
        self.unchecked += 1;
        // Bound the list by dropping a token from the middle. In a long outage a check fails every
        // half second and adds its own token, but those rarely made claims. The oldest tokens are
        // the ones that did.
        if self.unchecked > MAX_LOST_TOKENS {
            self.tokens.remove(self.tokens.len() - MAX_LOST_TOKENS / 2);
            self.unchecked -= 1;
        }
    }

    pub(super) fn needs_check(&self) -> bool {
        self.unchecked > 0
    }

    pub(super) fn begin_check(&mut self) -> Vec<Token> {
        self.being_checked = self.unchecked;
        self.tokens.iter().copied().collect()
    }

    pub(super) fn end_check(&mut self) {
        self.unchecked -= std::mem::take(&mut self.being_checked);
        let excess = self.tokens.len().saturating_sub(2 * MAX_LOST_TOKENS);
        self.tokens.drain(..excess);
    }
}

/// Whether the last peek found nothing due or running.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Quiet {
    No,
    /// Nothing has happened since the peek in flight was sent.
    Asking,
    Yes,
}

pub(super) struct StoreState {
    name: String,
    pub(super) traits: Traits,
    pub(super) share: RetryShare,
    pub(super) may_have_due_jobs: bool,
    quiet: Quiet,
    /// Outcomes that have yet to be sent to the store.
    pub(super) outcomes: VecDeque<Settlement>,
    exchanges: Vec<Arc<Exchange>>,
    exchanges_sent_at: Instant,
    pub(super) lost: LostRequests,
    /// Outcomes that were not recorded, as someone had locked their rows.
    pub(super) locked: Vec<Settlement>,
    pub(super) timers: Timers,
    pub(super) prune_pass: PrunePass,
    pub(super) watcher: Watcher,
    /// The watch in flight, and when it was sent.
    pub(super) watch_token: Option<(Token, Instant)>,
    /// The error of the last renewal, if it failed.
    pub(super) renewal_error: Option<Error>,
    failures: usize,
    pub(super) retry_at: Instant,
}

impl StoreState {
    pub(super) fn new(name: String, traits: Traits, retry_share: f64, now: Instant) -> Self {
        let mut timers = Timers::default();
        let on_a_server = (!traits.has_one_writer).then_some(Timer::Unfreeze);
        for timer in [Timer::Peek, Timer::Prune, Timer::Renewal].into_iter().chain(on_a_server) {
            timers[timer].bring_forward(now);
        }
        Self {
            name,
            traits,
            share: RetryShare::new(retry_share),
            may_have_due_jobs: true,
            quiet: Quiet::No,
            outcomes: VecDeque::new(),
            exchanges: Vec::new(),
            exchanges_sent_at: now,
            lost: LostRequests::default(),
            locked: Vec::new(),
            timers,
            prune_pass: Vec::new(),
            watcher: Watcher::default(),
            watch_token: None,
            renewal_error: None,
            failures: 0,
            retry_at: now,
        }
    }

    /// Whether the worker and the store agree on which claims it holds.
    pub(super) fn is_settled(&self) -> bool {
        self.outcomes.is_empty()
            && self.locked.is_empty()
            && self.exchanges.is_empty()
            && !self.timers[Timer::Watch].is_in_flight()
            && !self.lost.needs_check()
    }

    pub(super) fn is_quiet(&self) -> bool {
        self.quiet == Quiet::Yes
            && !self.timers[Timer::Prune].is_in_flight()
            && !self.timers[Timer::Tick].is_in_flight()
    }

    pub(super) fn forget_quiet(&mut self) {
        self.quiet = Quiet::No;
    }

    /// Whether a claim is wanted or in flight. The last of a series of claims brings the next peek
    /// forward.
    pub(super) fn will_claim(&self) -> bool {
        self.may_have_due_jobs || self.exchanges.iter().any(|exchange| exchange.request.is_some())
    }

    pub(super) fn begin_peek(&mut self) {
        self.timers[Timer::Peek].send();
        if self.quiet == Quiet::No && self.is_settled() {
            self.quiet = Quiet::Asking;
        }
    }

    pub(super) fn peeked(&mut self, found_nothing: bool) {
        self.quiet = if found_nothing && self.quiet != Quiet::No { Quiet::Yes } else { Quiet::No };
    }

    /// Whether another worker could take over this one's jobs. On SQLite, that is so only if a
    /// renewal failed for another reason than a busy lock: while the write lock is held, nobody can
    /// take a job over.
    pub(super) fn may_lose_jobs(&self) -> bool {
        let is_other_than_contention = |error: &Error| !error.classes().contains(Class::Contention);
        !self.traits.has_one_writer
            || self.renewal_error.as_ref().is_some_and(is_other_than_contention)
    }

    /// When the exchange in flight was sent.
    pub(super) fn busy_since(&self) -> Option<Instant> {
        (!self.exchanges.is_empty()).then_some(self.exchanges_sent_at)
    }

    pub(super) fn deadlines(&self) -> impl Iterator<Item = Instant> {
        self.timers.deadlines().chain([self.retry_at])
    }

    /// The time limits of a request. They are short, so that a dead connection is soon replaced.
    /// The limit on a statement grows with each failure, in case the server is only slow.
    pub(super) fn limits(&self, lease: Duration) -> TimeLimits {
        let connect = lease
            .mul_f64(timing::REQUEST_LIMIT)
            .clamp(Duration::from_secs(1), Duration::from_secs(30));
        TimeLimits { connect, statement: connect * (1 << self.failures.min(5)) }
    }

    /// The tokens of requests that may have made claims of which the worker has not heard.
    pub(super) fn unanswered(&self, is_old: impl Fn(Instant) -> bool) -> Vec<Token> {
        let requests = self.exchanges.iter().filter_map(|exchange| exchange.request.as_ref());
        let in_flight =
            requests.map(|request| (request.token, self.exchanges_sent_at)).chain(self.watch_token);
        let in_flight = in_flight.filter(|(_, sent_at)| is_old(*sent_at)).map(|(token, _)| token);
        in_flight.chain(self.lost.tokens.iter().rev().take(self.lost.unchecked).copied()).collect()
    }

    /// Whether the next exchange will record all that has ended.
    pub(super) fn outcomes_fit_one_batch(&self) -> bool {
        self.batch_size() == self.outcomes.len()
    }

    fn batch_size(&self) -> usize {
        let mut bytes = 0;
        let has_room = |outcome: &&Settlement| {
            let had_room = bytes < MAX_OUTCOME_BYTES;
            bytes += outcome.bytes();
            had_room
        };
        self.outcomes.iter().take(MAX_OUTCOMES).take_while(has_room).count()
    }

    pub(super) fn begin_exchanges(
        &mut self,
        request: Option<ClaimRequest>,
        exchange: impl Fn(Vec<Settlement>, Option<ClaimRequest>) -> Exchange,
        now: Instant,
    ) -> Vec<Request> {
        if self.timers[Timer::Resend].is_due(now) {
            self.timers[Timer::Resend] = Recurring::default();
            self.outcomes.extend(self.locked.drain(..));
        }
        if !self.exchanges.is_empty() || (request.is_none() && self.outcomes.is_empty()) {
            return Vec::new();
        }
        // Cleared first, so that an arrival during the exchange is not forgotten.
        self.may_have_due_jobs &= request.is_none();
        self.quiet = Quiet::No;
        self.exchanges_sent_at = now;
        let settlements: Vec<_> = self.outcomes.drain(..self.batch_size()).collect();
        // A freed key should pass to its next job in the same transaction.
        let may_split = !self.traits.has_one_writer
            && settlements.len() >= WORTH_SPLITTING
            && settlements.iter().all(|end| end.locks().next().is_none());
        self.exchanges = match request {
            // A job that runs alone may crash the process, and lose outcomes that are not yet
            // recorded. So a split exchange only reserves such a job.
            Some(request) if may_split && !matches!(request.alone, Alone::ClaimReserved(_)) => {
                let request = Some(ClaimRequest { alone: Alone::Reserve, ..request });
                vec![exchange(Vec::new(), request).into(), exchange(settlements, None).into()]
            }
            request => vec![exchange(settlements, request).into()],
        };
        self.exchanges.iter().cloned().map(Request::Exchange).collect()
    }

    /// Returns false for an exchange that has been given up.
    pub(super) fn end_exchange(&mut self, exchange: &Arc<Exchange>) -> bool {
        self.exchanges.extract_if(.., |other| Arc::ptr_eq(other, exchange)).count() > 0
    }

    /// Handles an exchange that may or may not have been committed: its outcomes are sent again,
    /// and the store is checked for its claims.
    pub(super) fn lose(&mut self, exchange: &Exchange) {
        self.outcomes.extend(exchange.settlements.iter().cloned());
        exchange.request.iter().for_each(|request| self.lost.add(request.token));
    }

    pub(super) fn lose_requests_in_flight(&mut self) {
        for exchange in std::mem::take(&mut self.exchanges) {
            self.lose(&exchange);
        }
        self.watch_token.take().into_iter().for_each(|(token, _)| self.lost.add(token));
        self.timers[Timer::Watch] = Recurring::default();
    }

    /// Resets the count of failures. Reads do not call this, because a read can succeed while
    /// writes fail.
    pub(super) fn note_success(&mut self) {
        self.failures = 0;
    }

    /// Pauses before the next request, which is a peek unless there are outcomes.
    pub(super) fn note_failure(&mut self, error: &Error, now: Instant) {
        self.failures += 1;
        self.log(error, self.failures >= PAUSES.len());
        self.retry_at = now + PAUSES[self.failures.min(PAUSES.len()) - 1];
        self.timers[Timer::Peek].bring_forward(self.retry_at);
        self.may_have_due_jobs = false;
        self.quiet = Quiet::No;
    }

    pub(super) fn log(&self, error: &Error, is_lasting: bool) {
        let (queue, error) = (&self.name, error.to_string());
        if is_lasting {
            tracing::error!(queue, ?error, "the queue's store failed; the worker carries on");
        } else {
            tracing::warn!(queue, ?error, "a request to the queue's store failed");
        }
    }
}
