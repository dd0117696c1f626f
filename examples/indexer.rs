//! Durable retries: jobs that fail, outlive their process, and end up where you can see them.
//!
//! `cargo run --example indexer`

use std::error::Error;
use std::io::{self, ErrorKind};
use std::process::Command;

use retry_core::retry;
use retry_queue::{Filter, Queue, State, Worker, job};

/// Where the documents come from. One is late, and one is damaged.
struct Archive {
    has_caught_up: bool,
}

// A real schedule would be "steps(20m, 2h, 8h, 24h x3, 7d)".
#[job(tries = forever, backoff = "steps(2s, 1h)", except = [ErrorKind::InvalidData], tags = [doc])]
#[retry(tries = 3, backoff = "exp(50ms)", on = [Timeout])]
fn index(doc: String, #[context] archive: &Archive) -> io::Result<usize> {
    let outcome = match doc.as_str() {
        "late.xml" if !archive.has_caught_up => {
            Err(io::Error::new(ErrorKind::TimedOut, "not ready"))
        }
        "damaged.xml" => Err(io::Error::new(ErrorKind::InvalidData, "unclosed tag on line 7")),
        _ => Ok(doc.len()),
    };
    match &outcome {
        Ok(_) => println!("  {doc}: indexed"),
        Err(error) => println!("  {doc}: {error}"),
    }
    outcome
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let program = std::env::current_exe()?;
    let store = program.with_file_name("indexer.db");
    let queue = Queue::open(&store).await?;
    let worker = Worker::new(&queue).register::<IndexJob>().concurrency(1);

    if std::env::args().any(|argument| argument == "--first-run") {
        queue
            .push_all(["fine.xml", "late.xml", "damaged.xml"].map(|doc| IndexJob::new(doc.into())))
            .await?;
        return Ok(worker.context(Archive { has_caught_up: false }).drain().await?);
    }

    // Forget what the last run of this example left.
    queue.cancel(Filter::all()).await?;
    queue.purge(Filter::all()).await?;

    println!("A first process pushes three documents, tries them, and exits:");
    assert!(Command::new(&program).arg("--first-run").status()?.success());

    println!("A second process finds the retry in the store, and runs it when it is due:");
    let late = queue.list(Filter::all().tag("late.xml")).await?[0].id;
    worker.context(Archive { has_caught_up: true }).run_until(queue.wait(late)).await?;

    let here = std::env::current_dir()?;
    let store = store.strip_prefix(here).unwrap_or(&store).display();
    for job in queue.list(State::Dead).await? {
        println!("\nJob {} is dead. To see why, and to run it again:\n", job.id);
        println!("  cargo install --path retry-queue --features cli");
        println!("  retryctl --db {store} show {}", job.id);
        println!("  retryctl --db {store} relaunch {}", job.id);
    }
    Ok(())
}
