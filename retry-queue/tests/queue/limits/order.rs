//! `ordered`: the jobs of one kind and key start in the order of their pushes.

use retry_queue::{Filter, ImportIds, JobId, Push, Queue, State, Worker, job};

use crate::support::{HOUR, Log, record};

/// Its first tries fail.
#[job(key = customer, ordered, tries = 2, backoff = "fixed(1h)", attempt = attempt)]
async fn deliver(customer: char, event: u32, failures: u32, #[context] log: &Log) -> bool {
    log.add(format_args!("{customer}{event}"));
    attempt.number() > failures
}

#[job(key = 'a')]
async fn other_kind(#[context] log: &Log) {
    log.add("other");
}

async fn run(queue: &Queue) -> String {
    let log = Log::default();
    let worker = Worker::new(queue).register::<DeliverJob>().register::<OtherKindJob>();
    worker.context(log.clone()).concurrency(1).drain().await.unwrap();
    log.take().join(" ")
}

/// Events of `a` from 1, each with so many failures.
async fn push<const N: usize>(queue: &Queue, failures: [u32; N]) -> Vec<JobId> {
    let jobs = (1..).zip(failures).map(|(event, failures)| DeliverJob::new('a', event, failures));
    queue.push_all(jobs).await.unwrap()
}

on_each_store! {
    async fn a_retry_holds_back_its_own_kind_and_key_and_no_other(place) {
        let queue = place.open_frozen().await;
        push(&queue, [1, 0]).await;
        queue.push(Push::new(DeliverJob::new('a', 3, 0)).priority(9)).await.unwrap();
        queue.push(DeliverJob::new('b', 1, 0)).await.unwrap();
        queue.push(OtherKindJob::new()).await.unwrap();
        assert_eq!(run(&queue).await, "a1 b1 other");
        let stats = queue.stats().await.unwrap().remove(0);
        assert_eq!((stats.queued, stats.retrying, stats.succeeded, stats.lag.as_secs()), (2, 1, 1, 0));
        place.clock.advance(HOUR);
        assert_eq!(run(&queue).await, "a1 a2 a3");
    }

    async fn a_delayed_job_holds_back_the_later_ones_however_each_was_pushed(place) {
        let queue = place.open_frozen().await;
        let event = |number| Push::new(DeliverJob::new('a', number, 0));
        place.push_by_statement(&queue.push_statement(event(1).after(HOUR)).unwrap()).await;
        place.push_by_statement(&queue.push_statement(event(2)).unwrap()).await;
        assert_eq!((run(&queue).await.as_str(), queue.stats().await.unwrap()[0].queued), ("", 2));
        queue.push(event(3)).await.unwrap();
        place.push_by_statement(&queue.push_statement(event(4)).unwrap()).await;
        place.clock.advance(HOUR);
        assert_eq!(run(&queue).await, "a1 a2 a3 a4");
    }

    async fn a_dead_or_cancelled_job_holds_back_none_and_goes_last_if_relaunched(place) {
        let queue = place.open_frozen().await;
        let ids = push(&queue, [2, 0, 0, 1, 0]).await;
        assert_eq!(run(&queue).await, "a1");
        assert_eq!(queue.cancel(ids[2]).await.unwrap(), 1);
        assert_eq!(record(&queue, ids[2]).await.state, State::Cancelled);
        place.clock.advance(HOUR);
        assert_eq!(run(&queue).await, "a1 a2 a4");

        // The one that is retrying keeps its place.
        assert_eq!(queue.relaunch(Filter::all().ids(ids.clone())).await.unwrap(), 3);
        queue.push(DeliverJob::new('a', 6, 0)).await.unwrap();
        assert_eq!(run(&queue).await, "a4");
        queue.cancel(ids[3]).await.unwrap();
        assert_eq!(run(&queue).await, "a5 a1");
        queue.cancel(ids[0]).await.unwrap();
        assert_eq!(run(&queue).await, "a3 a6");
    }

    async fn an_export_keeps_the_order_with_the_same_ids_or_new_ones(place) {
        let queue = place.open_frozen().await;
        let ids = push(&queue, [0, 0, 0]).await;
        queue.cancel(ids[0]).await.unwrap();
        queue.relaunch(ids[0]).await.unwrap();
        let export = serde_json::to_string(&queue.list(Filter::all()).await.unwrap()).unwrap();
        for ids in [ImportIds::Keep, ImportIds::New] {
            let other = place.another();
            let queue = other.open_frozen().await;
            queue.import(serde_json::from_str::<Vec<_>>(&export).unwrap(), ids).await.unwrap();
            queue.push(DeliverJob::new('a', 4, 0)).await.unwrap();
            assert_eq!(run(&queue).await, "a2 a3 a1 a4", "{ids:?}");
        }
    }

    async fn a_job_that_is_deleted_behind_the_queues_back_holds_back_none(place) {
        let queue = place.open_frozen().await;
        let ids = push(&queue, [0, 0, 0, 0]).await;
        place.sql(&format!("DELETE FROM retry_jobs WHERE id IN ({}, {})", ids[0], ids[2])).await;
        assert_eq!(run(&queue).await, "a2 a4");
    }
}

#[cfg(feature = "postgres")]
#[tokio::test]
async fn an_open_transaction_with_an_earlier_push_holds_back_none_and_loses_nothing() {
    let Some(place) = crate::support::Place::postgres() else { return };
    let (queue, mut client) =
        (place.open_frozen().await, crate::support::connect(&place.location).await);
    let (slow, push) = (
        client.transaction().await.unwrap(),
        queue.push_statement(DeliverJob::new('a', 1, 0)).unwrap(),
    );
    slow.query_one(push.sql(), &[&push.parameter()]).await.unwrap();
    queue.push(DeliverJob::new('a', 2, 1)).await.unwrap();
    assert_eq!(run(&queue).await, "a2");

    slow.commit().await.unwrap();
    queue.push(DeliverJob::new('a', 3, 0)).await.unwrap();
    assert_eq!(run(&queue).await, "");
    place.clock.advance(HOUR);
    assert_eq!(run(&queue).await, "a2 a1 a3");
}
