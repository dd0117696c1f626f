//! While a job is unfinished, no twin of it is stored.

use retry_queue::{
    Change, ErrorKind, Filter, ImportIds, JobId, Queue, Relaunch, State, Worker, job,
};

use crate::process::{Process, SingleJob};
use crate::support::{MINUTE, Place, count, eventually, record};

#[job(tries = 1, unique = value)]
async fn failing(value: u32) -> bool {
    value == 0
}

/// Pushes in a transaction of the user's own.
async fn push_by_statement(place: &Place, queue: &Queue, value: u32) -> JobId {
    let push = queue.push_statement(SingleJob::new(value)).unwrap();
    #[cfg(feature = "postgres")]
    if place.is_postgres() {
        let mut client = crate::support::connect(&place.location).await;
        let tx = client.transaction().await.unwrap();
        let id: i64 = tx.query_one(push.sql(), &[&push.parameter()]).await.unwrap().get(0);
        tokio::task::yield_now().await;
        tx.commit().await.unwrap();
        return id.into();
    }
    std::future::ready(()).await;
    place
        .sqlite_connection()
        .query_row(push.sql(), [push.parameter()], |row| row.get::<_, i64>(0))
        .unwrap()
        .into()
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

    async fn processes_and_transactions_that_push_at_once_store_each_job_once(place) {
        let queue = place.open().await;
        let start = || Process::start_with(&place, MINUTE, &["WORKER_PUSHES"]);
        let by_statement = async || {
            let mut ids = Vec::new();
            for value in 0..100 {
                ids.push(push_by_statement(&place, &queue, value).await);
            }
            ids
        };
        let (_a, _b, _c, ids, again) = tokio::join!(start(), start(), start(), by_statement(), by_statement());
        eventually("all have pushed", async || count(&queue, State::Succeeded).await == 3).await;
        assert_eq!(ids, again);
        assert_eq!(count(&queue, State::Queued).await, 100);
        for (value, id) in ids.into_iter().enumerate() {
            assert_eq!(record(&queue, id).await.unique, Some(value.to_string()));
        }
        queue.cancel(State::Queued).await.unwrap();
        let id = push_by_statement(&place, &queue, 7).await;
        assert_eq!((record(&queue, id).await.state, queue.push(SingleJob::new(7)).await.unwrap()), (State::Queued, id));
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
        assert_eq!(queue.apply(Relaunch::new(), State::Dead).await.unwrap(), preview);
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
