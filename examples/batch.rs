//! A batch of blocking tasks on a small thread pool, with an overall timeout and cancellation.
//!
//! Run it with `cargo run -F full --example batch`. It imports files that are delivered late, to a
//! temporary directory: one of them is corrupt, and one never comes.
//!
//! `#[retry]` sits on the async function, and each attempt runs in `spawn_blocking`. On the
//! blocking function it would sleep on a thread of the pool, and two waiting tasks would stall
//! all the others.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, pin};

use futures::future::join_all;
use retry_core::{CancelToken, Class, Classify, retry};
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

const THREADS: usize = 2;
const FILES: u32 = 20;
const CORRUPT: u32 = 7;
const NEVER_DELIVERED: u32 = 13;
const TIME_LIMIT: Duration = Duration::from_secs(5);

struct Batch {
    inbox: PathBuf,
    cancel: CancelToken,
    /// Gains a permit when a task begins its first wait.
    waiting: Semaphore,
}

#[retry(
    tries = forever,
    backoff = "exp(50ms, max = 500ms, jitter = equal)",
    on = [ErrorKind::NotFound, Transient],
    cancel = batch.cancel,
    on_retry = |event| if event.attempt() == 1 { batch.waiting.add_permits(1) },
)]
async fn import(batch: &Batch, file: u32) -> io::Result<u32> {
    let path = batch.inbox.join(file.to_string());
    spawn_blocking(move || read_amount(&path)).await?
}

fn read_amount(path: &Path) -> io::Result<u32> {
    fs::read_to_string(path)?.parse().map_err(|error| io::Error::new(ErrorKind::InvalidData, error))
}

fn deliver(inbox: &Path) -> io::Result<()> {
    for file in (0..FILES).filter(|&file| file != NEVER_DELIVERED) {
        // Renamed into place, so that no task reads half a file.
        let draft = inbox.join("draft");
        fs::write(
            &draft,
            if file == CORRUPT { "???".to_owned() } else { (file * 10).to_string() },
        )?;
        fs::rename(draft, inbox.join(file.to_string()))?;
    }
    Ok(())
}

async fn run(inbox: PathBuf) -> anyhow::Result<()> {
    let batch = Arc::new(Batch { inbox, cancel: CancelToken::new(), waiting: Semaphore::new(0) });
    println!("Importing {FILES} files on {THREADS} threads. None has been delivered yet.");
    let tasks = (0..FILES).map(|file| {
        let batch = Arc::clone(&batch);
        tokio::spawn(async move { import(&batch, file).await })
    });
    let mut tasks = pin::pin!(join_all(tasks));

    // If a wait held its thread, only two tasks could get this far, and the delivery, which needs
    // a thread too, would never start.
    timeout(Duration::from_secs(60), batch.waiting.acquire_many(FILES)).await??.forget();
    println!("All {FILES} tasks are waiting, and the pool is free to deliver the files.");
    let inbox = batch.inbox.clone();
    spawn_blocking(move || deliver(&inbox)).await??;

    let results = match timeout(TIME_LIMIT, &mut tasks).await {
        Ok(results) => results,
        Err(_) => {
            // A blocking call cannot be interrupted. Cancelling ends the waits at once and lets
            // running attempts finish, so every task reports and none is left behind.
            println!("The time limit of {TIME_LIMIT:?} has passed: cancelling what is left.\n");
            batch.cancel.cancel();
            tasks.await
        }
    };

    let mut imported = 0;
    for (file, result) in (0..).zip(results) {
        match result? {
            Ok(amount) => {
                assert_eq!(amount, file * 10);
                imported += 1;
            }
            Err(error) => {
                println!("file {file}: {error}");
                let was_cancelled = error.classes().contains(Class::Cancelled);
                assert_eq!(file, if was_cancelled { NEVER_DELIVERED } else { CORRUPT });
            }
        }
    }
    println!("{imported} of {FILES} files were imported.");
    assert_eq!(imported, FILES - 2);
    Ok(())
}

fn main() -> anyhow::Result<()> {
    let inbox = tempfile::tempdir()?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .max_blocking_threads(THREADS)
        .enable_time()
        .build()?;
    runtime.block_on(run(inbox.path().to_owned()))
}
