//! One job for each tick.

use std::collections::HashSet;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use retry_queue::{ErrorKind, Filter, Queue, State, Worker, job};

use crate::process::{PERIOD, Process, TickedJob};
use crate::support::{DAY, HOUR, MINUTE, Place, assert_has, count, eventually};

#[job]
async fn audit(region: u8) {
    let _ = region;
}

#[job]
async fn survey(regions: Vec<u8>) {
    drop(regions);
}

async fn next_tick(queue: &Queue) -> SystemTime {
    queue.stats().await.unwrap()[0].schedules[0].next_tick_at
}

/// The first ticks after `start`, as UTC. The worker is started again for each.
async fn ticks(line: &str, zone: &str, start: &str, count: usize) -> Vec<String> {
    let place = Place::sqlite();
    let advance_to =
        |time: SystemTime| place.clock.advance(time.duration_since(place.clock.now()).unwrap());
    advance_to(UNIX_EPOCH + start.parse::<jiff::Timestamp>().unwrap().as_duration().unsigned_abs());
    let queue = place.open_frozen().await;
    for _ in 0..=count {
        Worker::new(&queue)
            .register::<AuditJob>()
            .cron(line, zone, AuditJob::new(0))
            .drain()
            .await
            .unwrap();
        advance_to(next_tick(&queue).await);
    }
    let jobs = queue.list(Filter::all()).await.unwrap();
    jobs.iter()
        .map(|job| {
            jiff::Timestamp::try_from(job.created_at).unwrap().strftime("%d %H:%M").to_string()
        })
        .collect()
}

#[tokio::test]
async fn daylight_saving_neither_drops_nor_doubles_a_tick() {
    let (spring, autumn) = ("2027-03-27T00:00Z", "2027-10-30T00:00Z");
    assert_eq!(
        ticks("30 2 * * *", "Europe/Berlin", spring, 3).await,
        ["27 01:30", "28 01:00", "29 00:30"]
    );
    assert_eq!(
        ticks("30 2 * * *", "Europe/Berlin", autumn, 3).await,
        ["30 00:30", "31 00:30", "01 01:30"]
    );
    let hourly = ticks("0 * * * *", "Europe/Berlin", "2027-10-30T23:30Z", 3).await;
    assert_eq!(hourly, ["31 00:00", "31 01:00", "31 02:00"]);
    assert_eq!(ticks(" 30\t2  * * * \n", " europe/berlin ", spring, 1).await, ["27 01:30"]);
}

#[tokio::test]
async fn only_a_minute_or_hour_that_starts_with_a_star_follows_real_time() {
    let berlin = async |line, start| ticks(line, "Europe/Berlin", start, 2).await;
    assert_eq!(berlin("0 2-22/4 * * *", "2027-03-28T00:00Z").await, ["28 01:00", "28 04:00"]);
    assert_eq!(berlin("0 2-22/4 * * *", "2027-10-30T23:00Z").await, ["31 00:00", "31 05:00"]);
    assert_eq!(berlin("0 */2 * * *", "2027-10-30T23:00Z").await, ["31 00:00", "31 01:00"]);
    assert_eq!(berlin("@hourly", "2027-10-30T23:30Z").await, ["31 00:00", "31 01:00"]);
}

#[tokio::test]
async fn day_and_weekday_must_both_match_if_either_starts_with_a_star() {
    // 1 March 2027 is a Monday.
    let first = async |line| ticks(line, "UTC", "2027-03-01T12:00Z", 1).await;
    assert_eq!(first("0 0 */2 * 1").await, ["15 00:00"]);
    assert_eq!(first("0 0 0 */2 * 1").await, ["15 00:00"]);
    assert_eq!(first("0 0 4-7 * */3").await, ["06 00:00"]);
    assert_eq!(first("0 0 5 * 1").await, ["05 00:00"]);
}

#[tokio::test]
async fn a_bad_schedule_is_refused_with_its_cause() {
    let queue = Queue::temporary().await.unwrap();
    let (worker, job) = (|| Worker::new(&queue).register::<AuditJob>(), || AuditJob::new(0));
    for (worker, cause) in [
        (worker().cron("0 3 * *", "UTC", job()), "\"0 3 * *\" is not a cron line"),
        (worker().cron("61 3 * * *", "UTC", job()), "is not a cron line"),
        (worker().cron("0 3 30 2 *", "UTC", job()), "never comes"),
        (worker().cron("0 3 * * *", "Europe/Bonn", job()), "\"Europe/Bonn\" is not a time zone"),
        (worker().every(Duration::ZERO, job()), "at least 10 ms"),
        (worker().every(HOUR, job()).every(HOUR, job()), "the same arguments"),
    ] {
        let error = worker.drain().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidWorker);
        assert_has(error, cause);
    }
    assert_eq!(queue.stats().await.unwrap(), []);
}

on_each_store! {
    async fn a_tick_makes_one_job_among_processes_that_are_killed(place) {
        let queue = place.open().await;
        let start = || Process::start_with(&place, Duration::from_secs(1), &["WORKER_TICKS"]);
        let (_a, _b) = tokio::join!(start(), start());
        for ticks in [2, 4, 6, 8] {
            let _killed = start().await;
            eventually("it ticks", async || count(&queue, State::Succeeded).await >= ticks).await;
        }
        let jobs = queue.list(Filter::all().kind(<TickedJob as retry_queue::Job>::NAME)).await.unwrap();
        let tick_of = |time: SystemTime| time.duration_since(UNIX_EPOCH).unwrap().as_micros() / PERIOD.as_micros();
        assert_eq!(jobs.iter().map(|job| tick_of(job.created_at)).collect::<HashSet<_>>().len(), jobs.len());
    }

    async fn missed_ticks_make_one_job_and_a_tick_is_skipped_while_the_last_is_unfinished(place) {
        let queue = place.open_frozen().await;
        let jobs_after = async |time| {
            place.clock.advance(time);
            let worker = Worker::new(&queue).every(HOUR, AuditJob::new(1)).every(HOUR, AuditJob::new(2));
            worker.drain().await.unwrap();
            queue.list(Filter::all()).await.unwrap().len()
        };
        assert_eq!(jobs_after(Duration::ZERO).await, 0);
        assert_eq!(next_tick(&queue).await.duration_since(UNIX_EPOCH).unwrap().as_secs() % 3600, 0);
        assert_eq!(jobs_after(7 * DAY).await, 2);
        assert_eq!(jobs_after(HOUR).await, 2);
        Worker::new(&queue).register::<AuditJob>().drain().await.unwrap();
        assert_eq!(jobs_after(MINUTE).await, 2);
        assert_eq!(jobs_after(HOUR).await, 4);
    }

    async fn a_changed_line_starts_at_its_own_next_tick(place) {
        let queue = place.open_frozen().await;
        let jobs_after = async |time, line| {
            place.clock.advance(time);
            Worker::new(&queue).register::<AuditJob>().cron(line, "UTC", AuditJob::new(0)).drain().await.unwrap();
            count(&queue, State::Succeeded).await
        };
        // The clock starts at 22:13.
        assert_eq!(jobs_after(Duration::ZERO, "0 1 * * *").await, 0);
        assert_eq!(jobs_after(3 * HOUR, "0 1 * * *").await, 1);
        assert_eq!(jobs_after(14 * HOUR, "0 2 * * *").await, 1);
        assert_eq!(jobs_after(11 * HOUR, "0 2 * * *").await, 2);
    }

    async fn workers_that_write_a_set_in_different_orders_have_one_schedule(place) {
        let queue = place.open_frozen().await;
        for _ in 0..2 {
            for regions in [vec![1, 2, 3], vec![3, 1, 2], vec![2, 3, 1]] {
                Worker::new(&queue).every(HOUR, SurveyJob::new(regions)).drain().await.unwrap();
            }
            place.clock.advance(HOUR);
        }
        assert_eq!(count(&queue, State::Queued).await, 1);
    }

    async fn ticks_go_on_after_the_clock_was_ahead(place) {
        for ahead in [DAY, MINUTE / 2] {
            let place = place.another();
            let (queue, period) = (place.open_frozen().await, Duration::from_secs(5));
            let tick = || Worker::new(&queue).every(period, AuditJob::new(0)).drain();
            tick().await.unwrap();
            place.clock.advance(ahead);
            tick().await.unwrap();
            place.clock.step_back(ahead);
            tick().await.unwrap();
            place.clock.advance(period);
            tick().await.unwrap();
            assert_eq!(count(&queue, State::Queued).await, 2);
        }
    }

    async fn a_schedule_that_no_worker_has_is_shown_as_such_and_then_forgotten(place) {
        let queue = place.open_frozen().await;
        let attended_after = async |time| {
            place.clock.advance(time);
            Worker::new(&queue).register::<AuditJob>().every(100 * DAY, AuditJob::new(2)).drain().await.unwrap();
            let schedules = queue.stats().await.unwrap().remove(0).schedules;
            schedules.iter().map(|it| it.has_worker).collect::<Vec<_>>()
        };
        Worker::new(&queue).every(HOUR, AuditJob::new(1)).drain().await.unwrap();
        assert_eq!(attended_after(MINUTE).await, [true, true]);
        assert_eq!(attended_after(29 * DAY).await, [false, true]);
        assert_eq!(attended_after(2 * DAY).await, [true]);
        assert_eq!(place.texts("SELECT line FROM retry_schedules").await, ["every 100d"]);
    }
}
