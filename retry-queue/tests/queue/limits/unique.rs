//! After a push, a run with its unique value starts. A waiting twin absorbs the push, and a running one does not.

use retry_queue::{Change, ErrorKind, Filter, ImportIds, Queue, Relaunch, State, Worker, job};

use crate::process::{Process, SingleJob};
use crate::support::{
    Gate, HOUR, Log, MINUTE, assert_unharmed, count, eventually, record, state_and_tries,
};

#[job(tries = 1, unique = value)]
async fn failing(value: u32) -> bool {
    value == 0
}

/// Fails while the log says "broken".
#[job(unique = "doc", backoff = "fixed(1h)", deadline = "1d")]
async fn reindex(edit: u32, #[context] log: &Log, #[context] gate: &Gate) -> bool {
    log.add(format!("began {edit}"));
    gate.pass().await;
    log.add(format!("ended {edit}"));
    !log.entries().contains(&"broken".to_owned())
}

fn indexer(queue: &Queue, log: &Log, gate: &Gate) -> Worker {
    Worker::new(queue).register::<ReindexJob>().context(log.clone()).context(gate.clone())
}

fn open_gate() -> Gate {
    let gate = Gate::default();
    gate.open();
    gate
}

#[cfg(feature = "postgres")]
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn open_transactions_that_have_pushed_hold_up_nothing_and_lose_no_run() {
    use crate::support::{Place, connect, in_time};

    #[job(tries = 1, on_dead = |_| SingleJob::new(1))]
    async fn doomed() -> bool {
        false
    }

    let Some(place) = Place::postgres() else { return };
    let queue = place.open_frozen().await;
    queue.push(SingleJob::new(3)).await.unwrap();
    let users = [connect(&place.location).await, connect(&place.location).await];
    for user in &users {
        user.batch_execute("BEGIN; SET lock_timeout = '10s'").await.unwrap();
    }
    // In opposite orders.
    for (user, value) in [(0, 1), (1, 2), (0, 2), (1, 1), (0, 3)] {
        let push = queue.push_statement(SingleJob::new(value)).unwrap();
        users[user].execute(push.sql(), &[&push.parameter()]).await.unwrap();
    }
    let drain = || {
        let worker = Worker::new(&queue).register::<SingleJob>().register::<DoomedJob>();
        in_time(worker.every(HOUR, SingleJob::new(2)).drain())
    };
    drain().await.unwrap();
    queue.push(DoomedJob::new()).await.unwrap();
    place.clock.advance(HOUR);
    drain().await.unwrap();
    assert_eq!(count(&queue, State::Succeeded).await, 3);

    for user in &users {
        user.batch_execute("COMMIT").await.unwrap();
    }
    drain().await.unwrap();
    assert_eq!(count(&queue, State::Succeeded).await, 6);
}

on_each_store! {
    async fn a_push_returns_the_unfinished_twin_and_stores_a_new_job_after_it(place) {
        let queue = place.open().await;
        let ids = queue.push_all([1, 2, 1].map(FailingJob::new)).await.unwrap();
        assert_eq!(ids[0], ids[2]);
        assert_eq!(queue.push_after(FailingJob::new(2), MINUTE).await.unwrap(), ids[1]);
        assert!(!ids.contains(&queue.push(SingleJob::new(1)).await.unwrap()), "kinds share values");
        Worker::new(&queue).register::<FailingJob>().drain().await.unwrap();
        assert!(!ids.contains(&queue.push(FailingJob::new(1)).await.unwrap()));
        assert_eq!(queue.list(Filter::all()).await.unwrap().len(), 4);
    }

    async fn processes_and_transactions_that_push_at_once_run_each_job_once(place) {
        let queue = place.open().await;
        let start = || Process::start_with(&place, MINUTE, &["WORKER_PUSHES"]);
        let by_statement = async || {
            let mut ids = Vec::new();
            for value in 0..100 {
                ids.push(place.push_by_statement(&queue.push_statement(SingleJob::new(value)).unwrap()).await);
            }
            ids
        };
        let (_a, _b, _c, ids, again) = tokio::join!(start(), start(), start(), by_statement(), by_statement());
        eventually("all have pushed", async || count(&queue, State::Succeeded).await == 3).await;
        Worker::new(&queue).register::<SingleJob>().drain().await.unwrap();
        assert_eq!(queue.list(Filter::all().kind("single")).await.unwrap().len(), 100);
        for (value, (id, twin)) in ids.into_iter().zip(again).enumerate() {
            let job = queue.wait(id).await.unwrap();
            assert_eq!((job.id, job.unique), (record(&queue, twin).await.id, Some(value.to_string())));
        }
    }

    async fn pushes_during_a_run_make_one_more_run_after_it(place) {
        let (queue, log, gate) = (place.open().await, Log::default(), Gate::default());
        let first = queue.push(ReindexJob::new(1)).await.unwrap();
        let edit = async {
            log.until("began 1").await;
            let second = queue.push(ReindexJob::new(2)).await.unwrap();
            assert_ne!(second, first);
            // The worker has seen the twin by the time that it has run a later job.
            assert_unharmed(&queue, queue.push(FailingJob::new(0)).await.unwrap()).await;
            assert_eq!(queue.push(ReindexJob::new(3)).await.unwrap(), second);
            gate.open();
        };
        tokio::join!(indexer(&queue, &log, &gate).register::<FailingJob>().drain(), edit).0.unwrap();
        assert_eq!(log.take(), ["began 1", "ended 1", "began 2", "ended 2"]);
    }

    async fn a_job_pushes_its_own_next_run(place) {
        #[job(unique = "chain", handle = job)]
        async fn countdown(left: u32) -> Result<(), retry_queue::Error> {
            if left > 0 {
                job.queue().unwrap().push(CountdownJob::new(left - 1)).await?;
            }
            Ok(())
        }

        let queue = place.open().await;
        queue.push(CountdownJob::new(4)).await.unwrap();
        Worker::new(&queue).register::<CountdownJob>().drain().await.unwrap();
        assert_eq!(count(&queue, State::Succeeded).await, 5);
    }

    async fn a_running_job_that_is_cancelled_and_pushed_again_runs_again(place) {
        let (queue, log, gate) = (place.open().await, Log::default(), Gate::default());
        let first = queue.push(ReindexJob::new(1)).await.unwrap();
        let scenario = async {
            log.until("began 1").await;
            queue.cancel(first).await.unwrap();
            queue.push(ReindexJob::new(2)).await.unwrap();
            queue.wait(first).await.unwrap();
            gate.open();
        };
        tokio::join!(indexer(&queue, &log, &gate).lease(MINUTE / 20).drain(), scenario).0.unwrap();
        assert_eq!(log.take(), ["began 1", "began 2", "ended 2"]);
    }

    async fn a_queued_job_takes_the_earlier_time_and_a_retrying_one_keeps_its_back_off(place) {
        let (queue, log) = (place.open_frozen().await, Log::default());
        let id = queue.push_after(ReindexJob::new(1), 2 * HOUR).await.unwrap();
        let due_at = async || record(&queue, id).await.due_at.unwrap();
        for (delay, expected) in [(HOUR, HOUR), (3 * HOUR, HOUR)] {
            assert_eq!(queue.push_after(ReindexJob::new(2), delay).await.unwrap(), id);
            assert_eq!(due_at().await, place.clock.now() + expected);
        }
        place.push_by_statement(&queue.push_statement(ReindexJob::new(3)).unwrap()).await;
        log.add("broken");
        indexer(&queue, &log, &open_gate()).drain().await.unwrap();
        assert_eq!(log.take(), ["broken", "began 1", "ended 1"]);
        assert_eq!(queue.push(ReindexJob::new(4)).await.unwrap(), id);
        assert_eq!(due_at().await, place.clock.now() + HOUR);
    }

    async fn a_job_that_goes_to_retry_takes_in_its_twin_whose_id_then_leads_to_it(place) {
        let (queue, log, gate) = (place.open_frozen().await, Log::default(), Gate::default());
        let first = queue.push(ReindexJob::new(1)).await.unwrap();
        log.add("broken");
        let edit = async {
            log.until("began 1").await;
            let second = queue.push(ReindexJob::new(2)).await.unwrap();
            gate.open();
            second
        };
        let second = tokio::join!(indexer(&queue, &log, &gate).drain(), edit).1;
        assert_eq!((record(&queue, second).await.id, state_and_tries(&queue, second).await), (first, (State::Retrying, 1)));
        assert_eq!(queue.stats().await.unwrap()[0].queued, 0);
        assert_eq!(queue.cancel(second).await.unwrap(), 1);
        assert_eq!(queue.wait(second).await.unwrap().state, State::Cancelled);
        queue.purge(first).await.unwrap();
        assert_eq!(queue.get(second).await.unwrap(), None);
        assert_eq!(place.texts("SELECT 'left' FROM retry_merges").await, [""; 0]);
    }

    async fn a_push_is_not_lost_to_the_deadline_of_the_job_that_absorbed_it(place) {
        let (queue, log) = (place.open_frozen().await, Log::default());
        queue.push(ReindexJob::new(1)).await.unwrap();
        place.clock.advance(23 * HOUR);
        let id = queue.push(ReindexJob::new(2)).await.unwrap();
        place.clock.advance(2 * HOUR);
        indexer(&queue, &log, &open_gate()).drain().await.unwrap();
        assert_unharmed(&queue, id).await;
    }

    async fn twins_that_a_relaunch_skips_take_no_place_in_its_spread(place) {
        let queue = place.open_frozen().await;
        place.add_dead_jobs(1505).await;
        place.sql("UPDATE retry_jobs SET unique_value = 'same' WHERE id <= 1501").await;
        let changed = queue.apply(Relaunch::new().spread(10 * MINUTE), Filter::all()).await.unwrap();
        assert_eq!((changed.count, changed.skipped), (5, 1500));
        let due_times: Vec<_> = queue.list(State::Queued).await.unwrap().iter().map(|job| job.due_at.unwrap()).collect();
        assert_eq!(due_times, [0, 2, 4, 6, 8].map(|minutes| place.clock.now() + minutes * MINUTE));
    }

    async fn a_relaunch_that_would_make_a_twin_skips_the_job_and_says_so(place) {
        let queue = place.open().await;
        for _ in 0..2 {
            queue.push_all([1, 2].map(FailingJob::new)).await.unwrap();
            Worker::new(&queue).register::<FailingJob>().drain().await.unwrap();
        }
        queue.push(FailingJob::new(1)).await.unwrap();
        let preview = queue.preview(Relaunch::new(), State::Dead).await.unwrap();
        assert_eq!((preview.count, preview.skipped), (1, 3));
        let applied = queue.apply(Relaunch::new(), State::Dead).await.unwrap();
        assert_eq!((applied.kinds, applied.skipped), (preview.kinds, preview.skipped));
        assert_eq!(queue.push(FailingJob::new(2)).await.unwrap(), 2.into());
        // The finished twins take no value with them.
        assert_eq!(queue.apply(Change::Purge, Filter::all()).await.unwrap().count, 3);
        assert_eq!(queue.push(FailingJob::new(2)).await.unwrap(), 2.into());
    }

    async fn an_import_that_would_make_a_twin_is_refused(place) {
        let queue = place.open().await;
        let id = queue.push(FailingJob::new(1)).await.unwrap();
        let records = queue.list(id).await.unwrap();
        let checked = queue.preview_import(records.clone(), ImportIds::New).await.unwrap_err();
        assert_eq!(checked.kind(), ErrorKind::NotUnique(id));
        assert_eq!(queue.import(records, ImportIds::New).await.unwrap_err().kind(), checked.kind());
    }
}
