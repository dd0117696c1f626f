//! Getting in: URLs, variables, passwords and privileges.

use std::fs;

use retry_core::{Class, Classify};
use retry_queue::{ErrorKind, Filter, Queue, State, Worker};
use test_postgres::Server;

use crate::process::{Process, WorkJob, until_log_has};
use crate::support::{MINUTE, Place, assert_has, connect, count};

const PASSWORD: &str = "hunter2";

pub async fn refusal(url: &str) -> String {
    let error = Queue::open(url).await.unwrap_err();
    let text = format!("{error} {error:?}");
    assert!(!text.contains("hunter"), "{text}");
    text
}

#[tokio::test]
async fn a_malformed_url_is_explained_without_its_password() {
    for (rest, problem) in [
        ("ada:hunter2@127.0.0.1:port/jobs", "invalid value for option `port`"),
        ("ada:hunter2@127.0.0.1:1/jobs?sslmode=sure", "`sslmode` must be"),
        ("ada:hunter2@127.0.0.1:1/jobs?colour=red", "unknown option `colour`"),
        ("ada:hunter2@127.0.0.1:1/jobs?sslrootcert=missing.pem", "cannot read missing.pem"),
        ("ada:x@hunter2@127.0.0.1:1/jobs", "%40"),
        ("127.0.0.1:1/jobs?password=x@hunter2", "%40"),
        ("127.0.0.1:1/jobs?password=x&hunter2=y", "a parameter is invalid"),
        ("ada:hunter2@/jobs", "names no host"),
        ("127.0.0.1:1/jobs&password=hunter2", "`&` between them"),
        ("127.0.0.1:1/jobs?user=ada;Password=hunter2", "`&` between them"),
        ("127.0.0.1:1/jobs?user=ada?password=hunter2", "`&` between them"),
        ("ada%3Ahunter2@127.0.0.1:1/jobs", "must not be encoded"),
    ] {
        let error = refusal(&format!("postgres://{rest}")).await;
        assert_has(&error, "InvalidLocation");
        assert_has(&error, problem);
    }
}

#[tokio::test]
async fn a_database_that_cannot_hold_all_text_is_refused() {
    let Some(server) = Server::shared() else { return };
    server.psql("CREATE DATABASE latin ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0");
    let url = server.url();
    let (server_url, _) = url.rsplit_once('/').unwrap();
    assert_has(refusal(&format!("{server_url}/latin")).await, "encoding is LATIN1");
}

#[tokio::test]
async fn a_push_statement_reaches_its_own_schema_from_any_connection() {
    let Some(place) = Place::postgres() else { return };
    place.sql(r#"CREATE SCHEMA "Other""#).await;
    let public = place.open().await;
    let url = format!("{}?options=-csearch_path%3D%22Other%22", place.location);
    let other = Queue::open(url).await.unwrap();

    let push = other.push_statement(WorkJob::new("a".into(), 0)).unwrap();
    connect(&place.location).await.query_one(push.sql(), &[&push.parameter()]).await.unwrap();
    assert_eq!((count(&public, State::Queued).await, count(&other, State::Queued).await), (0, 1));
}

#[tokio::test]
async fn a_wrong_password_database_or_privilege_is_named() {
    let Some(server) = Server::start() else { return };
    server.psql(&format!("CREATE ROLE ada LOGIN PASSWORD '{PASSWORD}'"));
    server.psql("REVOKE CREATE ON SCHEMA public FROM PUBLIC");
    let address = format!("127.0.0.1:{}", server.port());
    let url = |password: &str, database: &str| {
        format!("postgresql://ada:{password}@{address}/{database}")
    };
    let good = url(PASSWORD, "postgres");

    assert_has(refusal(&url("hunter3", "postgres")).await, "password authentication failed");
    assert_has(refusal(&url(PASSWORD, "jbos")).await, "database \"jbos\" does not exist");
    assert_has(refusal(&good).await, "permission denied for schema public");
    let missing = Queue::options().create(false).open(&good).await.unwrap_err();
    assert_eq!(missing.kind(), ErrorKind::NotAQueue);
    Queue::open(server.url()).await.unwrap();
    assert_has(refusal(&good).await, "permission denied for table retry_format");

    // The grants that docs/queue/postgres.md lists are enough to push and to work.
    server.psql(
        "GRANT SELECT ON retry_format TO ada;
         GRANT SELECT, INSERT, UPDATE, DELETE ON retry_jobs, retry_waiting, retry_order, retry_leases, retry_locks,
             retry_key_holds, retry_merges, retry_commits, retry_counts, retry_kinds, retry_schedules TO ada;
         GRANT USAGE, UPDATE ON retry_jobs_id_seq TO ada",
    );
    assert_has(refusal(&format!(" \"{good}\"\n")).await, "remove the quotes");
    let queue = Queue::open(format!(" {good}\n")).await.unwrap();
    let shown = format!("{queue:?} {:?}", Worker::new(&queue));
    assert_has(&shown, &format!("postgres://ada@{address}/postgres"));
    let place = Place::at(good.clone());
    let _worker = Process::start(&place, MINUTE).await;
    queue.wait(queue.push(WorkJob::new("a".into(), 0)).await.unwrap()).await.unwrap();

    server.stop();
    assert_has(refusal(&good).await, "refused");
    let error = queue.list(Filter::all()).await.unwrap_err();
    let classes = error.classes();
    assert!(classes.contains(Class::Transient));
    let wrapped = anyhow::Error::new(error).context("listing");
    assert_eq!(retry_core::Classes::of(wrapped.as_ref()), classes);
    assert!(wrapped.chain().any(<dyn std::error::Error>::is::<tokio_postgres::Error>));
    until_log_has(&place, "the queue's store failed").await;
    assert!(!(shown + &fs::read_to_string(place.file("log")).unwrap()).contains(PASSWORD));
}
