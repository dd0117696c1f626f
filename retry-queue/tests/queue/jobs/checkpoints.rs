//! A job's handle: checkpoints, the log, follow-up jobs, and the request to stop.

use std::time::Duration;

use retry_core::retry;
use retry_queue::{ErrorKind, Filter, JobHandle, Relaunch, State, Worker, job};
use tokio::sync::mpsc;

use crate::process::{PagedJob, Process, journal, until_journal_has};
use crate::support::{Log, assert_has, record, state_and_tries};

/// Does one step a try, and succeeds at the third.
#[job(tries = 1, handle = job)]
async fn stepwise(#[context] log: &Log) -> anyhow::Result<()> {
    let step: u32 = job.checkpoint()?.unwrap_or(0);
    log.add(step);
    job.log(format_args!("at step {step}"));
    job.save(&(step + 1)).await?;
    anyhow::ensure!(step == 2, "not yet");
    Ok(())
}

#[job(tries = 1, handle = job)]
#[retry(tries = 3, backoff = "none")]
fn inner_retries() -> anyhow::Result<u32> {
    let step = job.checkpoint::<u32>()?.unwrap_or(0) + 1;
    job.save_blocking(&step)?;
    anyhow::ensure!(step == 3, "not yet");
    Ok(step)
}

#[job(tries = 1, handle = job)]
async fn lends_its_handle(#[context] handles: &mpsc::UnboundedSender<JobHandle>) -> bool {
    job.save("kept").await.unwrap();
    (0..30).for_each(|line| job.log(line));
    handles.send(job).is_err()
}

#[tokio::test]
async fn a_direct_call_has_a_checkpoint_for_the_call() {
    let log = Log::default();
    for _ in 0..2 {
        stepwise(&log).await.unwrap_err();
        assert_eq!(inner_retries().unwrap(), 3);
    }
    assert_eq!(log.take(), ["0", "0"]);
}

on_each_store! {
    async fn a_checkpoint_survives_a_kill(place) {
        let (queue, lease) = (place.open().await, Duration::from_secs(1));
        let id = queue.push(PagedJob::new(10, 6)).await.unwrap();
        let first = Process::start(&place, lease).await;
        until_journal_has(&place, "paused paged").await;
        drop(first);
        assert_eq!(record(&queue, id).await.checkpoint.unwrap().as_str(), "6");
        let _second = Process::start(&place, lease).await;
        let job = queue.wait(id).await.unwrap();
        assert_eq!((job.state, job.tries, job.checkpoint), (State::Succeeded, 2, None));
        let pages = journal(&place).into_iter().filter(|line| line.starts_with("page "));
        assert!(pages.eq((0..10).map(|page| format!("page {page}"))));
    }

    async fn a_relaunch_keeps_the_checkpoint_and_a_restart_or_a_success_drops_it(place) {
        let (queue, log) = (place.open().await, Log::default());
        let id = queue.push(StepwiseJob::new()).await.unwrap();
        let again = || Relaunch::new();
        for relaunch in [again(), again().restart(), again(), again(), again(), again()] {
            Worker::new(&queue).register::<StepwiseJob>().context(log.clone()).drain().await.unwrap();
            let job = record(&queue, id).await;
            let lines = if job.state == State::Dead { &job.failures.last().unwrap().log } else { &job.log };
            assert_eq!(*lines, [format!("at step {}", log.entries().last().unwrap())]);
            assert_eq!(queue.apply(relaunch, job.state).await.unwrap().count, 1);
        }
        assert_eq!(log.take(), ["0", "1", "0", "1", "2", "0"]);
    }

    async fn an_inner_retry_sees_the_latest_checkpoint(place) {
        let queue = place.open().await;
        let id = queue.push(InnerRetriesJob::new()).await.unwrap();
        Worker::new(&queue).register::<InnerRetriesJob>().drain().await.unwrap();
        assert_eq!(record(&queue, id).await.result.as_str(), "3");
    }

    async fn a_checkpoint_that_no_longer_decodes_is_named_and_kept(place) {
        let queue = place.open().await;
        let id = queue.push(StepwiseJob::new()).await.unwrap();
        place.sql(r#"UPDATE retry_jobs SET checkpoint = '{"page":9}'"#).await;
        Worker::new(&queue).register::<StepwiseJob>().context(Log::default()).drain().await.unwrap();
        let job = record(&queue, id).await;
        assert_has(job.failures[0].root_cause(), "the checkpoint does not decode: invalid type: map, expected u32");
        assert_eq!(job.checkpoint.unwrap().as_str(), r#"{"page":9}"#);
    }

    async fn nothing_is_saved_after_the_claim_or_over_the_limit(place) {
        let (queue, (sender, mut handles)) = (place.open().await, mpsc::unbounded_channel::<JobHandle>());
        let id = queue.push(LendsItsHandleJob::new()).await.unwrap();
        Worker::new(&queue).register::<LendsItsHandleJob>().context(sender).drain().await.unwrap();
        let handle = handles.recv().await.unwrap();
        assert_eq!(handle.id(), Some(id));
        assert_eq!(handle.save("late").await.unwrap_err().kind(), ErrorKind::ClaimEnded);
        assert_has(handle.save(&"x".repeat(1 << 20)).await.unwrap_err(), "the limit is 1048576");
        let job = record(&queue, id).await;
        assert_eq!(job.checkpoint.unwrap().as_str(), "\"kept\"");
        assert!(job.failures[0].log.iter().cloned().eq((10..30).map(|line| line.to_string())));
    }

    async fn a_job_pushes_its_follow_up_through_its_handle(place) {
        #[job(handle = job)]
        async fn countdown(left: u32) -> anyhow::Result<()> {
            if left > 0 {
                job.queue().unwrap().push(CountdownJob::new(left - 1)).await?;
            }
            Ok(())
        }

        let queue = place.open().await;
        queue.push(CountdownJob::new(3)).await.unwrap();
        Worker::new(&queue).register::<CountdownJob>().drain().await.unwrap();
        assert_eq!(queue.list(Filter::all().state(State::Succeeded)).await.unwrap().len(), 4);
    }

    async fn a_sync_job_hears_of_a_cancel_and_of_a_shutdown(place) {
        #[job(tries = 1, handle = job)]
        fn attentive(name: String, #[context] log: &Log) -> Result<(), &'static str> {
            log.add(name);
            while !job.is_cancelled() {
                std::thread::sleep(Duration::from_millis(5));
            }
            Err("stopped")
        }

        let (queue, log) = (place.open().await, Log::default());
        let ids = queue.push_all(["a", "b"].map(|name| AttentiveJob::new(name.into()))).await.unwrap();
        let worker = Worker::new(&queue).register::<AttentiveJob>().context(log.clone());
        let cancel = async {
            log.until("a").await;
            log.until("b").await;
            queue.cancel(ids[0]).await.unwrap();
            assert_eq!(queue.wait(ids[0]).await.unwrap().state, State::Cancelled);
        };
        worker.lease(Duration::from_secs(1)).grace(Duration::ZERO).run_until(cancel).await.unwrap();
        let is_back = async || state_and_tries(&queue, ids[1]).await == (State::Queued, 0);
        crate::support::eventually("it is handed back", is_back).await;
    }
}
