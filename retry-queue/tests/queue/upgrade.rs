//! From format 1 to format 2, beside programs that were built from the released commit.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use retry_queue::{ErrorKind, Filter, Queue, State, Worker};
use serde_json::json;

use crate::process::{KeyedJob, Process, WorkJob, journal, until_journal_has};
use crate::retryctl::{Run, retryctl, run};
use crate::support::{Place, assert_has, count, eventually};

const LEASE: Duration = Duration::from_secs(3);

fn released(program: &str) -> Option<PathBuf> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/released").join(program);
    Some(path)
        .filter(|path| path.exists())
        .or_else(|| test_postgres::skip("The released version (tests/build-released)"))
}

fn released_retryctl(place: &Place, arguments: &str) -> Run {
    let mut command = Command::new(released("retryctl").unwrap());
    command.current_dir(place.directory.path()).args(["--db", &place.location]);
    run(command.args(arguments.split(' ')))
}

/// Has the released `retryctl` store 300 jobs, a third of them with a key.
fn push_as_released(place: &Place, name: &str) {
    let job = |n: u32| {
        let mut job = json!({ "id": 1, "state": "queued", "created_at": "2020-01-01T00:00:00Z" });
        let (kind, args) = match n % 3 {
            0 => ("keyed", json!({ "key": "host" })),
            _ => ("work", json!({ "name": format!("{name}{n}"), "millis": 100 })),
        };
        (job["kind"], job["key"]) = (kind.into(), args["key"].clone());
        job["args"] = args;
        format!("{job}\n")
    };
    std::fs::write(place.file("new"), (0..300).map(job).collect::<String>()).unwrap();
    released_retryctl(place, "import --create --new-ids new").text();
}

/// Makes the tables of format 1, with one dead job.
async fn of_format_1(place: Place) -> Place {
    let schema = if place.is_postgres() {
        include_str!("../../src/store/postgres/format-1.sql")
    } else {
        include_str!("../../src/store/sqlite/format-1.sql")
    };
    place.sql(schema).await;
    place.add_dead_jobs(1).await;
    place
}

on_each_store! {
    async fn released_programs_work_before_during_and_after_the_upgrade_and_a_roll_back(place) {
        let Some(program) = released("worker") else { return };
        let start_released = || Process::start_program(&program, &place, LEASE, &[]);
        push_as_released(&place, "before");
        let old = start_released().await;
        until_journal_has(&place, "began before1").await;
        let queue = place.open().await;
        let until_done = async |jobs| eventually("all succeed", async || count(&queue, State::Succeeded).await == jobs).await;

        let new = Process::start(&place, LEASE).await;
        push_as_released(&place, "beside");
        queue.push_all((0..100).map(|_| KeyedJob::new("host".into()))).await.unwrap();
        until_done(700).await;
        let jobs = queue.list(Filter::all().after(300.into())).await.unwrap();
        assert!(jobs.iter().any(|job| job.worker != jobs[0].worker), "one worker ran them all");
        assert!(queue.list(Filter::all()).await.unwrap().iter().all(|job| job.tries == 1));
        let turns = journal(&place).into_iter().filter(|line| line.ends_with(" host"));
        assert!(turns.zip(["entered host", "left host"].iter().cycle()).all(|(line, due)| line == *due));

        // Each takes over from the other.
        drop(old);
        let left_by_new = queue.push(WorkJob::new("left by new".into(), 600_000)).await.unwrap();
        until_journal_has(&place, "began left by new").await;
        drop(new);
        let old = start_released().await;
        push_as_released(&place, "after");
        until_done(1001).await;
        assert_eq!(queue.wait(left_by_new).await.unwrap().tries, 2);
        assert_eq!(released_retryctl(&place, "export").text(), retryctl(&place, "export").text());
        assert_has(released_retryctl(&place, "purge --yes").text(), "1001 jobs purged");

        let left_by_old = queue.push(WorkJob::new("left by old".into(), 600_000)).await.unwrap();
        until_journal_has(&place, "began left by old").await;
        drop(old);
        let _new = Process::start(&place, LEASE).await;
        assert_eq!(queue.wait(left_by_old).await.unwrap().tries, 2);
    }

    async fn a_store_that_is_not_upgraded_can_be_read_and_not_written(place) {
        let place = of_format_1(place).await;
        let queue = Queue::options().upgrade(false).open(&place.location).await.unwrap();
        let job = || WorkJob::new("a".into(), 0);
        assert_eq!(queue.wait(1.into()).await.unwrap().state, State::Dead);
        for error in [
            queue.push(job()).await.unwrap_err(),
            queue.push_statement(job()).unwrap_err(),
            queue.relaunch(Filter::all()).await.unwrap_err(),
            Worker::new(&queue).register::<crate::process::RiskyJob>().drain().await.unwrap_err(),
        ] {
            assert_eq!(error.kind(), ErrorKind::NeedsUpgrade);
            assert_has(error, "retryctl migrate");
        }
        for command in ["stats", "errors", "relaunch --dry-run", "pause old --dry-run", "list", "show 1", "export", "migrate --sql"] {
            retryctl(&place, command).text();
        }
        assert_has(retryctl(&place, "migrate").text(), "was upgraded");
        assert_has(retryctl(&place, "migrate").text(), "is up to date");
    }

    async fn the_printed_sql_upgrades_a_store(place) {
        let place = of_format_1(place).await;
        place.sql(&retryctl(&place, "migrate --sql").text()).await;
        let queue = Queue::options().upgrade(false).open(&place.location).await.unwrap();
        assert_eq!(queue.relaunch(Filter::all()).await.unwrap(), 1);
    }
}

#[cfg(feature = "postgres")]
#[tokio::test]
async fn a_role_that_may_not_alter_the_tables_is_told_of_migrate() {
    let Some(place) = Place::postgres() else { return };
    let place = of_format_1(place).await;
    place
        .sql(
            "CREATE ROLE app LOGIN PASSWORD 'app';
             GRANT SELECT ON retry_format TO app;
             GRANT SELECT, INSERT, UPDATE, DELETE ON retry_jobs TO app;
             GRANT USAGE, UPDATE ON retry_jobs_id_seq TO app",
        )
        .await;
    let url = place.location.replace("postgres@", "app:app@");
    let error = Queue::open(&url).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NeedsUpgrade);
    assert_has(error, "retryctl migrate");

    retryctl(&place, "migrate").text();
    let queue = Queue::open(&url).await.unwrap();
    let id = queue.push(crate::process::FragileJob::new(0)).await.unwrap();
    Worker::new(&queue).register::<crate::process::FragileJob>().drain().await.unwrap();
    assert_eq!(queue.purge(id).await.unwrap(), 1);
    // The new tables have the same grants.
    let id = queue.push(crate::process::SingleJob::new(0)).await.unwrap();
    assert!(queue.pause("single").await.unwrap());
    assert_eq!(queue.cancel(id).await.unwrap() + queue.purge(id).await.unwrap(), 2);
}

#[cfg(feature = "postgres")]
#[tokio::test]
async fn an_upgrade_that_waits_for_a_long_transaction_lets_others_write() {
    let Some(place) = Place::postgres() else { return };
    let place = of_format_1(place).await;
    let (long, observer) = (
        crate::support::connect(&place.location).await,
        crate::support::connect(&place.location).await,
    );
    long.batch_execute("BEGIN; SELECT FROM retry_jobs").await.unwrap();
    let meanwhile = async {
        let waiting =
            "SELECT FROM pg_locks WHERE NOT granted AND relation = 'retry_jobs'::regclass";
        eventually("the upgrade waits", async || observer.execute(waiting, &[]).await.unwrap() > 0)
            .await;
        place.add_dead_jobs(1).await;
        drop(long);
    };
    let (queue, ()) =
        crate::support::in_time(async { tokio::join!(place.open(), meanwhile) }).await;
    assert_eq!(queue.relaunch(Filter::all()).await.unwrap(), 2);
}
