//! Workers in processes of their own: this test program, started again to run `serve` alone.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use retry_queue::{JobId, Queue, Worker, job};

use crate::support::{HOUR, Place, eventually};

/// A file of lines that all the processes of a test append to.
pub struct Journal(File);

impl Journal {
    fn add(&self, event: &str, name: &str) {
        (&self.0).write_all(format!("{event} {name}\n").as_bytes()).unwrap();
    }
}

/// Notes when a job's future is dropped before its end.
struct Unfinished<'a>(&'a Journal, &'a str);

impl Drop for Unfinished<'_> {
    fn drop(&mut self) {
        self.0.add("dropped", self.1);
    }
}

/// Returns the number of the try that succeeded. Only the first is slow.
#[job(tries = forever, backoff = "none", attempt = attempt)]
pub async fn work(name: String, millis: u64, #[context] journal: &Journal) -> u32 {
    journal.add("began", &name);
    if millis > 0 && attempt.number() == 1 {
        let unfinished = Unfinished(journal, &name);
        tokio::time::sleep(Duration::from_millis(millis)).await;
        std::mem::forget(unfinished);
    }
    attempt.number()
}

#[job(tries = forever, backoff = "none", key = key, attempt = attempt)]
pub async fn keyed(key: String, #[context] journal: &Journal) -> u32 {
    journal.add("entered", &key);
    tokio::time::sleep(Duration::from_millis(1)).await;
    journal.add("left", &key);
    attempt.number()
}

/// Cannot be dropped. Its first try ends once the test has made the file `gate`.
#[job(backoff = "fixed(1h)", attempt = attempt)]
pub fn stubborn(gate: String, #[context] journal: &Journal) -> u32 {
    journal.add("began", "stubborn");
    while attempt.number() == 1 && fs::metadata(&gate).is_err() {
        std::thread::sleep(Duration::from_millis(5));
    }
    attempt.number()
}

/// Runs long enough to share a process with whatever else is due, and aborts it if `fatal`.
#[job(tries = tries, backoff = "none")]
pub async fn risky(fatal: bool, tries: u32) {
    tokio::time::sleep(Duration::from_millis(if fatal { 100 } else { 400 })).await;
    if fatal {
        std::process::abort();
    }
    assert!(tries > 0);
}

/// Any charged try kills it.
#[job(tries = 1)]
pub async fn fragile(millis: u64) {
    tokio::time::sleep(Duration::from_millis(millis)).await;
}

/// Its first try stops for good after `pause_at` pages.
#[job(tries = 3, backoff = "none", handle = job, attempt = attempt)]
pub async fn paged(pages: u32, pause_at: u32, #[context] journal: &Journal) -> anyhow::Result<()> {
    for page in job.checkpoint()?.unwrap_or(0)..pages {
        if page == pause_at && attempt.number() == 1 {
            journal.add("paused", "paged");
            std::future::pending::<()>().await;
        }
        journal.add("page", &page.to_string());
        job.save(&(page + 1)).await?;
    }
    Ok(())
}

/// Fails, or hangs until its process is killed.
#[job(tries = 1, on_dead = MournJob::new)]
pub async fn doomed(hangs: bool, #[context] journal: &Journal) -> bool {
    if hangs {
        journal.add("began", "doomed");
        std::future::pending::<()>().await;
    }
    false
}

#[job(tries = forever, backoff = "none")]
pub async fn mourn(dead: JobId) -> Option<JobId> {
    Some(dead)
}

#[job(rate = "20/s", tries = forever, backoff = "none")]
pub async fn rated() {}

#[job(unique = value)]
pub async fn single(value: u32) {
    let _ = value;
}

#[job(tries = forever, backoff = "none")]
pub async fn ticked() {}

/// Its first try fails if its number is a multiple of 5.
#[job(tries = forever, backoff = "fixed(20ms)", key = key, ordered, key_rate = "25/s", concurrency = 3, priority = number % 3, attempt = attempt)]
pub async fn in_order(key: u8, number: i16, #[context] journal: &Journal) -> bool {
    journal.add("in_order", &format!("{key} {number}"));
    tokio::time::sleep(Duration::from_millis(15)).await;
    number % 5 != 0 || attempt.number() > 1
}

#[job(tries = forever, backoff = "none", handle = job)]
pub async fn link(chain: u8, left: u32) -> anyhow::Result<()> {
    if left > 0 {
        job.then(LinkJob::new(chain, left - 1))?;
    }
    tokio::time::sleep(Duration::from_millis(40)).await;
    Ok(())
}

pub const PERIOD: Duration = Duration::from_millis(250);

#[tokio::test]
#[ignore = "the body of the worker processes that other tests start"]
async fn serve() {
    let Ok(location) = std::env::var("WORKER_LOCATION") else { return };
    let setting = |name| std::env::var(name).unwrap();
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let journal = File::options().create(true).append(true).open(setting("WORKER_JOURNAL"));
    let journal = Journal(journal.unwrap());
    let mut options = Queue::options();
    if std::env::var_os("WORKER_CLOCK_STEPS").is_some() {
        let step = || if fs::exists("step-the-clock").unwrap() { HOUR } else { Duration::ZERO };
        options = options.clock(move || std::time::SystemTime::now() + step());
    }
    let queue = options.open(location).await.unwrap();
    journal.add("opened", &std::process::id().to_string());
    // The pipe closes when the test ends, however it does.
    let test_ended = tokio::task::spawn_blocking(|| std::io::stdin().lines().count());
    let worker = Worker::new(&queue).register::<WorkJob>().register::<KeyedJob>();
    let worker = worker.register::<StubbornJob>().register::<RiskyJob>();
    let worker = worker.register::<FragileJob>().context(journal);
    let worker = worker.register::<PagedJob>().register::<DoomedJob>().register::<MournJob>();
    let worker = worker.register::<InOrderJob>().register::<LinkJob>();
    let mut worker = worker.register::<RatedJob>().register::<TickedJob>();
    if std::env::var_os("WORKER_TICKS").is_some() {
        worker = worker.every(PERIOD, TickedJob::new());
    }
    if std::env::var_os("WORKER_PUSHES").is_some() {
        tokio::spawn(async move {
            for value in 0..100 {
                queue.push(SingleJob::new(value)).await.unwrap();
            }
            queue.push(WorkJob::new(std::process::id().to_string(), 0)).await.unwrap();
        });
    }
    let lease = Duration::from_millis(setting("WORKER_LEASE_MS").parse().unwrap());
    worker.concurrency(50).lease(lease).run_until(test_ended).await.unwrap();
}

/// A worker process. It is killed on drop.
pub struct Process(Child);

impl Process {
    pub async fn start(place: &Place, lease: Duration) -> Self {
        Self::start_with(place, lease, &[]).await
    }

    pub async fn start_with(place: &Place, lease: Duration, switches: &[&str]) -> Self {
        Self::start_program(&std::env::current_exe().unwrap(), place, lease, switches).await
    }

    /// `switches` are variables to set. Under `WORKER_CLOCK_STEPS`, the store's clock is an hour ahead
    /// once the place has a file `step-the-clock`.
    pub async fn start_program(
        program: &Path,
        place: &Place,
        lease: Duration,
        switches: &[&str],
    ) -> Self {
        let log = File::options().create(true).append(true).open(place.file("log")).unwrap();
        let mut command = Command::new(program);
        command.envs(switches.iter().map(|name| (name, "1")));
        command.args(["--exact", "process::serve", "--ignored", "--nocapture"]);
        command
            .env("WORKER_LOCATION", &place.location)
            .env("WORKER_JOURNAL", place.file("journal"));
        command.env("WORKER_LEASE_MS", lease.as_millis().to_string());
        // Any core dump goes with the test's other files.
        command.current_dir(place.directory.path());
        let process =
            Self(command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(log).spawn().unwrap());
        until_journal_has(place, &format!("opened {}", process.0.id())).await;
        process
    }

    pub fn signal(&self, name: &str) {
        let script = format!("kill -{name} {}", self.0.id());
        assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
    }

    pub fn is_alive(&mut self) -> bool {
        self.0.try_wait().unwrap().is_none()
    }

    /// Pauses the process. One that is paused with SQLite's write lock would stop all others.
    pub async fn pause(&self, place: &Place) {
        if place.is_postgres() {
            return self.signal("STOP");
        }
        let _lock = place.lock().await;
        self.signal("STOP");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

impl Drop for Process {
    /// `kill -9`
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub fn journal(place: &Place) -> Vec<String> {
    fs::read_to_string(place.file("journal"))
        .unwrap_or_default()
        .lines()
        .map(String::from)
        .collect()
}

pub async fn until_journal_has(place: &Place, line: &str) {
    eventually(line, async || journal(place).iter().any(|found| found == line)).await;
}

pub async fn until_log_has(place: &Place, text: &str) {
    eventually(text, async || fs::read_to_string(place.file("log")).unwrap().contains(text)).await;
}
