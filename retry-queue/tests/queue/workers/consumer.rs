//! The retry side, its share of the claims, and several stores.

use retry_queue::{Queue, State, Worker, job};

use crate::support::{HOUR, Log, count, record, state_and_tries};

#[job(backoff = "fixed(1h)", attempt = attempt)]
async fn consume(name: String, fails: bool, #[context] log: &Log) -> bool {
    log.add(if attempt.number() > 1 { "retry" } else { &name });
    !fails || attempt.number() > 1
}

#[job(backoff = "none", attempt = attempt)]
fn hopeless(#[context] log: &Log) -> Result<(), &'static str> {
    log.add(format!("{} {}", attempt.number(), attempt.is_last()));
    Err("no")
}

async fn push(queue: &Queue, name: &str, fails: bool, jobs: usize) {
    queue.push_all((0..jobs).map(|_| ConsumeJob::new(name.into(), fails))).await.unwrap();
}

fn consumer(queue: &Queue, log: &Log) -> Worker {
    Worker::new(queue).register::<ConsumeJob>().context(log.clone()).concurrency(1)
}

/// One letter for each job, in the order they ran.
fn initials(log: &Log) -> String {
    log.take().iter().map(|name| &name[..1]).collect()
}

on_each_store! {
    async fn retries_get_a_tenth_while_fresh_work_waits_and_all_when_none_does(place) {
        let (queue, log) = (place.open_frozen().await, Log::default());
        push(&queue, "fails", true, 8).await;
        consumer(&queue, &log).drain().await.unwrap();
        log.take();
        place.clock.advance(2 * HOUR);
        push(&queue, ".", false, 30).await;
        consumer(&queue, &log).drain().await.unwrap();
        assert_eq!(initials(&log), ".........r.........r.........r...rrrrr");
    }

    async fn the_retry_share_can_be_set(place) {
        let (queue, log) = (place.open_frozen().await, Log::default());
        for (share, order) in [(0.0, "...rrr"), (0.5, ".r.r.r"), (1.0, "rrr...")] {
            push(&queue, "fails", true, 3).await;
            consumer(&queue, &log).drain().await.unwrap();
            log.take();
            place.clock.advance(HOUR);
            push(&queue, ".", false, 3).await;
            consumer(&queue, &log).retry_share(share).drain().await.unwrap();
            assert_eq!(initials(&log), order);
        }
    }

    async fn a_job_gives_up_after_100_tries_and_knows_each_number(place) {
        let (queue, log) = (place.open().await, Log::default());
        let id = queue.push(HopelessJob::new()).await.unwrap();
        Worker::new(&queue).register::<HopelessJob>().context(log.clone()).drain().await.unwrap();
        let expected: Vec<_> = (1..=100).map(|n| format!("{n} {}", n == 100)).collect();
        assert_eq!(log.take(), expected);
        assert_eq!(state_and_tries(&queue, id).await, (State::Dead, 100));
        let kept = record(&queue, id).await.failures.into_iter().map(|failure| failure.attempt);
        assert!(kept.eq(91..=100));
    }

    async fn one_worker_serves_several_stores_in_turn(place) {
        let other_place = place.another();
        let (first, second) = (place.open_frozen().await, other_place.open_frozen().await);
        let log = Log::default();
        push(&first, "a", false, 10).await;
        push(&second, "b", true, 4).await;
        consumer(&first, &log).queue(&second).rotate_after(3).drain().await.unwrap();
        assert_eq!(initials(&log), "aaabbbaaabaaaa");
        assert_eq!(count(&first, State::Retrying).await, 0);
        assert_eq!(count(&second, State::Retrying).await, 4);
    }

    async fn a_failing_store_does_not_hold_up_the_others(place) {
        let other_place = place.another();
        let (broken, healthy) = (place.open().await, other_place.open().await);
        let log = Log::default();
        push(&broken, "late", false, 1).await;
        place.sql("ALTER TABLE retry_jobs RENAME TO elsewhere").await;
        push(&healthy, "prompt", false, 1).await;
        let repair = async {
            log.until("prompt").await;
            place.sql("ALTER TABLE elsewhere RENAME TO retry_jobs").await;
            log.until("late").await;
        };
        consumer(&broken, &log).queue(&healthy).run_until(repair).await.unwrap();
        assert_eq!(count(&broken, State::Succeeded).await, 1);
    }
}
