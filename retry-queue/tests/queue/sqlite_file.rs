//! The file itself: what else it may hold, locks, a full disk, and the first format.

use std::fs;
use std::time::Duration;

use retry_queue::{ErrorKind, Filter, Queue, State, Worker, job};
use rusqlite::Connection;

use crate::support::{HOUR, Log, Place, assert_has, count, state_and_tries};

#[job(key = "warehouse", tags = [order])]
async fn ship(order: String, millis: u64, #[context] log: &Log) {
    log.add(order);
    tokio::time::sleep(Duration::from_millis(millis)).await;
}

fn shipper(queue: &Queue, log: &Log) -> Worker {
    Worker::new(queue).register::<ShipJob>().context(log.clone())
}

#[tokio::test]
async fn a_push_in_the_users_transaction_commits_and_rolls_back_with_it() {
    let (place, log) = (Place::sqlite(), Log::default());
    place.sql("CREATE TABLE orders (name); INSERT INTO orders VALUES ('old'); PRAGMA user_version = 7").await;
    let queue = place.open().await;
    let mut shop = Connection::open(&place.location).unwrap();
    let mut order = |name: &str, delay, commit| {
        let tx = shop.transaction().unwrap();
        tx.execute("INSERT INTO orders VALUES (?)", [name]).unwrap();
        let push = queue.push_statement(ShipJob::new(name.into(), 0)).unwrap().after(delay);
        let id: i64 = tx.query_row(push.sql(), [push.parameter()], |row| row.get(0)).unwrap();
        if commit {
            tx.commit().unwrap();
        }
        id
    };
    order("undone", Duration::ZERO, false);
    let kept = order("it's \"kept\"", Duration::ZERO, true);
    order("later", HOUR, true);

    shipper(&queue, &log).drain().await.unwrap();
    assert_eq!(log.take(), ["it's \"kept\""]);
    assert_eq!(queue.list(Filter::all().tag("it's \"kept\"")).await.unwrap()[0].id, kept.into());
    assert_eq!(count(&queue, State::Queued).await, 1);
    let theirs = "SELECT count(*), (SELECT * FROM pragma_user_version) FROM orders";
    assert_eq!(shop.query_row(theirs, [], |row| Ok((row.get(0)?, row.get(1)?))), Ok((3, 7)));
}

#[tokio::test]
async fn a_worker_outlasts_another_writer_that_holds_the_database_for_8_seconds() {
    let (place, log) = (Place::sqlite(), Log::default());
    let queue = place.open().await;
    let running = queue.push(ShipJob::new("running".into(), 9000)).await.unwrap();
    let scenario = async {
        log.until("running").await;
        let writer = Connection::open(&place.location).unwrap();
        writer.execute_batch("BEGIN IMMEDIATE").unwrap();
        let hold = async {
            assert_eq!(count(&queue, State::Running).await, 1, "reads go on");
            tokio::time::sleep(Duration::from_secs(8)).await;
            drop(writer);
        };
        let ((), waiting) = tokio::join!(hold, queue.push(ShipJob::new("waiting".into(), 0)));
        queue.wait(waiting.unwrap()).await.unwrap();
    };
    shipper(&queue, &log).run_until(Box::pin(scenario)).await.unwrap();
    assert_eq!(log.take(), ["running", "waiting"]);
    assert_eq!(state_and_tries(&queue, running).await, (State::Succeeded, 1));
}

#[tokio::test]
async fn one_failing_write_does_not_fail_those_that_share_its_commit() {
    let place = Place::sqlite();
    let queue = place.open().await;
    place
        .sql(
            "CREATE TRIGGER veto BEFORE INSERT ON retry_jobs WHEN new.args LIKE '%bad%'
               BEGIN SELECT raise(ABORT, 'vetoed'); END",
        )
        .await;
    // While the lock is held, the pushes pile up into one batch.
    let writer = Connection::open(&place.location).unwrap();
    writer.execute_batch("BEGIN IMMEDIATE").unwrap();
    let push = |name: &str| queue.push(ShipJob::new(name.into(), 0));
    let (first, bad, last, ()) =
        tokio::join!(push("a"), push("bad"), push("b"), async { drop(writer) });
    assert!(first.is_ok() && last.is_ok());
    assert_has(bad.unwrap_err(), "vetoed");
    assert_eq!(count(&queue, State::Queued).await, 2);
}

#[tokio::test]
async fn a_file_that_is_refused_is_not_changed() {
    let (text, byte, newer, foreign) =
        (Place::sqlite(), Place::sqlite(), Place::sqlite(), Place::sqlite());
    fs::write(&text.location, "name,age\n".repeat(100)).unwrap();
    fs::write(&byte.location, "x").unwrap();
    newer.sql("CREATE TABLE retry_format (version); INSERT INTO retry_format VALUES (9)").await;
    foreign.sql("CREATE TABLE retry_jobs (theirs)").await;
    for (place, problem) in [
        (text, "is not a SQLite database"),
        (byte, "is not a SQLite database"),
        (newer, "has format 9"),
        (foreign, "was not made by retry-queue"),
    ] {
        let before = fs::read(&place.location).unwrap();
        let error = Queue::open(&place.location).await.unwrap_err();
        assert_has(&error, &place.location);
        assert_has(&error, problem);
        assert_eq!(fs::read(&place.location).unwrap(), before);
        assert_eq!(fs::read_dir(place.directory.path()).unwrap().count(), 1);
    }
}

#[tokio::test]
async fn a_location_that_is_no_file_is_explained_without_its_password() {
    let place = Place::sqlite();
    for (location, problem) in [
        (&*place.file("missing/jobs.db"), "its directory does not exist"),
        (&place.file(""), "it is a directory"),
        ("", "empty"),
        (":memory:", "would not be durable"),
        ("'jobs.db'", "remove the quotes"),
        ("\"postgres://ada:hunter2@127.0.0.1/jobs\"", "remove the quotes"),
        ("mysql://ada:hunter2@127.0.0.1/jobs", "`postgres://`"),
        ("postgres:/ada:hunter2@127.0.0.1/jobs", "`postgres://`"),
        ("host=127.0.0.1 password=hunter2", "`postgres://`"),
        ("Server=127.0.0.1;Password=hunter2", "`postgres://`"),
    ] {
        let error = format!("{:?}", Queue::open(location).await.unwrap_err());
        assert_has(&error, problem);
        assert!(!error.contains("hunter2"), "{error}");
    }
    let missing = Queue::options().create(false).open(&place.location).await.unwrap_err();
    assert_eq!(missing.kind(), ErrorKind::NotAQueue);
    Queue::open(format!("sqlite://{}?mode=rwc", place.location)).await.unwrap();
    assert!(fs::exists(&place.location).unwrap());
    #[cfg(unix)]
    Queue::open(place.file("12:30 ada@home.db")).await.unwrap();
}

/// A limit on the size of files fails writes as a full disk does, and needs no privileges.
#[cfg(unix)]
#[tokio::test]
async fn on_a_full_disk_a_push_fails_clearly_and_no_acknowledged_job_is_lost() {
    if let Ok(location) = std::env::var("FULL_DISK_LOCATION") {
        let queue = Queue::open(location).await.unwrap();
        for acknowledged in 0.. {
            if let Err(error) = queue.push(ShipJob::new("x".repeat(1000), 0)).await {
                return println!("\nacknowledged {acknowledged}, then {error}");
            }
        }
    }
    let (place, log) = (Place::sqlite(), Log::default());
    let test = "sqlite_file::on_a_full_disk_a_push_fails_clearly_and_no_acknowledged_job_is_lost";
    let mut limited = std::process::Command::new("sh");
    limited.args(["-c", r#"trap '' XFSZ; ulimit -f 1000; exec "$0" --exact "$1" --nocapture"#]);
    limited
        .arg(std::env::current_exe().unwrap())
        .arg(test)
        .env("FULL_DISK_LOCATION", &place.location);
    let report = String::from_utf8(limited.output().unwrap().stdout).unwrap();

    let queue = place.open().await;
    shipper(&queue, &log).drain().await.unwrap();
    assert!(!log.entries().is_empty(), "{report}");
    assert_has(&report, &format!("acknowledged {}, then", log.entries().len()));
    assert_has(&report, "the disk may be full");
}

#[tokio::test]
async fn an_error_has_the_drivers_own_as_its_source() {
    let place = Place::sqlite();
    std::fs::write(&place.location, "these are not the bytes of a database").unwrap();
    let error = retry_queue::Queue::open(&place.location).await.unwrap_err();
    assert!(std::error::Error::source(&error).unwrap().is::<rusqlite::Error>());
}

#[cfg(unix)]
#[tokio::test]
async fn a_push_to_a_file_that_was_deleted_or_replaced_is_an_error() {
    #[job]
    fn nothing() {}

    let delete = |path: &str| fs::remove_file(path).unwrap();
    let replace = |path: &str| {
        fs::write(format!("{path}.new"), include_bytes!("../fixtures/format-1.db")).unwrap();
        fs::rename(format!("{path}.new"), path).unwrap();
    };
    let delete_log = |path: &str| fs::remove_file(format!("{path}-wal")).unwrap();
    for damage in [&delete as &dyn Fn(&str), &replace, &delete_log] {
        let place = Place::sqlite();
        let queue = place.open().await;
        queue.push(NothingJob::new()).await.unwrap();
        damage(&place.location);
        assert_has(queue.push(NothingJob::new()).await.unwrap_err(), "was deleted or replaced");
    }
}

#[tokio::test]
async fn a_variable_that_was_not_expanded_makes_no_file() {
    let place = Place::sqlite();
    for name in ["$DATABASE_URL", "${DB}", "\"$(DB)\"", "%DB%", "{{ db }}", "${NAME}.db"] {
        assert_has(Queue::open(place.file(name)).await.unwrap_err(), "was not expanded");
    }
    assert_eq!(fs::read_dir(place.directory.path()).unwrap().count(), 0);
    Queue::open(place.file("100%$.db")).await.unwrap();
}
