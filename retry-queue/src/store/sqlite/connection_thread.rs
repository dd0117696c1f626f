//! The thread that owns a connection. Renewals go first, and other writes that arrive together share
//! one commit.

use std::collections::VecDeque;
use std::sync::mpsc;
use std::time::{Duration, Instant, SystemTime};

use rusqlite::Connection;
use tokio::sync::watch;

use super::OrStorageError;
use super::connect::LOCK_POLL;
use super::identity::Identity;
use super::transaction::SqliteTransaction;
use super::wal_reset::Checkpointer;
use crate::error::Result;
use crate::store::{Access, Began};
use crate::time::{self, Clock};

/// These bound how long the first operation of a commit waits for the others.
const MAX_BATCH: usize = 1024;
const MAX_BATCH_TIME: Duration = Duration::from_millis(50);

/// After writing for this long without a break, the thread leaves the lock free for two of another
/// process's polls. SQLite does not queue the processes that wait for its lock, so back-to-back
/// transactions would starve them.
const GAP_AFTER: Duration = Duration::from_millis(100);
const GAP: Duration = LOCK_POLL.saturating_mul(2);

pub(super) trait Request: Send {
    fn access(&self) -> Access;

    fn run(&mut self, tx: &mut SqliteTransaction<'_>) -> Result<()>;

    /// Called once the transaction has committed or failed.
    fn answer(self: Box<Self>, committed: Result<()>);
}

type Requests = Vec<Box<dyn Request>>;

pub(super) struct Inbox {
    receiver: mpsc::Receiver<Box<dyn Request>>,
    renewals: Requests,
    others: VecDeque<Box<dyn Request>>,
}

impl Inbox {
    pub(super) fn new(receiver: mpsc::Receiver<Box<dyn Request>>) -> Self {
        Self { receiver, renewals: Vec::new(), others: VecDeque::new() }
    }

    /// Returns false once there can be no more requests.
    fn wait(&mut self) -> bool {
        let has_some = !self.renewals.is_empty() || !self.others.is_empty();
        has_some || self.receiver.recv().map(|request| self.add(request)).is_ok()
    }

    fn collect(&mut self) {
        while let Ok(request) = self.receiver.try_recv() {
            self.add(request);
        }
    }

    fn add(&mut self, request: Box<dyn Request>) {
        if request.access() == Access::Renewal {
            self.renewals.push(request);
        } else {
            self.others.push_back(request);
        }
    }
}

pub(super) struct ConnectionThread {
    pub(super) checkpointer: Option<Checkpointer>,
    pub(super) connection: Connection,
    pub(super) identity: Identity,
    pub(super) access: Access,
    pub(super) clock: Clock,
    pub(super) arrivals: watch::Sender<()>,
}

impl ConnectionThread {
    pub(super) fn serve(mut self, mut inbox: Inbox) {
        let (mut busy_since, mut released_at) = (Instant::now(), Instant::now());
        while inbox.wait() {
            if self.access == Access::Write
                && released_at.elapsed() < GAP
                && busy_since.elapsed() > GAP_AFTER
            {
                std::thread::sleep(GAP.saturating_sub(released_at.elapsed()));
            }
            let is_after_gap = released_at.elapsed() >= GAP;
            let begun = self.begin();
            if is_after_gap {
                busy_since = Instant::now();
            }
            self.transact(begun, &mut inbox);
            if let Some(checkpointer) = &self.checkpointer {
                checkpointer.after_commit(&self.connection);
            }
            released_at = Instant::now();
        }
    }

    fn transact(&mut self, begun: Result<()>, inbox: &mut Inbox) {
        inbox.collect();
        if let Err(error) = begun {
            // Fail every pending request, as they have all been waiting for the same lock.
            let waiting = inbox.renewals.drain(..).chain(inbox.others.drain(..));
            return waiting.for_each(|request| request.answer(Err(error.clone())));
        }
        let started = Instant::now();
        let mut batch = std::mem::take(&mut inbox.renewals);
        // A renewal must not wait for another's work, and a quick read must not wait for a slow one.
        let may_share_commit = batch.is_empty() && self.access == Access::Write;
        if batch.is_empty() {
            batch.extend(inbox.others.pop_front());
        }
        let committed = self.run_and_commit(&mut batch, |size| {
            inbox.collect();
            let has_room = size < MAX_BATCH && started.elapsed() < MAX_BATCH_TIME;
            (may_share_commit && has_room && inbox.renewals.is_empty())
                .then(|| inbox.others.pop_front())?
        });
        if committed.is_ok() || batch.len() == 1 {
            return batch.into_iter().for_each(|request| request.answer(committed.clone()));
        }
        // One operation's error must not fail those that only shared its transaction.
        let mut begun = Ok(());
        for request in batch {
            let mut alone = vec![request];
            begun = begun.and_then(|()| self.begin());
            let committed = begun.clone().and_then(|()| self.run_and_commit(&mut alone, |_| None));
            alone.remove(0).answer(committed);
        }
    }

    fn begin(&self) -> Result<()> {
        self.identity.check()?;
        self.execute(if self.access == Access::Read { "BEGIN" } else { "BEGIN IMMEDIATE" })
    }

    /// `latecomer` is given the size of the batch, and may add to it.
    fn run_and_commit(
        &mut self,
        batch: &mut Requests,
        next_request: impl FnMut(usize) -> Option<Box<dyn Request>>,
    ) -> Result<()> {
        let committed = self.run(batch, next_request).and_then(|announced| {
            self.execute("COMMIT")?;
            if announced {
                self.arrivals.send_replace(());
            }
            // A write to a file that was deleted meanwhile is lost, so report it as failed.
            if self.access == Access::Read { Ok(()) } else { self.identity.check() }
        });
        if !self.connection.is_autocommit() {
            let _ = self.execute("ROLLBACK");
        }
        committed
    }

    /// Returns whether any operation announced jobs.
    fn run(
        &mut self,
        batch: &mut Requests,
        mut next_request: impl FnMut(usize) -> Option<Box<dyn Request>>,
    ) -> Result<bool> {
        let (mut announced, mut next) = (false, 0);
        while let Some(request) = batch.get_mut(next) {
            // Read the clock for each operation, so that no lease or delay starts before it was
            // requested.
            let began = Began {
                instant: Instant::now(),
                now: time::from_system((self.clock)()),
                real_now: time::from_system(SystemTime::now()),
            };
            let mut tx = SqliteTransaction::new(&mut self.connection, began);
            request.run(&mut tx)?;
            announced |= tx.announced;
            next += 1;
            batch.extend(next_request(next));
        }
        Ok(announced)
    }

    fn execute(&self, sql: &str) -> Result<()> {
        let statement = self.connection.prepare_cached(sql);
        statement.and_then(|mut statement| statement.execute([])).map(drop).or_storage_error()
    }
}
