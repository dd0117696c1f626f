//! To format 3, from stores that the released programs have written.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use retry_queue::{ErrorKind, Filter, Queue, State, Worker};
use serde_json::json;

use crate::process::{
    FragileJob, Process, SingleJob, WorkJob, journal, until_journal_has, until_log_has,
};
use crate::retryctl::commands::{Run, program, retryctl, run};
use crate::support::{HOUR, MINUTE, Place, assert_has, count, eventually};

/// Of format 1 and of format 2.
const RELEASES: [&str; 2] = ["676420f", "b2750bb"];

fn released(commit: &str, program: &str) -> Option<PathBuf> {
    let path =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/released").join(commit).join(program);
    Some(path)
        .filter(|path| path.exists())
        .or_else(|| test_postgres::skip("The released version (tests/build-released)"))
}

fn released_retryctl(commit: &str, place: &Place, arguments: &str) -> Run {
    let mut command = Command::new(released(commit, "retryctl").unwrap());
    command.current_dir(place.directory.path()).args(["--db", &place.location]);
    run(command.args(arguments.split(' ')))
}

/// Has a released `retryctl` store 30 jobs with a key, 30 without, and 30 of a kind that no worker knows.
fn push_as_released(commit: &str, place: &Place) -> Run {
    let job = |n: u32| {
        let mut job = json!({ "id": 1, "state": "queued", "created_at": "2020-01-01T00:00:00Z" });
        let (kind, args) = match n % 3 {
            0 => ("keyed", json!({ "key": "host" })),
            1 => (
                "work",
                json!({ "name": n.to_string(), "millis": if n == 1 { 600_000 } else { 0 } }),
            ),
            _ => ("unknown", json!({ "key": "other" })),
        };
        (job["kind"], job["key"], job["tags"]) =
            (kind.into(), args["key"].clone(), json!([n.to_string()]));
        job["args"] = args;
        format!("{job}\n")
    };
    std::fs::write(place.file("new"), (0..90).map(job).collect::<String>()).unwrap();
    released_retryctl(commit, place, "import --create --new-ids new")
}

/// Makes the tables of format 1, with dead jobs.
async fn of_format_1(place: Place, jobs: u32) -> Place {
    let schema = if place.is_postgres() {
        include_str!("../../fixtures/format-1-postgres.sql")
    } else {
        include_str!("../../fixtures/format-1-sqlite.sql")
    };
    place.sql(schema).await;
    add_old_dead_jobs(&place, jobs).await;
    place
}

async fn add_old_dead_jobs(place: &Place, jobs: u32) {
    let failures = r#"[{"attempt":1,"at":"2020-01-01T00:00:00Z","error":"order 17 is gone","backtrace":null}]"#;
    let fill = format!(
        "WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {jobs})
         INSERT INTO retry_jobs (kind, state, state_time, created_at, tries, args, failures)
         SELECT 'old', 'dead', 1, 1, 1, '{{}}', CASE WHEN n = 1 THEN '{failures}' END FROM numbers"
    );
    place.sql(&fill).await;
}

/// Every column, index and trigger.
async fn layout(place: &Place) -> Vec<String> {
    let query = if place.is_postgres() {
        "SELECT concat_ws(' ', table_name, column_name, data_type, is_nullable, column_default, collation_name)
         FROM information_schema.columns WHERE table_schema = 'public'
         UNION SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'
         UNION SELECT concat(relname, reloptions) FROM pg_class WHERE relnamespace = 'public'::regnamespace
         UNION SELECT tgname::text FROM pg_trigger ORDER BY 1"
    } else {
        "SELECT format('%s %s %s %s %s', tables.name, columns.name, columns.type, \"notnull\", dflt_value)
         FROM sqlite_schema AS tables, pragma_table_info(tables.name) AS columns
         UNION SELECT sql FROM sqlite_schema WHERE type <> 'table' AND sql NOT NULL ORDER BY 1"
    };
    place.texts(query).await
}

on_each_store! {
    async fn a_store_in_use_is_upgraded_only_by_force_and_then_loses_nothing(place) {
        for commit in RELEASES {
            let (place, Some(worker)) = (place.another(), released(commit, "worker")) else { return };
            push_as_released(commit, &place).text();
            let _old = Process::start_program(&worker, &place, MINUTE / 4, &[]).await;
            let succeeded = || released_retryctl(commit, &place, "export --state succeeded").text().lines().count();
            eventually("all but one have run", async || succeeded() == 59).await;
            let before = released_retryctl(commit, &place, "export").text();

            let refusal = Queue::options().upgrade(true).open(&place.location).await.unwrap_err();
            assert_eq!(refusal.kind(), ErrorKind::NeedsUpgrade);
            retryctl(&place, "migrate").fails(1, "an older worker has 1 running");
            assert_has(retryctl(&place, "migrate --force").text(), "was upgraded");
            // The running job has its try back.
            let refunded = |line: &str| {
                let is_running = line.contains(r#""state":"running""#);
                format!("{}\n", if is_running { line.replace(r#""tries":1"#, r#""tries":0"#) } else { line.into() })
            };
            assert_eq!(retryctl(&place, "export").text(), before.lines().map(refunded).collect::<String>());
            released_retryctl(commit, &place, "stats").fails(1, "the queue has format 3");

            until_journal_has(&place, "dropped 1").await;
            let (queue, _new) = (place.open().await, Process::start(&place, MINUTE).await);
            eventually("it runs again", async || journal(&place).iter().filter(|line| *line == "began 1").count() == 2).await;
            let job = queue.list(Filter::all().tag("1")).await.unwrap().remove(0);
            assert_eq!((job.state, job.tries, job.failures), (State::Running, 1, vec![]));
        }
    }

    async fn every_write_of_a_released_program_that_was_already_running_fails(place) {
        let queue = place.open().await;
        place.add_dead_jobs(1).await;
        queue.push(WorkJob::new("a".into(), 0)).await.unwrap();
        queue.pause("old").await.unwrap();
        Worker::new(&queue).every(HOUR, FragileJob::new(0)).drain().await.unwrap();
        let before = retryctl(&place, "export").text();
        // They read the format only when they open the store.
        place.sql("UPDATE retry_format SET version = 1, revision = 2").await;
        for commit in RELEASES {
            let Some(worker) = released(commit, "worker") else { return };
            let commands = ["relaunch --yes", "cancel --yes", "purge --yes", "pause work", "resume old"];
            let runs = commands.map(|command| released_retryctl(commit, &place, command));
            assert!(runs.iter().chain([&push_as_released(commit, &place)]).all(|run| run.status != 0));
            std::fs::write(place.file("log"), "").unwrap();
            let _old = Process::start_program(&worker, &place, MINUTE, &["WORKER_TICKS", "WORKER_PUSHES"]).await;
            until_log_has(&place, "ERROR").await;
        }
        place.sql("UPDATE retry_format SET version = 3").await;
        assert_eq!(retryctl(&place, "export").text(), before);
        assert!(journal(&place).iter().all(|line| line.starts_with("opened")));
    }

    async fn only_migrate_touches_an_old_store(place) {
        let place = of_format_1(place, 1).await;
        let before = layout(&place).await;
        std::fs::write(place.file("nothing"), "").unwrap();
        for command in [
            "stats", "errors", "list", "show 1", "export", "relaunch 1", "relaunch --dry-run", "cancel 1", "purge 1",
            "pause old", "import --create nothing", "serve --listen 127.0.0.1:0",
        ] {
            retryctl(&place, command).fails(1, "run `retryctl migrate`");
        }
        retryctl(&place, "migrate --sql").text();
        let options = if place.is_postgres() { Queue::options() } else { Queue::options().upgrade(false) };
        assert_eq!(options.open(&place.location).await.unwrap_err().kind(), ErrorKind::NeedsUpgrade);
        assert_eq!(layout(&place).await, before);

        let run = retryctl(&place, "migrate");
        assert_has(&run.stderr, "Converting the jobs");
        assert_has(run.text(), "was upgraded");
        assert_has(retryctl(&place, "migrate").text(), "is up to date");
    }

    async fn a_store_has_one_layout_whether_it_was_made_or_upgraded_by_command_or_by_script(place) {
        place.open().await;
        for (is_old, command) in [(false, "migrate"), (false, "migrate --sql"), (true, "migrate"), (true, "migrate --sql")] {
            let other = if is_old { of_format_1(place.another(), 1).await } else { place.another() };
            other.sql("SELECT 1").await;
            let output = retryctl(&other, command).text();
            if command.ends_with("--sql") {
                other.sql(&output).await;
            }
            assert_eq!(layout(&other).await, layout(&place).await, "{command}");
            let groups = other.open().await.errors(Filter::all()).await.unwrap();
            assert_eq!(groups.iter().map(|it| &it.root_cause).collect::<Vec<_>>(), &["order # is gone"][..usize::from(is_old)]);
        }
    }

    async fn an_upgrade_keeps_what_refers_to_the_jobs_and_gives_no_id_out_twice(place) {
        let place = of_format_1(place, 3).await;
        place.sql(
            "CREATE TABLE orders (job bigint REFERENCES retry_jobs (id) ON DELETE CASCADE);
             INSERT INTO orders VALUES (1);
             CREATE VIEW kinds AS SELECT kind FROM retry_jobs JOIN orders ON job = id;
             DELETE FROM retry_jobs WHERE id = 3",
        ).await;
        let queue = Queue::options().upgrade(true).open(&place.location).await.unwrap();
        assert_eq!(place.texts("SELECT kind FROM kinds").await, ["old"]);
        assert_eq!(queue.push(FragileJob::new(0)).await.unwrap(), 4.into());
    }

    async fn a_migration_that_is_killed_leaves_the_old_store_whole(place) {
        let place = of_format_1(place, 300_000).await;
        let before = layout(&place).await;
        let mut migration = program().args(["--db", &place.location, "migrate"]).stderr(Stdio::piped()).spawn().unwrap();
        let mut steps = BufReader::new(migration.stderr.take().unwrap()).lines();
        assert!(steps.any(|step| step.unwrap().starts_with("Converting")));
        migration.kill().unwrap();
        assert!(!migration.wait().unwrap().success());

        assert_eq!(layout(&place).await, before);
        retryctl(&place, "migrate").text();
        assert_eq!(place.open().await.stats().await.unwrap()[0].dead, 300_000);
    }

    async fn a_whole_export_carries_pauses_and_schedules(place) {
        let (queue, other) = (place.open_frozen().await, place.another());
        place.clock.advance(std::time::SystemTime::now().duration_since(place.clock.now()).unwrap());
        queue.push(SingleJob::new(1)).await.unwrap();
        queue.pause("single").await.unwrap();
        Worker::new(&queue).every(HOUR, FragileJob::new(0)).drain().await.unwrap();
        std::fs::write(other.file("export"), retryctl(&place, "export").text()).unwrap();
        assert_has(retryctl(&other, "import --create export").stderr, "`single` is paused");
        assert_eq!(other.open().await.stats().await.unwrap(), queue.stats().await.unwrap());
        assert_eq!(count(&other.open().await, State::Queued).await, 1);
    }
}

#[cfg(feature = "postgres")]
#[tokio::test]
async fn a_role_that_may_not_alter_the_tables_is_told_of_migrate() {
    let Some(place) = Place::postgres() else { return };
    let place = of_format_1(place, 1).await;
    place
        .sql(
            "CREATE ROLE app LOGIN PASSWORD 'app';
             GRANT SELECT ON retry_format TO app;
             GRANT SELECT, INSERT, UPDATE, DELETE ON retry_jobs TO app;
             GRANT USAGE, UPDATE ON retry_jobs_id_seq TO app",
        )
        .await;
    let url = place.location.replace("postgres@", "app:app@");
    let error = Queue::options().upgrade(true).open(&url).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NeedsUpgrade);
    assert_has(error, "have their owner run `retryctl migrate`");

    retryctl(&place, "migrate").text();
    let queue = Queue::open(&url).await.unwrap();
    let id = queue.push(FragileJob::new(0)).await.unwrap();
    Worker::new(&queue).register::<FragileJob>().drain().await.unwrap();
    assert_eq!(queue.purge(id).await.unwrap(), 1);
    // The new tables have the same grants.
    let id = queue.push(SingleJob::new(0)).await.unwrap();
    assert!(queue.pause("single").await.unwrap());
    assert_eq!(queue.cancel(id).await.unwrap() + queue.purge(id).await.unwrap(), 2);
}

#[cfg(feature = "postgres")]
#[tokio::test]
async fn an_upgrade_that_waits_for_a_long_transaction_lets_others_write() {
    use crate::support::{connect, in_time};

    let Some(place) = Place::postgres() else { return };
    let place = of_format_1(place, 1).await;
    let (long, observer) = (connect(&place.location).await, connect(&place.location).await);
    long.batch_execute("BEGIN; SELECT FROM retry_jobs").await.unwrap();
    let meanwhile = async {
        let waiting =
            "SELECT FROM pg_locks WHERE NOT granted AND relation = 'retry_jobs'::regclass";
        eventually("the upgrade waits", async || observer.execute(waiting, &[]).await.unwrap() > 0)
            .await;
        add_old_dead_jobs(&place, 1).await;
        drop(long);
    };
    let upgrade = Queue::options().upgrade(true).open(&place.location);
    let (queue, ()) = in_time(async { tokio::join!(upgrade, meanwhile) }).await;
    assert_eq!(queue.unwrap().relaunch(Filter::all()).await.unwrap(), 2);
}

/// A published table cannot be updated unless it has a replica identity.
#[cfg(feature = "postgres")]
#[tokio::test]
async fn a_database_that_publishes_all_its_tables_is_upgraded_and_used() {
    let Some(place) = Place::postgres() else { return };
    let (old, new) = (of_format_1(place.another(), 1).await, place);
    for place in [old, new] {
        place.sql("CREATE PUBLICATION everything FOR ALL TABLES").await;
        let queue = Queue::options().upgrade(true).open(&place.location).await.unwrap();
        let id = queue.push(SingleJob::new(0)).await.unwrap();
        assert_eq!(queue.cancel(id).await.unwrap() + queue.purge(id).await.unwrap(), 2);
        let without_identity = "SELECT relname::text FROM pg_class AS tables
            WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' AND relreplident = 'd'
                AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = tables.oid AND indisprimary)";
        assert_eq!(place.texts(without_identity).await, [""; 0]);
    }
}

#[tokio::test]
async fn an_upgrade_drops_no_trigger_or_index_of_the_users() {
    let place = of_format_1(Place::sqlite(), 1).await;
    place.sql("CREATE TRIGGER audit AFTER DELETE ON Retry_Jobs BEGIN SELECT 1; END").await;
    place.sql("CREATE INDEX retry_jobs_by_args ON retry_jobs (args)").await;
    let before = layout(&place).await;
    assert_has(
        Queue::open(&place.location).await.unwrap_err().to_string(),
        "trigger audit, index retry_jobs_by_args",
    );
    retryctl(&place, "migrate --sql").fails(1, "trigger audit");
    assert_eq!(layout(&place).await, before);
    place.sql("DROP TRIGGER audit; DROP INDEX retry_jobs_by_args").await;
    assert_has(retryctl(&place, "migrate").text(), "was upgraded");
}

#[cfg(feature = "postgres")]
#[tokio::test]
async fn a_view_that_stands_in_the_way_of_an_upgrade_is_named() {
    let Some(place) = Place::postgres() else { return };
    let place = of_format_1(place, 1).await;
    place.sql("CREATE VIEW backlog AS SELECT state, count(*) FROM retry_jobs GROUP BY state").await;
    let before = layout(&place).await;
    retryctl(&place, "migrate").fails(1, "view backlog");
    assert_eq!(layout(&place).await, before);
    place.sql("DROP VIEW backlog").await;
    assert_has(retryctl(&place, "migrate").text(), "was upgraded");
}
