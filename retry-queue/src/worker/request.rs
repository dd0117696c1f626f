//! What a worker asks of a store, and what comes back.

use std::sync::Arc;

use crate::error::Result;
use crate::store::leases::renew::{Renew, Renewed};
use crate::store::leases::take_over::{Watch, Watched};
use crate::store::schedules::{Tick, Ticked};
use crate::store::worker::exchange::{Exchange, Receipt};
use crate::store::worker::peek::{Outlook, Peek};
use crate::store::worker::prune::{Prune, PrunePass};
use crate::store::{EndFrozenTransactions, Operation, Store, TimeLimits};

/// Every request is safe to repeat: a write names the version of the job that it claimed, and
/// claims whose answer was lost are found again by their token.
pub(super) enum Request {
    Peek(Peek),
    Exchange(Arc<Exchange>),
    Watch(Watch),
    Prune(Prune),
    Renew(Arc<Renew>),
    Tick(Tick),
    Unfreeze,
}

pub(super) enum Answer {
    Peek(Result<Outlook>),
    Exchange(Arc<Exchange>, Result<Receipt>),
    Watch(Result<Watched>),
    Prune(Result<PrunePass>),
    Renew(Arc<Renew>, Result<Renewed>),
    Tick(Result<Ticked>),
    Unfreeze(Result<u64>),
}

/// A store, or its stand-in in a simulation.
pub(super) trait Runner {
    fn run<O: Operation>(
        &self,
        operation: Arc<O>,
    ) -> impl Future<Output = Result<O::Output>> + Send;
}

impl Runner for (&Store, TimeLimits) {
    fn run<O: Operation>(
        &self,
        operation: Arc<O>,
    ) -> impl Future<Output = Result<O::Output>> + Send {
        self.0.run_within(operation, Some(self.1))
    }
}

impl Request {
    pub(super) async fn run(self, store: impl Runner) -> Answer {
        match self {
            Self::Peek(peek) => Answer::Peek(store.run(peek.into()).await),
            Self::Exchange(asked) => Answer::Exchange(asked.clone(), store.run(asked).await),
            Self::Watch(watch) => Answer::Watch(store.run(watch.into()).await),
            Self::Tick(tick) => Answer::Tick(store.run(tick.into()).await),
            Self::Unfreeze => Answer::Unfreeze(store.run(EndFrozenTransactions.into()).await),
            Self::Prune(prune) => Answer::Prune(store.run(prune.into()).await),
            Self::Renew(asked) => Answer::Renew(asked.clone(), store.run(asked).await),
        }
    }
}
