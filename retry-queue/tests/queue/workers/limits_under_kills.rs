//! Order, limits and chains, across worker processes that are killed while they run jobs.

use std::collections::BTreeSet;
use std::time::Duration;

use retry_queue::{Filter, Job, JobRecord, State};

use crate::process::{InOrderJob, LinkJob, Process, journal};
use crate::support::eventually;

const LEASE: Duration = Duration::from_millis(600);
const KEYS: u8 = 6;
const EVENTS: i16 = 25;
const LINKS: u32 = 30;

on_each_store! {
    async fn order_pace_and_concurrency_hold_and_no_chain_breaks_or_forks(place) {
        let queue = place.open().await;
        queue.push_all((0..EVENTS).flat_map(|number| (0..KEYS).map(move |key| InOrderJob::new(key, number)))).await.unwrap();
        queue.push_all((0..KEYS).map(|chain| LinkJob::new(chain, LINKS))).await.unwrap();
        let start = || Process::start(&place, LEASE);
        let mut workers = <[Process; 3]>::from(tokio::join!(start(), start(), start()));
        let running = Filter::all().kind(InOrderJob::NAME).state(State::Running);
        let check_the_limit = async || assert!(queue.list(running.clone()).await.unwrap().len() <= 3);
        for round in 1..=6 {
            eventually("more starts", async || {
                check_the_limit().await;
                journal(&place).len() >= round * 20
            })
            .await;
            workers[round % 3].signal("KILL");
            workers[round % 3] = start().await;
        }
        eventually("all have ended", async || {
            check_the_limit().await;
            queue.stats().await.unwrap().iter().all(|it| it.queued + it.running + it.retrying == 0)
        })
        .await;

        let jobs = queue.list(Filter::all()).await.unwrap();
        assert!(jobs.iter().all(|job| job.state == State::Succeeded));
        assert!(jobs.iter().flat_map(|job| &job.failures).any(|it| it.error.contains("lapsed")), "no kill struck a job");
        for key in 0..KEYS {
            let prefix = format!("in_order {key} ");
            let mut numbers: Vec<i16> = journal(&place).iter().filter_map(|it| it.strip_prefix(&prefix)?.parse().ok()).collect();
            numbers.dedup();
            assert_eq!(numbers, (0..EVENTS).collect::<Vec<_>>(), "key {key}");
            let of_key: Vec<&JobRecord> = jobs.iter().filter(|job| job.key == Some(key.to_string())).collect();
            let starts: Vec<_> = of_key.iter().map(|job| job.started_at.unwrap()).collect();
            assert!(starts.windows(2).all(|pair| pair[1] >= pair[0] + Duration::from_millis(35)));
        }
        let links: Vec<&str> = jobs.iter().filter(|job| job.kind == LinkJob::NAME).map(|job| job.args.as_str()).collect();
        let expected = usize::from(KEYS) * (LINKS as usize + 1);
        assert_eq!((links.len(), BTreeSet::from_iter(&links).len()), (expected, expected));
    }
}
