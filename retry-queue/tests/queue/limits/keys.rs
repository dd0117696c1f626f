//! Order, keys, and waiting for a result. `chaos` has keys across processes.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use retry_queue::{ErrorKind, Filter, Queue, State, Worker, job};
use tokio::sync::Semaphore;

use crate::support::{HOUR, Log, MINUTE, count, eventually, record};

#[derive(Clone, Default)]
struct Hosts(Arc<Mutex<HashSet<String>>>);

#[job(tries = 1, key = host)]
async fn fetch(
    host: String,
    page: u32,
    #[context] log: &Log,
    #[context] busy: &Hosts,
) -> Option<u32> {
    busy.0.lock().unwrap().insert(host.clone()).then_some(())?;
    log.add(format!("{host}{page}"));
    tokio::time::sleep(Duration::from_millis(2)).await;
    busy.0.lock().unwrap().remove(&host);
    Some(page * 2)
}

/// Holds its key until the gate opens.
#[job(key = host)]
async fn hold(host: String, #[context] log: &Log, #[context] gate: &Arc<Semaphore>) {
    log.add(format!("holding {host}"));
    drop(gate.acquire().await);
}

#[job(backoff = "fixed(1h)", key = "a")]
async fn flaky() -> bool {
    false
}

fn page(host: &str, page: u32) -> FetchJob {
    FetchJob::new(host.into(), page)
}

fn crawler(queue: &Queue, log: &Log) -> Worker {
    Worker::new(queue).register::<FetchJob>().context(log.clone()).context(Hosts::default())
}

on_each_store! {
    async fn jobs_run_in_order_of_due_time(place) {
        let (queue, log) = (place.open_frozen().await, Log::default());
        for (host, minutes) in [("a", 3), ("b", 1), ("a", 4), ("c", 0), ("a", 2)] {
            queue.push_after(page(host, minutes), minutes * MINUTE).await.unwrap();
        }
        place.clock.advance(HOUR);
        crawler(&queue, &log).concurrency(1).drain().await.unwrap();
        assert_eq!(log.take(), ["c0", "b1", "a2", "a3", "a4"]);
    }

    async fn workers_never_run_two_jobs_of_one_host_and_keep_each_hosts_order(place) {
        let (queue, log, busy) = (place.open().await, Log::default(), Hosts::default());
        let pages = (10..40).flat_map(|number| ["a", "b", "c"].map(|host| page(host, number)));
        queue.push_all(pages).await.unwrap();
        let worker = async || crawler(&place.open().await, &log).context(busy.clone()).drain().await;
        tokio::try_join!(worker(), worker(), worker()).unwrap();
        assert_eq!(count(&queue, State::Succeeded).await, 90);
        for host in ["a", "b", "c"] {
            assert!(log.entries().iter().filter(|entry| entry.starts_with(host)).is_sorted());
        }
    }

    async fn a_crowd_behind_a_busy_key_holds_up_no_one_else(place) {
        let (queue, log) = (place.open().await, Log::default());
        let gate = Arc::new(Semaphore::new(0));
        queue.push(HoldJob::new("a".into())).await.unwrap();
        queue.push_all((0..2000).map(|number| page("a", number))).await.unwrap();
        // As if they had come due later, so that a claim must line them up.
        place.sql("UPDATE retry_waiting SET line = 'later' WHERE job > 500").await;
        let other = queue.push(page("b", 1)).await.unwrap();
        let scenario = async {
            queue.wait(other).await.unwrap();
            assert_eq!(log.take().len(), 2);
            gate.close();
            log.until("a2").await;
        };
        let worker = crawler(&queue, &log).register::<HoldJob>().context(gate.clone());
        worker.concurrency(2).run_until(scenario).await.unwrap();
        assert_eq!(log.take()[..3], ["a0", "a1", "a2"]);
    }

    async fn a_key_is_free_while_its_job_waits_to_retry(place) {
        let (queue, log) = (place.open().await, Log::default());
        queue.push(FlakyJob::new()).await.unwrap();
        queue.push(page("a", 1)).await.unwrap();
        crawler(&queue, &log).register::<FlakyJob>().drain().await.unwrap();
        assert_eq!(log.take(), ["a1"]);
    }

    async fn a_job_of_an_unknown_kind_does_not_block_its_key(place) {
        let (queue, log) = (place.open().await, Log::default());
        queue.push(FlakyJob::new()).await.unwrap();
        queue.push_all([page("a", 1), page("a", 2)]).await.unwrap();
        crawler(&queue, &log).drain().await.unwrap();
        assert_eq!(log.take(), ["a1", "a2"]);
    }

    async fn cancelling_the_first_in_a_keys_line_lets_the_next_run(place) {
        let (queue, log) = (place.open().await, Log::default());
        let ids = queue.push_all([1, 2, 3].map(|number| page("a", number))).await.unwrap();
        queue.cancel(ids[0]).await.unwrap();
        crawler(&queue, &log).drain().await.unwrap();
        assert_eq!(log.take(), ["a2", "a3"]);
    }

    async fn cancelling_a_running_job_drops_it_and_then_frees_its_key(place) {
        let (queue, log) = (place.open().await, Log::default());
        let held = queue.push(HoldJob::new("a".into())).await.unwrap();
        let scenario = async {
            log.until("holding a").await;
            let next = queue.push(page("a", 1)).await.unwrap();
            assert_eq!(queue.cancel(held).await.unwrap(), 1);
            assert_eq!(queue.cancel(held).await.unwrap(), 0);
            let next = queue.wait(next).await.unwrap();
            let held = record(&queue, held).await;
            assert_eq!((held.state, next.state), (State::Cancelled, State::Succeeded));
            assert!(held.finished_at <= next.started_at);
        };
        let worker = crawler(&queue, &log).register::<HoldJob>().context(Arc::new(Semaphore::new(0)));
        worker.lease(Duration::from_secs(3)).run_until(scenario).await.unwrap();
    }

    async fn no_job_is_stranded_by_any_mix_of_pushes_cancels_and_relaunches(place) {
        let (queue, log) = (place.open().await, Log::default());
        let mut random = fastrand::Rng::with_seed(5);
        let scenario = async {
            for number in 1..=150 {
                let host = random.choice(["a", "b"]).unwrap();
                let delay = Duration::from_millis(random.choice([0, 0, 5]).unwrap());
                queue.push_after(page(host, number), delay).await.unwrap();
                let recent = Filter::all().id(i64::from(number.saturating_sub(random.u32(..4))).into());
                match random.u8(..4) {
                    0 => drop(queue.cancel(recent).await.unwrap()),
                    1 => drop(queue.relaunch(State::Cancelled).await.unwrap()),
                    _ => {}
                }
            }
            eventually("all finish", async || {
                queue.list(Filter::all()).await.unwrap().iter().all(|job| job.state.is_finished())
            })
            .await;
        };
        crawler(&queue, &log).run_until(scenario).await.unwrap();
        assert_eq!(count(&queue, State::Dead).await, 0);
    }

    async fn a_caller_waits_for_a_result_from_another_connection(place) {
        let (caller, queue) = (place.open().await, place.open().await);
        let ask = async {
            let id = caller.push(page("a", 21)).await.unwrap();
            assert_eq!(caller.wait(id).await.unwrap().result.decode::<u32>().unwrap(), 42);
        };
        crawler(&queue, &Log::default()).run_until(ask).await.unwrap();
        let missing = caller.wait(99.into()).await.unwrap_err();
        assert_eq!(missing.kind(), ErrorKind::NotFound(99.into()));
    }
}
