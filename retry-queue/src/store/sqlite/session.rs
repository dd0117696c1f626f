//! The async side of a connection that has a thread of its own.

use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use futures_util::FutureExt;
use tokio::sync::oneshot;

use super::connection_thread::{ConnectionThread, Inbox, Request};
use super::transaction::SqliteTransaction;
use crate::error::{Error, ErrorKind, Result};
use crate::store::{Access, Operation};

pub(super) struct Session {
    requests: mpsc::Sender<Box<dyn Request>>,
    // Declared after `requests`, because dropping that is what ends the thread.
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
    /// Runs `connect` on a new thread, and returns the session together with `connect`'s second
    /// value.
    pub(super) async fn start<T: Send + 'static>(
        connect: impl FnOnce() -> Result<(ConnectionThread, T)> + Send + 'static,
    ) -> Result<(Self, T)> {
        let (requests, receiver) = mpsc::channel();
        let (report, connected) = oneshot::channel();
        let serve = move || match connect() {
            Ok((server, found)) => {
                let _ = report.send(Ok(found));
                server.serve(Inbox::new(receiver));
            }
            Err(error) => drop(report.send(Err(error))),
        };
        let handle = thread::Builder::new().name("retry-queue".to_owned()).spawn(serve);
        let handle = handle
            .map_err(|error| Error::new(ErrorKind::Storage, error.to_string()).caused_by(error))?;
        let found = connected.await.map_err(|_| thread_ended())??;
        let thread = Thread { handle: Some(handle), outstanding: Arc::new(()) };
        Ok((Self { requests, thread }, found))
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

struct Call<O: Operation> {
    operation: Arc<O>,
    output: Option<O::Output>,
    reply: oneshot::Sender<Result<O::Output>>,
    outstanding: Arc<()>,
}

impl<O: Operation> Request for Call<O> {
    fn access(&self) -> Access {
        O::ACCESS
    }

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
