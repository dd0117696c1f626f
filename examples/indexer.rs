//! Durable retries: one document waits for its parts, one resumes after a kill, and a daily audit
//! relaunches the one that died.
//!
//! `cargo run -F full --example indexer`

use std::error::Error;
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use retry_core::Decision;
use retry_queue::{Filter, Job, Queue, Worker, job};

const HOUR: Duration = Duration::from_secs(3600);
const PAGES: u32 = 5;

/// Where the documents come from. By the next day the late parts are there, and the damage is mended.
struct Archive {
    is_next_day: bool,
}

#[job(
    backoff = "steps(20m, 2h, 8h)",
    deadline = "7d",
    unique = doc,
    handle = job,
    except = [ErrorKind::InvalidData],
    decide = |error, _| if error.kind() == ErrorKind::NotFound { Decision::Postpone(HOUR) } else { Decision::Retry },
)]
async fn index(doc: String, #[context] archive: &Archive) -> io::Result<()> {
    match doc.as_str() {
        "parts.xml" if !archive.is_next_day => {
            return Err(io::Error::new(ErrorKind::NotFound, "part 2 is not there yet"));
        }
        "damaged.xml" if !archive.is_next_day => {
            return Err(io::Error::new(ErrorKind::InvalidData, "unclosed tag on line 7"));
        }
        "long.xml" => {
            let done: u32 = job.checkpoint().map_err(io::Error::other)?.unwrap_or(0);
            for page in done + 1..=PAGES {
                tokio::time::sleep(Duration::from_millis(200)).await;
                job.save(&page).await.map_err(io::Error::other)?;
                println!("  {doc}: page {page} of {PAGES}");
            }
        }
        _ => {}
    }
    println!("  {doc}: indexed");
    Ok(())
}

#[job(handle = job)]
async fn audit() -> anyhow::Result<()> {
    if let Some(queue) = job.queue() {
        let count = queue.acting_as("audit").relaunch(Filter::all().kind(IndexJob::NAME)).await?;
        println!("  audit: relaunched {count}");
    }
    Ok(())
}

async fn work(queue: &Queue, archive: Archive) -> Result<(), retry_queue::Error> {
    let worker = Worker::new(queue).register::<IndexJob>().register::<AuditJob>().context(archive);
    // A short lease, so that the killed worker's job is soon taken over.
    worker
        .cron("0 3 * * *", "Europe/Berlin", AuditJob::new())
        .lease(Duration::from_secs(1))
        .drain()
        .await
}

async fn show(queue: &Queue) -> Result<(), retry_queue::Error> {
    for job in queue.list(Filter::all().kind(IndexJob::NAME)).await? {
        let postponed = job.postponement.map(|it| format!(", postponed: {}", it.reason));
        let died = job
            .failures
            .last()
            .filter(|_| job.death_reason.is_some())
            .map(|it| format!(", of: {}", it.error));
        println!(
            "  -> {} is {}, tries: {}{}",
            job.args,
            job.state,
            job.tries,
            postponed.or(died).unwrap_or_default()
        );
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    if let Some(store) = std::env::args_os().nth(1) {
        return Ok(work(&Queue::open(store).await?, Archive { is_next_day: false }).await?);
    }
    let directory = tempfile::tempdir()?;
    let store = directory.path().join("jobs.db");
    let queue = Queue::open(&store).await?;
    queue
        .push_all(["parts.xml", "long.xml", "damaged.xml"].map(|doc| IndexJob::new(doc.into())))
        .await?;

    println!("A first worker is killed in the middle of a long document:");
    let mut first =
        Command::new(std::env::current_exe()?).arg(&store).stdout(Stdio::piped()).spawn()?;
    let mut lines = BufReader::new(first.stdout.take().ok_or("no output")?).lines();
    for line in lines.by_ref().take(3) {
        println!("{}", line?);
    }
    first.kill()?;
    first.wait()?;

    println!("A second one goes on from the checkpoint:");
    work(&queue, Archive { is_next_day: false }).await?;
    show(&queue).await?;

    println!("The next day, the parts have come, and the audit has had its tick:");
    let next_day = Queue::options().clock(|| SystemTime::now() + 25 * HOUR).open(&store).await?;
    work(&next_day, Archive { is_next_day: true }).await?;
    Ok(show(&queue).await?)
}
