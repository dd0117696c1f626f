//! What becomes of twins that are merged, and of pushes that are absorbed.

use retry_queue::{Filter, ImportIds, JobId, Queue, State, Worker, job};

use crate::support::{Gate, HOUR, HeldJob, Log, Place, count, record};

#[job(unique = user, deadline = "1h")]
async fn sync(user: u32) {
    let _ = user;
}

#[job(name = "sync", unique = user)]
async fn older_sync(user: u32, cents: u32) {
    let _ = (user, cents);
}

async fn drain(queue: &Queue) {
    crate::support::in_time(Worker::new(queue).register::<SyncJob>().drain()).await.unwrap();
}

async fn push_twins(place: &Place, queue: &Queue) -> [JobId; 2] {
    let push = queue.push_statement(SyncJob::new(1)).unwrap();
    [place.push_by_statement(&push).await, place.push_by_statement(&push).await]
}

/// A new store with the jobs of `queue`, which have been through JSON as in an export.
async fn copy(place: &Place, queue: &Queue, ids: ImportIds) -> (Place, Queue) {
    let mut other = place.another();
    other.clock = place.clock.clone();
    let copy = other.open_frozen().await;
    if ids == ImportIds::New {
        copy.push(SyncJob::new(0)).await.unwrap();
    }
    let export = serde_json::to_string(&queue.list(Filter::all()).await.unwrap()).unwrap();
    copy.import(serde_json::from_str::<Vec<_>>(&export).unwrap(), ids).await.unwrap();
    (other, copy)
}

#[cfg(feature = "postgres")]
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_merge_keeps_the_row_that_a_foreign_key_names() {
    for on_delete in ["", "ON DELETE CASCADE"] {
        let Some(place) = Place::postgres() else { return };
        let queue = place.open().await;
        let [first, second] = push_twins(&place, &queue).await;
        let orders = format!(
            "CREATE TABLE orders (job bigint REFERENCES retry_jobs {on_delete});
             INSERT INTO orders VALUES ({first}), ({second})"
        );
        place.sql(&orders).await;
        drain(&queue).await;
        assert_eq!(place.texts("SELECT count(*)::text FROM orders").await, ["2"]);
        assert_eq!(record(&queue, second).await.id, first);
    }
}

#[cfg(feature = "postgres")]
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_twin_whose_row_is_locked_holds_up_no_push_and_no_claim() {
    let Some(place) = Place::postgres() else { return };
    let (queue, user) = (place.open().await, crate::support::connect(&place.location).await);
    let [_, second] = push_twins(&place, &queue).await;
    let lock = format!("BEGIN; SELECT FROM retry_jobs WHERE id = {second} FOR SHARE");
    user.batch_execute(&lock).await.unwrap();
    let other = queue.push(SyncJob::new(2)).await.unwrap();
    let worker = Worker::new(&queue).register::<SyncJob>().grace(std::time::Duration::ZERO);
    let scenario = async {
        queue.wait(other).await.unwrap();
        let third = queue.push(SyncJob::new(1)).await.unwrap();
        user.batch_execute("COMMIT").await.unwrap();
        assert_eq!(queue.wait(third).await.unwrap().state, State::Succeeded);
    };
    crate::support::in_time(worker.run_until(scenario)).await.unwrap();
}

#[cfg(feature = "postgres")]
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_cancel_that_waits_for_a_locked_row_holds_up_no_other_job() {
    let Some(place) = Place::postgres() else { return };
    let (queue, user) = (place.open().await, crate::support::connect(&place.location).await);
    let locked = queue.push_after(SyncJob::new(1), HOUR).await.unwrap();
    user.batch_execute("BEGIN; SELECT FROM retry_jobs FOR SHARE").await.unwrap();
    let others = async {
        let waits = "SELECT state FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
        crate::support::eventually("it waits", async || !place.texts(waits).await.is_empty()).await;
        queue.push(SyncJob::new(2)).await.unwrap();
        drain(&queue).await;
        user.batch_execute("COMMIT").await.unwrap();
    };
    let (cancelled, ()) = tokio::join!(queue.cancel(locked), others);
    assert_eq!((cancelled.unwrap(), count(&queue, State::Succeeded).await), (1, 1));
}

on_each_store! {
    async fn a_merged_job_is_not_counted_and_goes_with_its_twin(place) {
        let queue = place.open().await;
        let [first, _] = push_twins(&place, &queue).await;
        drain(&queue).await;
        let listed = queue.list(Filter::all()).await.unwrap();
        assert_eq!((listed.len(), queue.stats().await.unwrap()[0].succeeded), (1, 1));
        queue.purge(first).await.unwrap();
        assert_eq!(place.texts("SELECT kind FROM retry_jobs").await, [""; 0]);
    }

    async fn a_twin_that_does_not_decode_absorbs_nothing_before_a_worker_has_tried_it(place) {
        let queue = place.open_frozen().await;
        let older = queue.push_after(OlderSyncJob::new(1, 5), 10 * HOUR).await.unwrap();
        let pushed = queue.push(SyncJob::new(1)).await.unwrap();
        drain(&queue).await;
        let by_statement = place.push_by_statement(&queue.push_statement(SyncJob::new(1)).unwrap()).await;
        drain(&queue).await;
        for (id, state) in [(older, State::Queued), (pushed, State::Succeeded), (by_statement, State::Succeeded)] {
            assert_eq!(record(&queue, id).await.state, state);
        }
    }

    async fn a_merge_does_not_start_the_deadline_anew(place) {
        let queue = place.open_frozen().await;
        let [first, _] = push_twins(&place, &queue).await;
        place.clock.advance(100 * HOUR);
        drain(&queue).await;
        assert_eq!(record(&queue, first).await.state, State::Dead);
    }

    async fn a_push_that_a_report_absorbs_keeps_its_on_dead(place) {
        #[job(tries = 1, on_dead = |_| RepairJob::new())]
        async fn broken() -> bool {
            false
        }
        #[job(tries = 1, unique = 1, on_dead = |_| SyncJob::new(1))]
        async fn repair() -> bool {
            false
        }

        let queue = place.open().await;
        let broken = queue.push(BrokenJob::new()).await.unwrap();
        Worker::new(&queue).register::<BrokenJob>().drain().await.unwrap();
        let (_place, copy) = copy(&place, &queue, ImportIds::New).await;
        let moved = copy.list(Filter::all()).await.unwrap();
        assert_ne!(moved[1].id, broken);
        assert_eq!(moved[2].on_death_of, Some(moved[1].id));

        queue.push(RepairJob::new()).await.unwrap();
        Worker::new(&queue).register::<RepairJob>().drain().await.unwrap();
        assert_eq!(queue.list(Filter::all().kind("sync")).await.unwrap().len(), 1);
    }

    async fn an_export_carries_merged_ids_and_absorbed_pushes(place) {
        let queue = place.open_frozen().await;
        let [first, second] = push_twins(&place, &queue).await;
        place.clock.advance(2 * HOUR);
        assert_eq!(queue.push(SyncJob::new(1)).await.unwrap(), first);
        let (_place, copy) = copy(&place, &queue, ImportIds::Keep).await;
        assert!(copy.push(SyncJob::new(2)).await.unwrap() > second);
        drain(&copy).await;
        let job = record(&copy, second).await;
        assert_eq!((job.id, job.state), (first, State::Succeeded));
    }

    async fn an_export_carries_the_cancel_of_a_running_job(place) {
        let (queue, log, gate) = (place.open().await, Log::default(), Gate::default());
        let id = queue.push(HeldJob::new("a".into())).await.unwrap();
        let worker = Worker::new(&queue).register::<HeldJob>().context(log).context(gate.clone());
        let scenario = async {
            crate::support::eventually("it runs", async || count(&queue, State::Running).await == 1).await;
            queue.cancel(id).await.unwrap();
            let (_place, copy) = copy(&place, &queue, ImportIds::Keep).await;
            assert_eq!(record(&copy, id).await.state, State::Cancelled);
            gate.open();
        };
        worker.lease(HOUR).run_until(scenario).await.unwrap();
    }
}
