//! What holds a whole kind back: a pause, or its rate.

use std::time::Duration;

use retry_queue::{Filter, Job, State, Worker, job};

use crate::process::{Process, RatedJob};
use crate::support::{Gate, HOUR, HeldJob, Log, MINUTE, assert_unharmed, count, eventually};

#[job(key = "shared")]
async fn other() {}

#[job(key = "shared", rate = "1/h")]
async fn hourly() {}

#[cfg(feature = "postgres")]
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_rate_is_counted_from_when_a_distant_worker_starts_its_job() {
    #[job(rate = "1/h")]
    async fn stamped() {}

    let Some((place, relay, url)) = crate::support::Place::behind_relay() else { return };
    let (near, far) = (place.open().await, retry_queue::Queue::open(url).await.unwrap());
    let id = near.push(StampedJob::new()).await.unwrap();
    relay.set_latency(Duration::from_millis(200));
    Worker::new(&far).register::<StampedJob>().run_until(near.wait(id)).await.unwrap();
    let job = near.wait(id).await.unwrap();
    let claimed_at = job.started_at.unwrap().duration_since(std::time::UNIX_EPOCH).unwrap();
    let next_start =
        place.texts("SELECT next_start::text FROM retry_kinds").await[0].parse().unwrap();
    // A claim takes more than four round trips.
    assert!(Duration::from_micros(next_start) > claimed_at + HOUR + Duration::from_millis(800));
}

on_each_store! {
    async fn workers_that_disagree_on_a_rate_are_no_faster_than_the_faster(place) {
        #[job(name = "paced", rate = "1/m")]
        async fn slow() {}
        #[job(name = "paced", rate = "10/m")]
        async fn fast() {}

        let queue = place.open_frozen().await;
        queue.push_all((0..30).map(|_| SlowJob::new())).await.unwrap();
        for _ in 0..10 {
            for worker in [Worker::new(&queue).register::<SlowJob>(), Worker::new(&queue).register::<FastJob>()] {
                let marker = queue.push(OtherJob::new()).await.unwrap();
                worker.register::<OtherJob>().run_until(queue.wait(marker)).await.unwrap();
            }
            place.clock.advance(Duration::from_secs(3));
        }
        assert_eq!(queue.list(Filter::all().kind("paced").state(State::Succeeded)).await.unwrap().len(), 5);
    }

    async fn a_pause_stops_claims_and_nothing_else(place) {
        let (queue, log, gate) = (place.open().await, Log::default(), Gate::default());
        let worker = || Worker::new(&queue).register::<HeldJob>().register::<OtherJob>().context(log.clone()).context(gate.clone());
        let running = queue.push(HeldJob::new("running".into())).await.unwrap();
        let operator = async {
            log.until("running").await;
            assert_eq!((queue.pause("held").await.unwrap(), queue.pause("held").await.unwrap()), (true, false));
            queue.push(HeldJob::new("later".into())).await.unwrap();
            queue.push(OtherJob::new()).await.unwrap();
            gate.open();
        };
        tokio::join!(worker().drain(), operator).0.unwrap();
        assert_unharmed(&queue, running).await;
        assert_eq!((count(&queue, State::Succeeded).await, log.take()), (2, vec!["running".to_owned()]));
        let stats = queue.stats().await.unwrap().remove(0);
        assert_eq!((stats.paused, stats.queued, stats.lag), (true, 1, Duration::ZERO));

        assert_eq!((queue.resume("held").await.unwrap(), queue.resume("held").await.unwrap()), (true, false));
        worker().drain().await.unwrap();
        assert_eq!(log.take(), ["later"]);
    }

    async fn a_rate_holds_across_processes_and_a_kill(place) {
        let (queue, lease) = (place.open().await, Duration::from_secs(1));
        let (killed, _a, _b) = tokio::join!(Process::start(&place, lease), Process::start(&place, lease), Process::start(&place, lease));
        queue.push_all((0..40).map(|_| RatedJob::new())).await.unwrap();
        eventually("some ran", async || count(&queue, State::Succeeded).await >= 10).await;
        drop(killed);
        eventually("all ran", async || count(&queue, State::Succeeded).await == 40).await;
        let mut starts: Vec<_> = queue.list(Filter::all()).await.unwrap().iter().map(|job| job.started_at.unwrap()).collect();
        starts.sort();
        // By the store's own clock. A start may make up for 20 ms that the one before it was late.
        for (gaps, window) in [1, 10, 39].into_iter().flat_map(|gaps| starts.windows(gaps + 1).map(move |it| (gaps, it))) {
            let span = window[gaps].duration_since(window[0]).unwrap().as_millis();
            assert!(span + 20 >= 50 * gaps as u128, "{gaps} gaps in {span} ms");
        }
    }

    async fn jobs_that_wait_for_their_rate_hold_no_place_or_key_and_are_no_lag(place) {
        let queue = place.open_frozen().await;
        let ids = queue.push_all((0..3).map(|_| HourlyJob::new())).await.unwrap();
        let others = queue.push_all((0..3).map(|_| OtherJob::new())).await.unwrap();
        let watch = async {
            queue.wait(others[2]).await.unwrap();
            place.clock.advance(30 * MINUTE);
            let stats = queue.stats().await.unwrap().remove(0);
            assert_eq!((&*stats.kind, stats.queued, stats.lag), (HourlyJob::NAME, 2, Duration::ZERO));
            place.clock.advance(10 * HOUR);
            assert_unharmed(&queue, ids[1]).await;
        };
        Worker::new(&queue).register::<HourlyJob>().register::<OtherJob>().concurrency(1).run_until(watch).await.unwrap();
        assert_eq!(count(&queue, State::Queued).await, 1, "an idle time was made up for");
    }
}
