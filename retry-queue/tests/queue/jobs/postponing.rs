//! Waiting is not failing.

use std::sync::Arc;
use std::time::Duration;

use retry_core::{Aborted, Breaker, BreakerState, CancelToken, Decision, retry};
use retry_queue::{Filter, State, Worker, job};

use crate::support::{Log, MINUTE, record, state_and_tries};

#[retry(tries = 1, breaker = breaker)]
async fn call(breaker: &Breaker, is_up: bool) -> anyhow::Result<()> {
    std::future::ready(()).await;
    if is_up { Ok(()) } else { Err(std::io::Error::from(std::io::ErrorKind::TimedOut).into()) }
}

async fn open_breaker() -> Breaker {
    let breaker = Breaker::new().min_calls(1).open_for(10 * MINUTE);
    call(&breaker, false).await.unwrap_err();
    assert_eq!(breaker.state(), BreakerState::Open);
    breaker
}

#[job(tries = 1, on = [Transient])]
async fn guarded(#[context] breaker: &Breaker) -> anyhow::Result<()> {
    anyhow::Context::context(call(breaker, true).await, "calling the service")
}

#[job(except = [Aborted::CircuitOpen])]
async fn excepted(#[context] breaker: &Breaker) -> anyhow::Result<()> {
    call(breaker, true).await
}

#[job(when = |_| false)]
async fn unwanted(#[context] breaker: &Breaker) -> anyhow::Result<()> {
    call(breaker, true).await
}

#[job(decide = |_, _| Decision::Stop)]
async fn decided(#[context] breaker: &Breaker) -> anyhow::Result<()> {
    call(breaker, true).await
}

#[job]
async fn gives_up() -> Result<(), Aborted> {
    Err(Aborted::Cancelled)
}

on_each_store! {
    async fn an_open_breaker_postpones_a_job_for_longer_each_time_and_costs_no_try(place) {
        let queue = place.open_frozen().await;
        let id = queue.push(GuardedJob::new()).await.unwrap();
        let worker = |breaker| Worker::new(&queue).register::<GuardedJob>().context::<Breaker>(breaker);
        for longest in [1, 2, 4, 8, 16, 32, 60, 60].map(Duration::from_secs) {
            worker(open_breaker().await).drain().await.unwrap();
            let job = record(&queue, id).await;
            assert_eq!((job.state, job.tries, job.failures), (State::Queued, 0, vec![]));
            let wait = job.due_at.unwrap().duration_since(place.clock.now()).unwrap();
            assert!((longest / 2..=longest).contains(&wait), "{wait:?} in place of {longest:?}");
            place.clock.advance(wait);
        }
        worker(Breaker::new()).drain().await.unwrap();
        assert_eq!(state_and_tries(&queue, id).await, (State::Succeeded, 1));
    }

    async fn except_when_and_decide_overrule_the_postponement(place) {
        let queue = place.open().await;
        queue.push(ExceptedJob::new()).await.unwrap();
        queue.push(UnwantedJob::new()).await.unwrap();
        queue.push(DecidedJob::new()).await.unwrap();
        let worker = Worker::new(&queue).register::<ExceptedJob>().register::<UnwantedJob>();
        worker.register::<DecidedJob>().context(open_breaker().await).drain().await.unwrap();
        let jobs = queue.list(Filter::all()).await.unwrap();
        assert_eq!(jobs.iter().map(|job| (job.state, job.tries)).collect::<Vec<_>>(), [(State::Dead, 1); 3]);
    }

    async fn a_job_whose_query_someone_else_cancelled_is_retried(place) {
        #[derive(Debug, thiserror::Error, retry_core::Classify)]
        #[error("canceling statement due to user request")]
        #[classify(Cancelled)]
        struct QueryCancelled;

        #[job(backoff = "none", attempt = attempt)]
        async fn query() -> anyhow::Result<()> {
            if attempt.number() < 3 { Err(QueryCancelled.into()) } else { Ok(()) }
        }

        let queue = place.open().await;
        let id = queue.push(QueryJob::new()).await.unwrap();
        Worker::new(&queue).register::<QueryJob>().run_until(queue.wait(id)).await.unwrap();
        assert_eq!(state_and_tries(&queue, id).await, (State::Succeeded, 3));
    }

    async fn a_job_cancelled_by_the_shutdown_is_handed_back_and_one_cancelled_otherwise_dies(place) {
        #[job(tries = 5, on = [Transient])]
        #[retry(tries = forever, backoff = "fixed(1h)", cancel = shutdown)]
        async fn waits(#[context] log: &Log, #[context] shutdown: &Arc<CancelToken>) -> anyhow::Result<()> {
            log.add("tried");
            anyhow::bail!("not yet")
        }

        let (queue, log, shutdown) = (place.open().await, Log::default(), Arc::new(CancelToken::new()));
        let waiting = queue.push(WaitsJob::new()).await.unwrap();
        let given_up = queue.push(GivesUpJob::new()).await.unwrap();
        let worker = Worker::new(&queue).register::<WaitsJob>().register::<GivesUpJob>();
        let worker = worker.context(log.clone()).context(shutdown.clone());
        let signal = async {
            log.until("tried").await;
            queue.wait(given_up).await.unwrap();
            shutdown.cancel();
        };
        tokio::join!(worker.run_until(shutdown.cancelled()), signal).0.unwrap();
        let job = record(&queue, waiting).await;
        assert_eq!((job.state, job.tries, job.failures), (State::Queued, 0, vec![]));
        assert_eq!(state_and_tries(&queue, given_up).await, (State::Dead, 1));
    }
}
