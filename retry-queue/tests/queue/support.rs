use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use retry_queue::{JobId, JobRecord, PushStatement, Queue, State};
use tempfile::TempDir;

pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3600);
pub const DAY: Duration = Duration::from_secs(86_400);

/// Makes each `async fn name(place)` the tests `name::sqlite` and `name::postgres`.
macro_rules! on_each_store {
    ($(async fn $name:ident($place:ident) $body:block)*) => {$(
        async fn $name($place: $crate::support::Place) $body

        mod $name {
            use $crate::support::{Place, in_time};

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn sqlite() {
                in_time(super::$name(Place::sqlite())).await;
            }

            #[cfg(feature = "postgres")]
            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn postgres() {
                let Some(place) = Place::postgres() else { return };
                in_time(super::$name(place)).await;
            }
        }
    )*};
}

/// Somewhere to keep a store, and a directory for the test's other files.
pub struct Place {
    pub location: String,
    pub directory: TempDir,
    pub clock: Clock,
}

impl Place {
    pub fn sqlite() -> Self {
        let mut place = Self::at(String::new());
        place.location = place.file("jobs.db");
        place
    }

    #[cfg(feature = "postgres")]
    pub fn postgres() -> Option<Self> {
        let name = format!("test_{}", fastrand::u64(..));
        Some(Self::at(test_postgres::Server::shared()?.create_database(&name)))
    }

    pub fn at(location: String) -> Self {
        Self { location, directory: tempfile::tempdir().unwrap(), clock: Clock::default() }
    }

    /// Another place in the same sort of database.
    #[cfg_attr(not(feature = "postgres"), expect(clippy::unused_self))]
    pub fn another(&self) -> Self {
        #[cfg(feature = "postgres")]
        if self.is_postgres() {
            return Self::postgres().unwrap();
        }
        Self::sqlite()
    }

    pub fn is_postgres(&self) -> bool {
        self.location.starts_with("postgres://")
    }

    pub fn file(&self, name: &str) -> String {
        self.directory.path().join(name).to_str().unwrap().to_owned()
    }

    pub async fn open(&self) -> Queue {
        Queue::open(&self.location).await.unwrap()
    }

    /// Opens the queue on `self.clock`, which stands still until it is moved.
    pub async fn open_frozen(&self) -> Queue {
        let clock = self.clock.clone();
        Queue::options().clock(move || clock.now()).open(&self.location).await.unwrap()
    }

    /// Runs SQL behind the queue's back.
    pub async fn sql(&self, script: &str) {
        #[cfg(feature = "postgres")]
        if self.is_postgres() {
            return connect(&self.location).await.batch_execute(script).await.unwrap();
        }
        std::future::ready(()).await;
        self.sqlite_connection().execute_batch(script).unwrap();
    }

    /// Keeps all writers out until the value is dropped.
    pub async fn lock(&self) -> Box<dyn Send> {
        #[cfg(feature = "postgres")]
        if self.is_postgres() {
            let client = connect(&self.location).await;
            // Workers take these in another order, so it gives way before a deadlock is declared.
            let lock = "BEGIN; SET LOCAL lock_timeout = '100ms';
                LOCK retry_leases, retry_jobs, retry_waiting IN EXCLUSIVE MODE";
            while client.batch_execute(lock).await.is_err() {
                client.batch_execute("ROLLBACK").await.unwrap();
            }
            return Box::new(client);
        }
        std::future::ready(()).await;
        let connection = self.sqlite_connection();
        connection.execute_batch("BEGIN IMMEDIATE").unwrap();
        Box::new(connection)
    }

    /// Pushes in a transaction of the user's own.
    pub async fn push_by_statement(&self, push: &PushStatement) -> JobId {
        #[cfg(feature = "postgres")]
        if self.is_postgres() {
            let row =
                connect(&self.location).await.query_one(push.sql(), &[&push.parameter()]).await;
            return row.unwrap().get::<_, i64>(0).into();
        }
        std::future::ready(()).await;
        let id = self
            .sqlite_connection()
            .query_row(push.sql(), [push.parameter()], |row| row.get::<_, i64>(0));
        id.unwrap().into()
    }

    /// The first column of a query's rows, which is text.
    pub async fn texts(&self, query: &str) -> Vec<String> {
        #[cfg(feature = "postgres")]
        if self.is_postgres() {
            let rows = connect(&self.location).await.query(query, &[]).await.unwrap();
            return rows.iter().map(|row| row.get(0)).collect();
        }
        std::future::ready(()).await;
        let connection = self.sqlite_connection();
        let mut statement = connection.prepare(query).unwrap();
        statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    }

    /// A place on the shared server, a relay to that, and the place's URL through the relay.
    #[cfg(feature = "postgres")]
    pub fn behind_relay() -> Option<(Self, test_postgres::Relay, String)> {
        let (place, port) = (Self::postgres()?, test_postgres::Server::shared()?.port());
        let relay = test_postgres::Relay::start(port);
        let url = place.location.replace(&format!(":{port}/"), &format!(":{}/", relay.port()));
        Some((place, relay, url))
    }

    /// Stores dead jobs of a kind that no worker knows.
    pub async fn add_dead_jobs(&self, jobs: u64) {
        self.sql(&format!(
            "WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {jobs})
             INSERT INTO retry_jobs (kind, status, finished_at, created_at, tries, args)
             SELECT 'old', 'dead', 1, 1, 1, '{{}}' FROM numbers"
        ))
        .await;
    }

    pub fn sqlite_connection(&self) -> rusqlite::Connection {
        let connection = rusqlite::Connection::open(&self.location).unwrap();
        connection.busy_timeout(MINUTE).unwrap();
        connection
    }
}

#[cfg(feature = "postgres")]
pub async fn connect(url: &str) -> tokio_postgres::Client {
    let (client, connection) = tokio_postgres::connect(url, tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(connection);
    client
}

#[derive(Clone, Default)]
pub struct Clock(Arc<Mutex<Duration>>);

impl Clock {
    pub fn now(&self) -> SystemTime {
        UNIX_EPOCH + Duration::from_secs(1_700_000_000) + *self.0.lock().unwrap()
    }

    pub fn advance(&self, by: Duration) {
        *self.0.lock().unwrap() += by;
    }

    pub fn step_back(&self, by: Duration) {
        *self.0.lock().unwrap() -= by;
    }
}

/// What jobs have done, in order. They get it as their context.
#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    pub fn add(&self, entry: impl std::fmt::Display) {
        self.0.lock().unwrap().push(entry.to_string());
    }

    pub fn entries(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }

    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }

    pub async fn until(&self, entry: &str) {
        eventually(entry, async || self.entries().iter().any(|found| found == entry)).await;
    }
}

/// Holds jobs until the test opens it. They get it as their context.
#[derive(Clone, Default)]
pub struct Gate(tokio::sync::watch::Sender<bool>);

impl Gate {
    pub fn open(&self) {
        self.0.send_replace(true);
    }

    pub async fn pass(&self) {
        self.0.subscribe().wait_for(|is_open| *is_open).await.unwrap();
    }

    pub fn pass_blocking(&self) {
        while !*self.0.borrow() {
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}

/// Has one try, and runs until the gate opens.
#[retry_queue::job(tries = 1)]
pub async fn held(name: String, #[context] log: &Log, #[context] gate: &Gate) {
    log.add(name);
    gate.pass().await;
}

/// Turns a hang into a failure. It measures nothing.
pub fn in_time<T>(test: impl Future<Output = T>) -> impl Future<Output = T> {
    let test = Box::pin(test);
    async { tokio::time::timeout(2 * MINUTE, test).await.expect("the test hung") }
}

pub async fn eventually(what: &str, mut check: impl AsyncFnMut() -> bool) {
    let start = Instant::now();
    while !check().await {
        assert!(start.elapsed() < MINUTE, "never happened: {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

pub async fn record(queue: &Queue, id: JobId) -> JobRecord {
    queue.get(id).await.unwrap().unwrap()
}

pub async fn state_and_tries(queue: &Queue, id: JobId) -> (State, u32) {
    let job = record(queue, id).await;
    (job.state, job.tries)
}

/// Asserts that the job succeeds on its first try, with no failure on record.
pub async fn assert_unharmed(queue: &Queue, id: JobId) {
    let job = queue.wait(id).await.unwrap();
    assert_eq!((job.state, job.tries, job.failures), (State::Succeeded, 1, vec![]), "job {id}");
}

pub async fn count(queue: &Queue, state: State) -> usize {
    queue.list(state).await.unwrap().len()
}

#[track_caller]
pub fn assert_has(text: impl std::fmt::Display, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

/// Collects the events of this thread, until the guard is dropped.
pub fn capture_events() -> (Log, tracing::subscriber::DefaultGuard) {
    struct Lines(Log);
    impl std::io::Write for Lines {
        fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
            self.0.add(String::from_utf8_lossy(line));
            Ok(line.len())
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    // With a single subscriber, tracing would let a thread that has none switch an event off for all.
    static SECOND: std::sync::OnceLock<tracing::Dispatch> = std::sync::OnceLock::new();
    SECOND.get_or_init(|| tracing_subscriber::fmt().with_writer(std::io::sink).finish().into());
    let (log, subscriber) = (Log::default(), tracing_subscriber::fmt());
    let lines = log.clone();
    (
        log,
        tracing::subscriber::set_default(
            subscriber.with_ansi(false).with_writer(move || Lines(lines.clone())).finish(),
        ),
    )
}
