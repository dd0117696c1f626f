//! A job's deadline, and postponement by `decide`.

use retry_core::{Decision, StopReason};
use retry_queue::{Filter, Job, JobId, Queue, State, Worker, job};

use crate::support::{DAY, HOUR, Log, Place, record, state_and_tries};

#[job(deadline = "1d", backoff = "fixed(10h)")]
async fn failing(#[context] log: &Log) -> bool {
    log.add("tried");
    false
}

#[job(tries = 1, deadline = "1d", handle = job, decide = |_, _| Decision::Postpone(10 * HOUR))]
async fn waiting(#[context] log: &Log) -> Result<(), String> {
    log.add(job.postponement().map_or(0, |it| it.count));
    Err("part 3 is not there".into())
}

async fn drain<J: Job>(queue: &Queue, log: &Log) {
    Worker::new(queue).register::<J>().context(log.clone()).drain().await.unwrap();
}

async fn run_to_its_end<J: Job>(place: &Place, queue: &Queue, id: JobId, log: &Log) {
    while let Some(due_at) = record(queue, id).await.due_at {
        place.clock.advance(due_at.duration_since(place.clock.now()).unwrap());
        drain::<J>(queue, log).await;
    }
}

on_each_store! {
    async fn the_deadline_counts_from_when_the_job_falls_due_after_its_push_or_relaunch(place) {
        let (queue, log) = (place.open_frozen().await, Log::default());
        let id = queue.push_after(FailingJob::new(), 7 * DAY).await.unwrap();
        for _ in 0..2 {
            run_to_its_end::<FailingJob>(&place, &queue, id, &log).await;
            assert_eq!(log.take().len(), 3);
            assert_eq!(record(&queue, id).await.death_reason, Some(StopReason::Deadline.to_string()));
            queue.relaunch(id).await.unwrap();
        }
    }

    async fn a_crash_in_the_first_try_does_not_start_the_deadline_again(place) {
        #[job(deadline = "1d")]
        async fn hanging(#[context] log: &Log) {
            log.add("began");
            std::future::pending::<()>().await;
        }

        let (queue, log) = (place.open_frozen().await, Log::default());
        let id = queue.push(HangingJob::new()).await.unwrap();
        let worker = || Worker::new(&queue).register::<HangingJob>().context(log.clone()).lease(HOUR / 3600);
        place.clock.advance(23 * HOUR);
        tokio::select! {
            _ = worker().drain() => unreachable!(),
            () = log.until("began") => {}
        }
        place.clock.advance(2 * HOUR);
        let runs_again = crate::support::eventually("it runs again", async || log.entries().len() > 1);
        tokio::select! {
            _ = worker().drain() => {}
            () = runs_again => panic!("it ran after its deadline"),
        }
        assert_eq!(record(&queue, id).await.death_reason, Some(StopReason::Deadline.to_string()));
    }

    async fn a_job_that_is_claimed_too_late_is_dead_without_running(place) {
        let (queue, log) = (place.open_frozen().await, Log::default());
        let id = queue.push(FailingJob::new()).await.unwrap();
        place.clock.advance(2 * DAY);
        drain::<FailingJob>(&queue, &log).await;
        assert_eq!((state_and_tries(&queue, id).await, log.take().len()), ((State::Dead, 0), 0));
        assert_eq!(queue.errors(id).await.unwrap()[0].root_cause, "the deadline passed before it could start");
    }

    async fn a_postponement_costs_no_try_keeps_its_reason_and_ends_at_the_deadline(place) {
        let (queue, log) = (place.open_frozen().await, Log::default());
        let id = queue.push(WaitingJob::new()).await.unwrap();
        drain::<WaitingJob>(&queue, &log).await;
        let job = record(&queue, id).await;
        assert!(job.is_postponed());
        assert_eq!((job.tries, job.failures, &*job.postponement.unwrap().reason), (0, vec![], "part 3 is not there"));
        let group = queue.errors(Filter::all()).await.unwrap().remove(0);
        assert_eq!((&*group.root_cause, group.postponed, group.dead), ("part # is not there", 1, 0));
        run_to_its_end::<WaitingJob>(&place, &queue, id, &log).await;
        assert_eq!(log.take(), ["0", "1", "2"]);
        assert_eq!(record(&queue, id).await.death_reason, Some(StopReason::Deadline.to_string()));
    }
}
