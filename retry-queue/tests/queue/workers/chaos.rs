//! Four worker processes on one store, with and without faults.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use retry_core::retry;
use retry_queue::{Filter, JobId, Queue, State};

use crate::process::{KeyedJob, Process, WorkJob, journal};
use crate::support::{MINUTE, Place, in_time};

const LEASE: Duration = Duration::from_secs(2);

async fn start_four(place: &Place, lease: Duration) -> Vec<Process> {
    let start = || Process::start(place, lease);
    <[Process; 4]>::from(tokio::join!(start(), start(), start(), start())).into()
}

/// Pushes jobs with these numbers, one in fifty with a key, and returns those acknowledged.
#[retry(tries = forever, backoff = "fixed(50ms)", on = [Transient])]
async fn push(
    queue: &Queue,
    first: u64,
    jobs: u64,
    millis: u64,
) -> Result<Vec<JobId>, retry_queue::Error> {
    let (keyed, plain): (Vec<_>, Vec<_>) = (first..first + jobs).partition(|n| n % 50 == 0);
    let plain = plain.iter().map(|n| WorkJob::new(n.to_string(), n % (millis + 1)));
    let keyed = keyed.iter().map(|n| KeyedJob::new(format!("host{}", n % 7)));
    Ok([queue.push_all(plain).await?, queue.push_all(keyed).await?].concat())
}

async fn until_all_have_ended(queue: &Queue) {
    let unfinished =
        Filter::all().state(State::Queued).state(State::Running).state(State::Retrying);
    while !queue.list(unfinished.clone().limit(1)).await.is_ok_and(|jobs| jobs.is_empty()) {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill,
    Pause,
    #[cfg(feature = "postgres")]
    Disconnect,
    #[cfg(feature = "postgres")]
    CrashServer,
}

/// Pushes a share of the jobs before each fault, so that each strikes workers that are busy.
async fn run_with_faults(
    place: &Place,
    mut faults: Vec<Fault>,
    jobs: u64,
    seed: u64,
    strike_server: impl Fn(Fault),
) {
    let mut random = fastrand::Rng::with_seed(seed);
    random.shuffle(&mut faults);
    let mut workers = start_four(place, LEASE).await;
    let (queue, share) = (place.open().await, jobs / faults.len() as u64);
    let mut acknowledged = Vec::new();
    for (round, fault) in (0..).zip(faults) {
        acknowledged.extend(push(&queue, round * share, share, 120).await.unwrap());
        tokio::time::sleep(Duration::from_millis(random.u64(150..300))).await;
        assert!(workers.iter_mut().all(Process::is_alive), "a worker exited");
        let victim = &mut workers[random.usize(..4)];
        match fault {
            Fault::Kill => {
                victim.signal("KILL");
                *victim = Process::start(place, LEASE).await;
            }
            Fault::Pause => {
                victim.pause(place).await;
                tokio::time::sleep(LEASE + LEASE / 2).await;
                victim.signal("CONT");
            }
            #[cfg(feature = "postgres")]
            Fault::Disconnect | Fault::CrashServer => strike_server(fault),
        }
    }
    drop(strike_server);
    until_all_have_ended(&queue).await;

    assert!(workers.iter_mut().all(Process::is_alive), "a worker exited");
    let records = queue.list(Filter::all()).await.unwrap();
    for job in &records {
        // A job returns its try's number, so an accepted stale write would show an earlier one.
        assert_eq!(
            (job.state, job.result.decode().ok()),
            (State::Succeeded, Some(job.tries)),
            "{job:?}"
        );
    }
    let stored: HashSet<_> = records.iter().map(|job| job.id).collect();
    assert!(acknowledged.iter().all(|id| stored.contains(id)), "an acknowledged job is missing");
    assert!(records.iter().any(|job| job.tries > 1), "no fault struck a running job");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn on_sqlite_every_acknowledged_job_succeeds_through_kills_and_a_pause() {
    let faults = vec![Fault::Kill, Fault::Kill, Fault::Kill, Fault::Pause];
    in_time(run_with_faults(&Place::sqlite(), faults, 8000, 1, |_| {})).await;
}

#[cfg(feature = "postgres")]
async fn on_postgres(rounds: usize, seed: u64) {
    let Some(server) = test_postgres::Server::start() else { return };
    let faults = [Fault::Kill, Fault::Kill, Fault::Pause, Fault::Disconnect, Fault::CrashServer];
    let strike = |fault| match fault {
        Fault::CrashServer => {
            server.stop();
            server.restart();
        }
        _ => drop(server.psql(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
             WHERE application_name = 'retry-queue'",
        )),
    };
    let jobs = 20_000 * rounds as u64;
    run_with_faults(&Place::at(server.url()), faults.repeat(rounds), jobs, seed, strike).await;
}

#[cfg(feature = "postgres")]
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn on_postgres_every_acknowledged_job_succeeds_through_every_fault() {
    in_time(on_postgres(1, 1)).await;
}

#[cfg(feature = "postgres")]
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "takes a minute or more; CHAOS_SEED repeats a run's faults"]
async fn long_run() {
    let seed = std::env::var("CHAOS_SEED")
        .map_or_else(|_| fastrand::u64(..), |seed| seed.parse().unwrap());
    println!("CHAOS_SEED={seed}");
    on_postgres(10, seed).await;
}

on_each_store! {
    async fn without_faults_each_job_runs_once_and_no_two_with_one_key_overlap(place) {
        let _workers = start_four(&place, MINUTE).await;
        let queue = place.open().await;
        for round in 0..10 {
            push(&queue, round * 2000, 2000, 0).await.unwrap();
        }
        until_all_have_ended(&queue).await;

        let (mut began, mut inside, mut entries) = (HashSet::new(), HashMap::new(), 0);
        for line in journal(&place) {
            let (event, name) = line.split_once(' ').unwrap();
            match event {
                "began" => assert!(began.insert(name.to_owned()), "job {name} ran twice"),
                "entered" | "left" => {
                    let entering = event == "entered";
                    let was_inside = inside.insert(name.to_owned(), entering).unwrap_or(false);
                    assert_ne!(was_inside, entering, "two jobs had the key {name}");
                    entries += u32::from(entering);
                }
                _ => {}
            }
        }
        assert_eq!((began.len(), entries), (19_600, 400));
        let jobs = queue.list(Filter::all()).await.unwrap();
        let workers: HashSet<_> = jobs.into_iter().map(|job| job.worker).collect();
        assert!(workers.len() > 1, "one process ran every job");
    }
}
