//! A connection on its own thread. Operations that arrive together share one commit.

use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use futures_util::FutureExt;
use rusqlite::Connection;
use tokio::sync::{oneshot, watch};

use super::OrStorageError;
use super::transaction::SqliteTransaction;
use crate::error::{Error, ErrorKind, Result};
use crate::store::{Access, Operation};
use crate::time::{self, Clock};

/// Bounds how long the first operation of a commit waits for the others.
const MAX_BATCH: usize = 1024;

pub(super) struct Session {
    requests: mpsc::Sender<Box<dyn Request>>,
    // After `requests`, whose drop ends the thread.
    thread: Thread,
}

struct Thread {
    handle: Option<JoinHandle<()>>,
    /// Each unanswered request holds a clone.
    outstanding: Arc<()>,
}

impl Drop for Thread {
    /// Waits for the file to be closed, unless that means waiting for someone else's lock.
    fn drop(&mut self) {
        if let Some(handle) = self.handle.take()
            && Arc::strong_count(&self.outstanding) == 1
        {
            let _ = handle.join();
        }
    }
}

impl Session {
    pub(super) async fn start(
        access: Access,
        connect: impl FnOnce() -> Result<Connection> + Send + 'static,
        clock: Clock,
        arrivals: watch::Sender<()>,
    ) -> Result<Self> {
        let (requests, inbox) = mpsc::channel();
        let (report, connected) = oneshot::channel();
        let serve = move || match connect() {
            Ok(connection) => {
                let _ = report.send(Ok(()));
                Server { connection, access, clock, arrivals }.serve(&inbox);
            }
            Err(error) => drop(report.send(Err(error))),
        };
        let handle = thread::Builder::new().name("retry-queue".to_owned()).spawn(serve);
        let handle = handle
            .map_err(|error| Error::new(ErrorKind::Storage, error.to_string()).caused_by(error))?;
        connected.await.map_err(|_| thread_ended())??;
        Ok(Self { requests, thread: Thread { handle: Some(handle), outstanding: Arc::new(()) } })
    }

    pub(super) async fn run<O: Operation>(&self, operation: Arc<O>) -> Result<O::Output> {
        let (reply, answer) = oneshot::channel();
        let outstanding = self.thread.outstanding.clone();
        let request = Box::new(Call { operation, output: None, reply, outstanding });
        self.requests.send(request).map_err(|_| thread_ended())?;
        answer.await.map_err(|_| thread_ended())?
    }
}

fn thread_ended() -> Error {
    Error::new(ErrorKind::Storage, "the queue's database thread panicked")
}

trait Request: Send {
    fn run(&mut self, tx: &mut SqliteTransaction<'_>) -> Result<()>;

    /// Called once the transaction has committed or failed.
    fn answer(self: Box<Self>, committed: Result<()>);
}

struct Call<O: Operation> {
    operation: Arc<O>,
    output: Option<O::Output>,
    reply: oneshot::Sender<Result<O::Output>>,
    outstanding: Arc<()>,
}

impl<O: Operation> Request for Call<O> {
    fn run(&mut self, tx: &mut SqliteTransaction<'_>) -> Result<()> {
        let output = self.operation.run(tx).now_or_never();
        self.output = Some(output.expect("SQLite's statements never suspend")?);
        Ok(())
    }

    fn answer(self: Box<Self>, committed: Result<()>) {
        let Self { operation, output, reply, outstanding } = *self;
        drop((operation, outstanding));
        let _ = reply.send(committed.map(|()| output.expect("it ran before the commit")));
    }
}

struct Server {
    connection: Connection,
    access: Access,
    clock: Clock,
    arrivals: watch::Sender<()>,
}

impl Server {
    fn serve(mut self, inbox: &mpsc::Receiver<Box<dyn Request>>) {
        while let Ok(first) = inbox.recv() {
            // Reads gain nothing from company, and a quick one would wait for a slow one.
            let company = if self.access == Access::Write { MAX_BATCH - 1 } else { 0 };
            self.transact(vec![first], &mut inbox.try_iter().take(company));
        }
    }

    fn transact(
        &mut self,
        mut batch: Vec<Box<dyn Request>>,
        latecomers: &mut dyn Iterator<Item = Box<dyn Request>>,
    ) {
        let begun = self.execute(match self.access {
            Access::Read => "BEGIN",
            Access::Write => "BEGIN IMMEDIATE",
        });
        let committed = begun.clone().and_then(|()| self.run_and_commit(&mut batch, latecomers));
        if !self.connection.is_autocommit() {
            let _ = self.execute("ROLLBACK");
        }
        if begun.is_err() {
            // They have waited for the same lock.
            batch.extend(latecomers);
        }
        // One operation's error must not fail those that only shared its transaction.
        let separate = begun.is_ok() && committed.is_err() && batch.len() > 1;
        for request in batch {
            if separate {
                self.transact(vec![request], &mut std::iter::empty());
            } else {
                request.answer(committed.clone());
            }
        }
    }

    fn run_and_commit(
        &mut self,
        batch: &mut Vec<Box<dyn Request>>,
        latecomers: &mut dyn Iterator<Item = Box<dyn Request>>,
    ) -> Result<()> {
        let mut announced = false;
        let mut next = 0;
        while let Some(request) = batch.get_mut(next) {
            // Read for each, so that no lease or delay is counted from before it was asked for.
            let now = time::from_system((self.clock)());
            let mut tx = SqliteTransaction::new(&mut self.connection, now);
            request.run(&mut tx)?;
            announced |= tx.announced;
            batch.extend(latecomers.next());
            next += 1;
        }
        self.execute("COMMIT")?;
        if announced {
            self.arrivals.send_replace(());
        }
        Ok(())
    }

    fn execute(&self, sql: &str) -> Result<()> {
        let statement = self.connection.prepare_cached(sql);
        statement.and_then(|mut statement| statement.execute([])).map(drop).or_storage_error()
    }
}
