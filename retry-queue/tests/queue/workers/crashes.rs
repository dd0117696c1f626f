//! Worker processes that are killed, abort, or stall.

use std::time::Duration;

use retry_queue::{JobId, Queue, State};

use crate::process::{
    Process, RiskyJob, StubbornJob, WorkJob, journal, until_journal_has, until_log_has,
};
use crate::support::{MINUTE, Place, assert_has, eventually, record, state_and_tries};

const LEASE: Duration = Duration::from_millis(1500);

/// Restarts the worker whenever it dies, until the jobs have ended.
async fn supervise(place: &Place, queue: &Queue, ids: &[JobId]) {
    let mut worker = Process::start(place, LEASE).await;
    for id in ids {
        eventually("the job ends", async || {
            if !worker.is_alive() {
                worker = Process::start(place, LEASE).await;
            }
            record(queue, *id).await.state.is_finished()
        })
        .await;
    }
}

on_each_store! {
    async fn a_killed_workers_job_runs_again_when_its_lease_lapses(place) {
        let queue = place.open().await;
        let id = queue.push(StubbornJob::new(place.file("never"))).await.unwrap();
        let first = Process::start(&place, LEASE).await;
        until_journal_has(&place, "began stubborn").await;
        let first_name = record(&queue, id).await.worker.unwrap();
        drop(first);

        let _second = Process::start(&place, LEASE).await;
        let job = queue.wait(id).await.unwrap();
        assert_eq!((job.state, job.tries), (State::Succeeded, 2));
        assert_has(&job.failures[0].error, "the lease lapsed");
        assert_eq!(job.failures[0].worker, first_name);
    }

    async fn a_restarted_worker_starts_at_once_and_leaves_live_leases_alone(place) {
        let queue = place.open().await;
        let orphan = queue.push(WorkJob::new("orphan".into(), 600_000)).await.unwrap();
        let first = Process::start(&place, 10 * MINUTE).await;
        until_journal_has(&place, "began orphan").await;
        drop(first);

        let fresh = queue.push(WorkJob::new("fresh".into(), 0)).await.unwrap();
        let _second = Process::start(&place, LEASE).await;
        queue.wait(fresh).await.unwrap();
        assert_eq!(state_and_tries(&queue, orphan).await, (State::Running, 1));
    }

    async fn a_job_that_aborts_its_process_dies_at_its_limit_and_its_neighbours_succeed(place) {
        let queue = place.open().await;
        let jobs = [(false, 2), (true, 3), (false, 3), (false, 100)];
        let ids = queue.push_all(jobs.map(|(fatal, tries)| RiskyJob::new(fatal, tries))).await.unwrap();
        supervise(&place, &queue, &ids).await;
        assert_eq!(state_and_tries(&queue, ids[1]).await, (State::Dead, 3));
        for neighbour in [ids[0], ids[2], ids[3]] {
            let (state, tries) = state_and_tries(&queue, neighbour).await;
            assert!(state == State::Succeeded && tries <= 3, "job {neighbour}: {state} after {tries}");
        }
    }

    async fn a_paused_workers_write_is_refused_once_its_job_was_reclaimed(place) {
        let (queue, gate) = (place.open().await, place.file("gate"));
        let id = queue.push(StubbornJob::new(gate.clone())).await.unwrap();
        let mut sleeper = Process::start(&place, LEASE).await;
        until_journal_has(&place, "began stubborn").await;
        sleeper.pause(&place).await;
        let _other = Process::start(&place, LEASE).await;
        let reclaimed = queue.wait(id).await.unwrap();
        assert_eq!(reclaimed.result.as_str(), "2");

        std::fs::write(gate, "").unwrap();
        sleeper.signal("CONT");
        until_log_has(&place, "outcome was refused").await;
        assert_eq!(record(&queue, id).await, reclaimed);
        assert!(sleeper.is_alive());
    }

    async fn a_worker_that_cannot_renew_drops_its_job_while_the_lease_still_holds(place) {
        let queue = place.open().await;
        let id = queue.push(WorkJob::new("long".into(), 600_000)).await.unwrap();
        let mut worker = Process::start(&place, Duration::from_secs(6)).await;
        until_journal_has(&place, "began long").await;
        place.sql("ALTER TABLE retry_leases RENAME TO elsewhere").await;
        until_journal_has(&place, "dropped long").await;

        // The file's time is the moment of the drop, however late this test gets to look.
        let dropped_at = std::fs::metadata(place.file("journal")).unwrap().modified().unwrap();
        let micros = dropped_at.duration_since(std::time::UNIX_EPOCH).unwrap().as_micros();
        place.sql(&format!(
            "UPDATE retry_jobs SET tags = '[\"leased\"]' WHERE (SELECT ends_at FROM elsewhere) > {micros};
             ALTER TABLE elsewhere RENAME TO retry_leases"
        )).await;
        let runs = || journal(&place).iter().filter(|line| *line == "began long").count();
        eventually("it runs again", async || runs() == 2).await;
        let job = record(&queue, id).await;
        assert_eq!((job.state, job.tries, job.tags), (State::Running, 1, vec!["leased".to_owned()]));
        assert_eq!(job.failures, []);
        assert!(worker.is_alive());
    }
}
