//! The locks on keys.

use retry_queue::{Filter, State, Worker, job};

use crate::support::{Place, connect, count, eventually, in_time};

/// As a cancel or a relaunch takes it.
const LOCK_ALL: &str =
    "SELECT pg_try_advisory_xact_lock(1920234105, 'retry_jobs'::regclass::oid::integer)";

const WAITING: &str = "
    SELECT FROM pg_locks JOIN pg_database ON oid = database WHERE datname = current_database() AND NOT granted";

#[job(key = key)]
async fn keyed(key: String) {
    assert!(!key.is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_transaction_that_stalls_with_one_key_holds_up_that_key_and_no_other() {
    let Some(place) = Place::postgres() else { return };
    let (first, second, other) = (place.open().await, place.open().await, place.open().await);
    let test = connect(&place.location).await;
    let stall_at_commit = "
        CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER stall AFTER INSERT ON retry_jobs INITIALLY DEFERRED
            FOR EACH ROW WHEN (new.id = 1) EXECUTE FUNCTION stall();
        SELECT pg_advisory_lock(1)";
    test.batch_execute(stall_at_commit).await.unwrap();
    let mut pushes = tokio::task::JoinSet::new();
    for queue in [first, second] {
        pushes.spawn(async move { queue.push(KeyedJob::new("slow".into())).await.unwrap() });
        let expected = pushes.len() as u64;
        eventually("the push waits", async || {
            test.execute(WAITING, &[]).await.unwrap() == expected
        })
        .await;
    }

    let drain = || in_time(Worker::new(&other).register::<KeyedJob>().drain());
    other.push_all(["a", "b", "a"].map(|key| KeyedJob::new(key.into()))).await.unwrap();
    drain().await.unwrap();
    assert_eq!(count(&other, State::Succeeded).await, 3);
    assert!(!test.query_one(LOCK_ALL, &[]).await.unwrap().get::<_, bool>(0));

    test.batch_execute("SELECT pg_advisory_unlock(1)").await.unwrap();
    pushes.join_all().await;
    drain().await.unwrap();
    assert_eq!(count(&other, State::Succeeded).await, 5);
}

#[tokio::test(flavor = "multi_thread")]
async fn more_keys_than_the_server_has_locks_are_pushed_at_once() {
    let Some(place) = Place::postgres() else { return };
    let jobs = (0..20_000).map(|key| KeyedJob::new(key.to_string()));
    assert_eq!(place.open().await.push_all(jobs).await.unwrap().len(), 20_000);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_job_that_is_pushed_while_a_claim_waits_does_not_start_before_its_push() {
    #[job]
    async fn plain() {}

    let Some(place) = Place::postgres() else { return };
    let (queue, user) = (place.open().await, connect(&place.location).await);
    queue.push(PlainJob::new()).await.unwrap();
    user.batch_execute("BEGIN; LOCK retry_waiting IN EXCLUSIVE MODE").await.unwrap();
    let push = async {
        let waits = "SELECT state FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'";
        eventually("a claim waits", async || !place.texts(waits).await.is_empty()).await;
        let push = queue.push_statement(PlainJob::new()).unwrap();
        user.execute(push.sql(), &[&push.parameter()]).await.unwrap();
        user.batch_execute("COMMIT").await.unwrap();
    };
    let (drained, ()) = tokio::join!(Worker::new(&queue).register::<PlainJob>().drain(), push);
    drained.unwrap();
    let pushed = queue.list(Filter::all()).await.unwrap().remove(1);
    assert!(pushed.started_at >= Some(pushed.created_at), "{pushed:?}");
}
