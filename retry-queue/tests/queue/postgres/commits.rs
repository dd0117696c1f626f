//! When the answer to a `COMMIT` is lost, the caller is still told the truth.

use std::time::Duration;

use retry_core::{Class, Classes, Classify};
use retry_queue::{ErrorKind, Queue, State};
use test_postgres::Mishap;

use crate::process::FragileJob;
use crate::retryctl::commands::retryctl;
use crate::support::{Place, assert_has, count, eventually, in_time, record};

/// It goes to the server with the `COMMIT` of each change.
const COMMIT: &str = "NOTIFY retry_jobs";

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_change_whose_answer_was_lost_succeeds_once() {
    let Some((place, relay, url)) = Place::behind_relay() else { return };
    let (direct, queue) = (place.open().await, Queue::open(url).await.unwrap());
    relay.plan(COMMIT, Mishap::LostAnswer);
    let id = queue.push(FragileJob::new(0)).await.unwrap();
    assert!(relay.has_struck());
    assert_eq!(
        (record(&direct, id).await.state, count(&direct, State::Queued).await),
        (State::Queued, 1)
    );

    direct.cancel(id).await.unwrap();
    relay.plan(COMMIT, Mishap::LostAnswer);
    assert_eq!((queue.relaunch(id).await.unwrap(), relay.has_struck()), (1, true));
}

#[tokio::test]
async fn a_write_that_fails_on_the_way_to_the_commit_gives_its_own_error() {
    let Some(place) = Place::postgres() else { return };
    let queue = place.open().await;
    place.sql("ALTER TABLE retry_waiting ADD CONSTRAINT is_closed CHECK (false)").await;
    let error = queue.push(FragileJob::new(0)).await.unwrap_err();
    assert_has(error, "is_closed");
    assert_eq!(count(&queue, State::Queued).await, 0);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_commit_that_is_said_to_have_failed_cannot_arrive_late() {
    let Some((place, relay, url)) = Place::behind_relay() else { return };
    let (direct, queue) = (place.open().await, Queue::open(url).await.unwrap());
    relay.plan(COMMIT, Mishap::LateRequest(Duration::from_secs(3)));
    let error = queue.push(FragileJob::new(0)).await.unwrap_err();
    assert!(error.classes().contains(Class::Transient), "{error}");
    let open = "SELECT state FROM pg_stat_activity WHERE datname = current_database() AND backend_xid IS NOT NULL";
    eventually("the transaction ends", async || place.texts(open).await.is_empty()).await;
    assert_eq!(count(&direct, State::Queued).await, 0);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn if_the_server_cannot_be_asked_the_outcome_is_unknown_and_has_no_class() {
    let Some((place, relay, url)) = Place::behind_relay() else { return };
    let (direct, queue) =
        (place.open().await, Queue::open(url + "?connect_timeout=2").await.unwrap());
    relay.plan(COMMIT, Mishap::LostServer);
    let error = in_time(queue.push(FragileJob::new(0))).await.unwrap_err();
    assert_eq!((error.kind(), Classes::of(&error)), (ErrorKind::OutcomeUnknown, Classes::NONE));
    assert_eq!(count(&direct, State::Queued).await, 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_import_never_says_that_nothing_was_imported_when_something_was() {
    let Some((place, relay, url)) = Place::behind_relay() else { return };
    let (queue, through_relay) = (place.open().await, Place::at(url + "?connect_timeout=2"));
    queue.push(FragileJob::new(0)).await.unwrap();
    std::fs::write(through_relay.file("jobs"), retryctl(&place, "export").text()).unwrap();
    relay.plan(COMMIT, Mishap::LostAnswer);
    assert_has(retryctl(&through_relay, "import --new-ids jobs").text(), "1 job imported");

    relay.plan(COMMIT, Mishap::LostServer);
    let run = retryctl(&through_relay, "import --new-ids jobs");
    run.fails(1, "may or may not have been committed");
    assert!(!run.stderr.contains("nothing"), "{}", run.stderr);
    assert_eq!(count(&queue, State::Queued).await, 3);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_worker_forgets_the_tokens_of_old_commits() {
    let Some(place) = Place::postgres() else { return };
    let queue = place.open().await;
    queue.push(FragileJob::new(0)).await.unwrap();
    place.sql("INSERT INTO retry_commits SELECT 1, generate_series(1, 25000), true").await;
    retry_queue::Worker::new(&queue).register::<FragileJob>().drain().await.unwrap();
    assert_eq!(place.texts("SELECT count(*)::text FROM retry_commits").await, ["1"]);
}
