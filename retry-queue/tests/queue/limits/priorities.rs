//! Of the jobs that may start, a higher priority goes first.

use retry_queue::{Filter, Push, Queue, Worker, job};

use crate::support::{Gate, HOUR, HeldJob, Log, eventually};

#[job]
async fn newsletter(#[context] log: &Log) {
    log.add("newsletter");
}

#[job(priority = 10)]
async fn reset(#[context] log: &Log) {
    log.add("reset");
}

#[job(priority = level, key = "mailer")]
async fn keyed(level: i16, #[context] log: &Log) {
    log.add(level);
}

async fn run(queue: &Queue) -> Vec<String> {
    let log = Log::default();
    let worker = Worker::new(queue)
        .register::<NewsletterJob>()
        .register::<ResetJob>()
        .register::<KeyedJob>();
    worker.context(log.clone()).concurrency(1).drain().await.unwrap();
    log.take()
}

on_each_store! {
    async fn higher_goes_first_across_kinds_and_under_a_key_however_it_was_pushed(place) {
        let queue = place.open_frozen().await;
        queue.push(Push::new(ResetJob::new()).priority(-1)).await.unwrap();
        queue.push_all([NewsletterJob::new(), NewsletterJob::new()]).await.unwrap();
        queue.push_all([i16::MIN, 5].map(KeyedJob::new)).await.unwrap();
        place.push_by_statement(&queue.push_statement(ResetJob::new()).unwrap()).await;
        place.push_by_statement(&queue.push_statement(KeyedJob::new(i16::MAX)).unwrap()).await;
        assert_eq!(queue.list(Filter::all().priority(-1).priority(10)).await.unwrap().len(), 2);
        assert_eq!(run(&queue).await, ["32767", "reset", "5", "newsletter", "newsletter", "reset", "-32768"]);
    }

    async fn an_urgent_job_never_starts_before_it_is_due_and_then_passes_the_backlog(place) {
        let queue = place.open_frozen().await;
        queue.push(Push::new(ResetJob::new()).at(place.clock.now() + HOUR)).await.unwrap();
        queue.push(NewsletterJob::new()).await.unwrap();
        assert_eq!(run(&queue).await, ["newsletter"]);
        queue.push(NewsletterJob::new()).await.unwrap();
        place.clock.advance(HOUR);
        assert_eq!(run(&queue).await, ["reset", "newsletter"]);
    }

    async fn an_urgent_job_passes_thousands_of_its_kind_that_fell_due_just_before_it(place) {
        let (queue, log, gate) = (place.open_frozen().await, Log::default(), Gate::default());
        let push = |name: &str| Push::new(HeldJob::new(name.into())).after(HOUR);
        queue.push_all((0..5000).map(|_| push("bulk")).chain([push("urgent").priority(1)])).await.unwrap();
        place.clock.advance(HOUR);
        let worker = Worker::new(&queue).register::<HeldJob>().context(log.clone()).context(gate).concurrency(1);
        let first_start = eventually("a start", async || !log.entries().is_empty());
        worker.grace(std::time::Duration::ZERO).run_until(first_start).await.unwrap();
        assert_eq!(log.take(), ["urgent"]);
    }

    async fn a_time_is_kept_by_both_ways_to_push_and_one_that_has_passed_means_now(place) {
        let (queue, now) = (place.open_frozen().await, place.clock.now());
        for (time, due) in [(now + HOUR, now + HOUR), (now - HOUR, now)] {
            let push = || Push::new(NewsletterJob::new()).at(time);
            let by_statement = place.push_by_statement(&queue.push_statement(push()).unwrap()).await;
            for id in [queue.push(push()).await.unwrap(), by_statement] {
                assert_eq!(queue.get(id).await.unwrap().unwrap().due_at, Some(due));
            }
        }
        let scheduled = Worker::new(&queue).every(HOUR, Push::new(NewsletterJob::new()).at(now));
        crate::support::assert_has(scheduled.drain().await.unwrap_err(), "remove `at`");
    }
}
