//! `JobHandle::then`: a push that is part of a success.

use std::sync::Mutex;

use retry_core::retry;
use retry_queue::{ErrorKind, Filter, Job, JobHandle, Push, Queue, State, Worker, job};

use crate::support::{Gate, HOUR, Log, assert_has, count};

#[job]
async fn next(number: u32) {
    let _ = number;
}

async fn numbers(queue: &Queue) -> Vec<u32> {
    let jobs = queue.list(Filter::all().kind(NextJob::NAME)).await.unwrap();
    jobs.iter().map(|job| job.args.decode::<NextJob>().unwrap().number).collect()
}

#[job(handle = job, attempt = attempt, backoff = "none")]
async fn flaky() -> anyhow::Result<()> {
    job.then(NextJob::new(attempt.number()))?;
    anyhow::ensure!(attempt.number() == 3);
    Ok(())
}

#[job(handle = job)]
#[retry(backoff = "none", attempt = attempt)]
fn job_first() -> anyhow::Result<()> {
    job.then(NextJob::new(10 + attempt.number()))?;
    anyhow::ensure!(attempt.number() == 2);
    Ok(())
}

#[retry(backoff = "none", attempt = attempt, fallback = |_| Ok(()))]
#[job(handle = job)]
async fn retry_first(succeeds_at: u32) -> anyhow::Result<()> {
    job.then(NextJob::new(20 + attempt.number()))?;
    anyhow::ensure!(attempt.number() == succeeds_at);
    Ok(())
}

mod renamed {
    use retry_core::retry as again;
    use retry_queue::job as task;

    use super::NextJob;

    #[task(handle = job)]
    #[again(backoff = "none", attempt = attempt)]
    pub async fn above() -> anyhow::Result<()> {
        job.then(NextJob::new(30 + attempt.number()))?;
        anyhow::ensure!(attempt.number() == 2);
        Ok(())
    }

    #[again(backoff = "none", attempt = attempt)]
    #[task(handle = job)]
    pub async fn below() -> anyhow::Result<()> {
        job.then(NextJob::new(40 + attempt.number()))?;
        anyhow::ensure!(attempt.number() == 2);
        Ok(())
    }
}

#[tokio::test]
async fn a_failed_attempt_pushes_nothing_whatever_the_attributes_are_called() {
    let queue = Queue::temporary().await.unwrap();
    queue.push(renamed::AboveJob::new()).await.unwrap();
    queue.push(renamed::BelowJob::new()).await.unwrap();
    let worker =
        Worker::new(&queue).register::<renamed::AboveJob>().register::<renamed::BelowJob>();
    worker.concurrency(1).drain().await.unwrap();
    assert_eq!(numbers(&queue).await, [32, 42]);
}

#[job(handle = job, unique = "page", key = "host")]
async fn visit(count: u32, #[context] log: &Log) -> anyhow::Result<()> {
    log.add(count);
    Ok(job.then(Push::new(VisitJob::new(count + 1)).after(HOUR))?)
}

#[job(handle = job)]
fn stubborn(#[context] log: &Log, #[context] gate: &Gate) -> anyhow::Result<()> {
    job.then(NextJob::new(0))?;
    log.add("began");
    gate.pass_blocking();
    Ok(())
}

#[job(handle = job, tries = 1)]
async fn many(count: u32) -> anyhow::Result<()> {
    (0..count).try_for_each(|number| job.then(NextJob::new(number)))?;
    Ok(())
}

#[job(handle = job)]
async fn endless() -> anyhow::Result<()> {
    tokio::time::sleep(std::time::Duration::from_millis(10)).await;
    Ok(job.then(EndlessJob::new())?)
}

on_each_store! {
    async fn a_chain_does_not_outrun_its_cancel(place) {
        let queue = place.open().await;
        for _ in 0..8 {
            let first = queue.push(EndlessJob::new()).await.unwrap();
            let worker = tokio::spawn(Worker::new(&queue).register::<EndlessJob>().drain());
            queue.wait(first).await.unwrap();
            assert_eq!(queue.cancel(Filter::all().kind(EndlessJob::NAME)).await.unwrap(), 1);
            worker.await.unwrap().unwrap();
            let second = queue.list(Filter::all().after(first).limit(1)).await.unwrap();
            assert_eq!(second[0].follows, Some(first));
        }
    }

    async fn only_the_try_and_the_attempt_that_succeed_push(place) {
        let queue = place.open().await;
        let flaky = queue.push(FlakyJob::new()).await.unwrap();
        queue.push(JobFirstJob::new()).await.unwrap();
        queue.push_all([3, 9].map(RetryFirstJob::new)).await.unwrap();
        let worker = || Worker::new(&queue).register::<FlakyJob>().register::<JobFirstJob>();
        worker().register::<RetryFirstJob>().drain().await.unwrap();
        let mut pushed = numbers(&queue).await;
        pushed.sort_unstable();
        assert_eq!(pushed, [3, 12, 23]);

        queue.relaunch(Filter::all().id(flaky).state(State::Succeeded)).await.unwrap();
        worker().drain().await.unwrap();
        assert_eq!(numbers(&queue).await[3..], [3]);
    }

    async fn a_job_schedules_its_own_next_run_under_its_key_and_unique_value(place) {
        let (queue, log) = (place.open_frozen().await, Log::default());
        queue.push(VisitJob::new(1)).await.unwrap();
        for _ in 0..3 {
            Worker::new(&queue).register::<VisitJob>().context(log.clone()).drain().await.unwrap();
            assert_eq!(count(&queue, State::Queued).await, 1);
            place.clock.advance(HOUR);
        }
        assert_eq!(log.take(), ["1", "2", "3"]);
    }

    async fn a_cancel_ends_the_chain_although_the_job_succeeds(place) {
        let (queue, log, gate) = (place.open().await, Log::default(), Gate::default());
        let id = queue.push(StubbornJob::new()).await.unwrap();
        let worker = Worker::new(&queue).register::<StubbornJob>().context(log.clone()).context(gate.clone());
        let worker = tokio::spawn(worker.drain());
        log.until("began").await;
        queue.cancel(id).await.unwrap();
        gate.open();
        worker.await.unwrap().unwrap();
        assert_eq!((queue.wait(id).await.unwrap().state, numbers(&queue).await), (State::Succeeded, vec![]));
    }
}

#[tokio::test]
async fn a_follow_up_past_the_limit_is_refused_and_a_direct_call_pushes_none() {
    let queue = Queue::temporary().await.unwrap();
    let ids = queue.push_all([1000, 1001].map(ManyJob::new)).await.unwrap();
    Worker::new(&queue).register::<ManyJob>().drain().await.unwrap();
    assert_has(
        &queue.wait(ids[1]).await.unwrap().failures[0].error,
        "a try may have 1,000 follow-ups",
    );
    many(2000).await.unwrap();
    assert_eq!(numbers(&queue).await.len(), 1000);
}

#[tokio::test]
async fn a_follow_up_after_its_try_is_refused() {
    static KEPT: Mutex<Option<JobHandle>> = Mutex::new(None);
    #[job(handle = job)]
    async fn leak() {
        *KEPT.lock().unwrap() = Some(job);
    }
    let queue = Queue::temporary().await.unwrap();
    queue.push(LeakJob::new()).await.unwrap();
    Worker::new(&queue).register::<LeakJob>().drain().await.unwrap();
    let handle = KEPT.lock().unwrap().take().unwrap();
    assert_eq!(handle.then(NextJob::new(0)).unwrap_err().kind(), ErrorKind::ClaimEnded);
}
