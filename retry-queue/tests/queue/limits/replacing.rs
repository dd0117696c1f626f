//! `Push::replace`: a waiting twin gets everything of the push.

use retry_queue::{ErrorKind, Filter, Push, Queue, State, Worker, job};

use crate::support::{DAY, HOUR, Log, assert_has, record};

/// It fails if its text says so.
#[job(unique = "order", key = text, tags = [text], handle = job, backoff = "fixed(7d)")]
async fn remind(text: String, #[context] log: &Log) -> anyhow::Result<()> {
    log.add(format_args!("{text} {:?}", job.checkpoint::<u8>()?));
    job.save(&1).await?;
    anyhow::ensure!(text != "fails");
    Ok(())
}

#[job]
async fn plain() {}

fn remind_of(text: &str) -> Push<RemindJob> {
    Push::new(RemindJob::new(text.into()))
}

async fn run(queue: &Queue) -> Vec<String> {
    let log = Log::default();
    Worker::new(queue).register::<RemindJob>().context(log.clone()).drain().await.unwrap();
    log.take()
}

on_each_store! {
    async fn a_retrying_twin_gets_all_of_the_push_and_starts_afresh(place) {
        let queue = place.open_frozen().await;
        let id = queue.push(remind_of("fails").priority(5).meta("old", "1")).await.unwrap();
        assert_eq!(run(&queue).await, ["fails None"]);
        let new = remind_of("new").after(HOUR).priority(-1).meta("new", "2").replace();
        assert_eq!(queue.push(new).await.unwrap(), id);

        let job = record(&queue, id).await;
        assert_eq!((job.state, job.tries, job.priority, job.failures.len()), (State::Queued, 0, -1, 1));
        assert_eq!((job.key.as_deref(), job.due_at), (Some("new"), Some(place.clock.now() + HOUR)));
        assert_eq!(job.meta.keys().collect::<Vec<_>>(), ["new"]);
        for (tag, found) in [("fails", 0), ("new", 1)] {
            assert_eq!(queue.list(Filter::all().tag(tag)).await.unwrap().len(), found);
        }
        assert_eq!(place.texts("SELECT status FROM retry_jobs").await, ["queued"]);
        assert_eq!(run(&queue).await, [""; 0]);
        place.clock.advance(HOUR);
        assert_eq!(run(&queue).await, ["new None"]);
    }

    async fn a_statement_that_puts_a_due_twin_off_takes_effect_before_that_starts(place) {
        let queue = place.open_frozen().await;
        let id = queue.push(remind_of("old")).await.unwrap();
        for text in ["newer", "newest"] {
            place.push_by_statement(&queue.push_statement(remind_of(text).after(DAY).replace()).unwrap()).await;
        }
        assert_eq!(run(&queue).await, [""; 0]);
        place.clock.advance(DAY);
        assert_eq!(run(&queue).await, ["newest None"]);
        assert_eq!(record(&queue, id).await.state, State::Succeeded);
    }

    async fn the_last_replacement_of_a_batch_counts_with_or_without_a_stored_twin(place) {
        let queue = place.open_frozen().await;
        for has_twin in [false, true] {
            let twin = if has_twin { Some(queue.push(remind_of("stored")).await.unwrap()) } else { None };
            let batch = [remind_of("1"), remind_of("2").replace(), remind_of("3").replace(), remind_of("4")];
            let ids = queue.push_all(batch).await.unwrap();
            assert_eq!(ids, [twin.unwrap_or(ids[0]); 4]);
            assert_eq!(run(&queue).await, ["3 None"]);
        }
    }
}

#[tokio::test]
async fn a_job_without_a_unique_value_cannot_replace() {
    let queue = Queue::temporary().await.unwrap();
    let refusal = queue.push(Push::new(PlainJob::new()).replace()).await.unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::InvalidJob);
    assert_has(refusal, "add `unique = …`");
}
