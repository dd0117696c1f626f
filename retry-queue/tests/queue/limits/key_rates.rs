//! `key_rate`: the starts of each key are spaced evenly.

use retry_queue::{State, Worker, job};

use crate::support::{HOUR, Log, eventually, record};

#[job(key = host, key_rate = "1/h", tries = 1)]
async fn fetch(host: char, succeeds: bool, #[context] log: &Log) -> bool {
    log.add(host);
    succeeds
}

#[job(key = 'a')]
async fn other_kind() {}

on_each_store! {
    async fn each_key_has_its_own_pace_which_drain_waits_for_and_a_relaunch_keeps(place) {
        let (queue, log) = (place.open_frozen().await, Log::default());
        let jobs = [('a', false), ('a', true), ('b', true)].map(|(host, succeeds)| FetchJob::new(host, succeeds));
        let ids = queue.push_all(jobs).await.unwrap();
        let worker = Worker::new(&queue).register::<FetchJob>().register::<OtherKindJob>();
        let worker = tokio::spawn(worker.context(log.clone()).concurrency(1).drain());
        assert_eq!(queue.wait(ids[0]).await.unwrap().state, State::Dead);
        queue.wait(ids[2]).await.unwrap();

        queue.relaunch(ids[0]).await.unwrap();
        queue.wait(queue.push(OtherKindJob::new()).await.unwrap()).await.unwrap();
        assert_eq!(log.entries(), ["a", "b"]);
        let mut starts = Vec::new();
        for count in [3, 4] {
            place.clock.advance(HOUR);
            starts.push(Some(place.clock.now()));
            eventually("the next start", async || log.entries().len() == count).await;
        }
        worker.await.unwrap().unwrap();
        assert_eq!(starts, [record(&queue, ids[0]).await.started_at, record(&queue, ids[1]).await.started_at]);
    }
}
