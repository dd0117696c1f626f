//! What stands between a queue and PostgreSQL: silent connections, several hosts, a pooler.

use std::time::Duration;

use retry_queue::{Queue, State, Worker};
use test_postgres::{PgBouncer, Relay, Server};
use tokio::time::sleep;

use crate::support::{
    Gate, HeldJob, Log, Place, assert_unharmed, connect, count, eventually, in_time,
};

const LEASE: Duration = Duration::from_secs(3);

fn worker(queue: &Queue, log: &Log, gate: &Gate) -> Worker {
    Worker::new(queue).register::<HeldJob>().context(log.clone()).context(gate.clone()).lease(LEASE)
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn silent_connections_are_replaced_before_a_job_notices() {
    let Some((place, relay, url)) = Place::behind_relay() else { return };
    let (queue, log, gate) = (Queue::open(url).await.unwrap(), Log::default(), Gate::default());
    let id = queue.push(HeldJob::new("a".into())).await.unwrap();
    let scenario = async {
        log.until("a").await;
        sleep(LEASE / 2).await;
        relay.silence_open_connections();
        let rival = worker(&place.open().await, &log, &gate);
        rival.run_until(sleep(2 * LEASE)).await.unwrap();
        relay.silence_open_connections();
        assert_eq!(count(&queue, State::Running).await, 1);
        gate.open();
    };
    let waited = async { tokio::join!(scenario, assert_unharmed(&queue, id)) };
    in_time(worker(&queue, &log, &gate).run_until(waited)).await.unwrap();
    assert_eq!(log.take(), ["a"]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_worker_that_was_cut_off_hands_its_jobs_back_uncharged() {
    let Some((place, relay, url)) = Place::behind_relay() else { return };
    let (queue, log, gate) = (Queue::open(url).await.unwrap(), Log::default(), Gate::default());
    let id = queue.push(HeldJob::new("a".into())).await.unwrap();
    let scenario = async {
        log.until("a").await;
        relay.silence_all();
        sleep(2 * LEASE).await;
        relay.silence_open_connections();
        eventually("it runs again", async || log.entries().len() == 2).await;
        gate.open();
        assert_unharmed(&place.open().await, id).await;
    };
    in_time(worker(&queue, &log, &gate).run_until(scenario)).await.unwrap();
}

#[tokio::test]
async fn a_silent_first_host_is_passed_over() {
    let Some((place, relay, _)) = Place::behind_relay() else { return };
    relay.silence_all();
    let url = place.location.replace('@', &format!("@127.0.0.1:{},", relay.port()));
    let queue = in_time(Queue::open(url + "?connect_timeout=1")).await.unwrap();
    queue.push(HeldJob::new("a".into())).await.unwrap();
    assert_eq!(count(&place.open().await, State::Queued).await, 1);
}

/// The old primary falls silent, as when its machine is lost.
async fn fail_over(primary: Server) {
    let (standby, relay) = (primary.synchronous_standby(), Relay::start(primary.port()));
    let url = format!(
        "postgres://postgres@127.0.0.1:{},127.0.0.1:{}/postgres",
        relay.port(),
        standby.port()
    );
    let (queue, log, gate) = (Queue::open(url).await.unwrap(), Log::default(), Gate::default());
    let before = queue.push(HeldJob::new("before".into())).await.unwrap();
    let scenario = async {
        log.until("before").await;
        relay.silence_all();
        primary.stop();
        standby.promote();
        gate.open();
        assert_unharmed(&queue, before).await;
        assert_unharmed(&queue, queue.push(HeldJob::new("after".into())).await.unwrap()).await;
    };
    in_time(worker(&queue, &log, &gate).run_until(scenario)).await.unwrap();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_queue_follows_a_failover() {
    let Some(primary) = Server::start() else { return };
    fail_over(primary).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_queue_follows_a_failover_of_the_newest_postgres() {
    let Some(primary) = Server::start_newest() else { return };
    fail_over(primary).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn through_a_pooler_a_queue_keeps_to_its_schema_and_leaves_no_session_state() {
    for ignored in ["", "ignore_startup_parameters = options"] {
        let Some(place) = Place::postgres() else { return };
        let settings = format!("default_pool_size = 1\n{ignored}");
        let Some(pooler) = PgBouncer::start(Server::shared().unwrap(), &settings) else { return };
        place.sql("CREATE SCHEMA jobs").await;
        let public = place.open().await;
        let url = pooler.url_of(place.location.rsplit_once('/').unwrap().1);
        let queue = Queue::open(format!("{url}?options=-csearch_path%3Djobs")).await.unwrap();
        let (log, gate) = (Log::default(), Gate::default());
        gate.open();
        let scenario = async {
            sleep(Duration::from_millis(500)).await;
            assert_unharmed(&queue, queue.push(HeldJob::new("a".into())).await.unwrap()).await;
        };
        in_time(worker(&queue, &log, &gate).run_until(scenario)).await.unwrap();
        assert_eq!(public.stats().await.unwrap(), []);

        let state = "SELECT (SELECT count(*) FROM pg_listening_channels())
            + (SELECT count(*) FROM pg_prepared_statements)
            + (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid())
            + (SELECT count(*) FROM pg_settings WHERE source = 'session'
               AND name NOT IN ('application_name', 'client_encoding'))";
        let left: i64 = connect(&url).await.query_typed(state, &[]).await.unwrap()[0].get(0);
        assert_eq!(left, 0);
    }
}
