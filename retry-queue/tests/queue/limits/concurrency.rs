//! `concurrency`: at most so many jobs of a kind run at once.

use retry_queue::{Job, State, Worker, job};

use crate::support::{Gate, HOUR, Log, count, eventually};

const PLACES: u32 = 3;

#[job(concurrency = PLACES, key = key)]
async fn render(key: u32, #[context] log: &Log, #[context] gate: &Gate) {
    log.add(key);
    gate.pass().await;
}

#[job(key = key)]
async fn other_kind(key: u32) {
    let _ = key;
}

on_each_store! {
    async fn the_limit_holds_across_workers_and_keeps_no_key_or_place_from_another_kind(place) {
        let (queue, log, gate) = (place.open_frozen().await, Log::default(), Gate::default());
        queue.push_all((0..20).map(RenderJob::new)).await.unwrap();
        let start = |queue| {
            let worker = Worker::new(&queue).register::<RenderJob>().register::<OtherKindJob>();
            tokio::spawn(worker.context(log.clone()).context(gate.clone()).concurrency(4).drain())
        };
        let workers = [start(place.open_frozen().await), start(place.open_frozen().await)];
        eventually("three run", async || log.entries().len() >= 3).await;

        for id in queue.push_all((3..20).map(OtherKindJob::new)).await.unwrap() {
            assert_eq!(queue.wait(id).await.unwrap().state, State::Succeeded);
        }
        assert_eq!((log.entries().len(), count(&queue, State::Running).await), (3, 3));
        place.clock.advance(HOUR / 3600);
        let stats = queue.stats().await.unwrap().into_iter().find(|it| it.kind == RenderJob::NAME).unwrap();
        assert_eq!((stats.queued, stats.lag.as_secs()), (17, 0));

        gate.open();
        for worker in workers {
            worker.await.unwrap().unwrap();
        }
        assert_eq!(count(&queue, State::Succeeded).await, 37);
    }
}
