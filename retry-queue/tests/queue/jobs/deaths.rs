//! `on_dead`, and what is recorded of a failure and a death.

use std::time::Duration;

use retry_queue::{Filter, Job, JobId, State, Worker, job};

use crate::process::{DoomedJob, MournJob, Process, until_journal_has};
use crate::support::{assert_has, count, eventually, record};

#[job(tries = 1, on_dead = |_| EchoingJob::new(depth + 1), derive(Debug, Clone, PartialEq))]
async fn echoing(depth: u32) -> bool {
    depth > 5
}

#[job(tries = 1, on_dead = |id| MournJob::new(if broken { panic!("no pager") } else { id }))]
async fn unreported(broken: bool) -> bool {
    !broken
}

#[job(on = [Transient])]
async fn typed(panics: bool) -> std::io::Result<()> {
    assert!(!panics, "oh no");
    Err(std::io::ErrorKind::NotFound.into())
}

on_each_store! {
    async fn each_death_makes_one_job_through_kills(place) {
        let (queue, lease) = (place.open().await, Duration::from_secs(1));
        let mut doomed = vec![queue.push(DoomedJob::new(true)).await.unwrap()];
        let first = Process::start(&place, lease).await;
        until_journal_has(&place, "began doomed").await;
        drop(first);
        let _steady = Process::start(&place, lease).await;
        for _ in 0..3 {
            let _killed = Process::start(&place, lease).await;
            doomed.extend(queue.push_all((0..300).map(|_| DoomedJob::new(false))).await.unwrap());
            tokio::time::sleep(Duration::from_millis(110)).await;
        }
        eventually("all are mourned", async || count(&queue, State::Succeeded).await >= doomed.len()).await;
        assert_eq!(count(&queue, State::Dead).await, doomed.len());
        let reports = queue.list(Filter::all().kind(MournJob::NAME)).await.unwrap();
        let mut mourned: Vec<JobId> = reports.iter().map(|job| job.on_death_of.unwrap()).collect();
        mourned.sort();
        assert_eq!(mourned, doomed);
    }

    async fn a_cancel_is_no_death_and_a_job_that_reports_one_fires_no_other(place) {
        let queue = place.open().await;
        let ids = queue.push_all([EchoingJob::new(0), EchoingJob::new(0)]).await.unwrap();
        queue.cancel(ids[0]).await.unwrap();
        for deaths in 1..=2 {
            Worker::new(&queue).register::<EchoingJob>().drain().await.unwrap();
            let reports = queue.list(Filter::all().after(ids[1])).await.unwrap();
            let reports: Vec<_> = reports.iter().map(|job| (job.args.decode().unwrap(), job.on_death_of)).collect();
            assert_eq!(reports, vec![(EchoingJob::new(1), Some(ids[1])); deaths]);
            queue.relaunch(Filter::all()).await.unwrap();
        }
    }

    async fn a_report_that_cannot_be_built_leaves_a_note(place) {
        let queue = place.open().await;
        let id = queue.push(UnreportedJob::new(true)).await.unwrap();
        Worker::new(&queue).register::<UnreportedJob>().drain().await.unwrap();
        let job = record(&queue, id).await;
        assert_eq!(job.state, State::Dead);
        assert_has(job.death_reason.unwrap(), "its `on_dead` job could not be built: panicked: no pager");
    }

    async fn a_failure_has_its_type_classes_and_place_and_a_death_its_reason(place) {
        let queue = place.open().await;
        let ids = queue.push_all([false, true].map(TypedJob::new)).await.unwrap();
        Worker::new(&queue).register::<TypedJob>().panic_hook().drain().await.unwrap();
        let (refused, panicked) = (record(&queue, ids[0]).await, record(&queue, ids[1]).await);
        assert_eq!(refused.death_reason, Some(retry_core::StopReason::NotRetryable.to_string()));
        assert_eq!(refused.failures[0].error_type.as_deref(), Some(std::any::type_name::<std::io::Error>()));
        assert_eq!(refused.failures[0].classes, ["io"]);
        assert_has(panicked.failures[0].location.as_ref().unwrap(), "deaths.rs:");
    }
}
