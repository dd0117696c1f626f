//! What holds jobs up, as `stats`, `keys`, a job's page and the metrics show it.

use std::future::pending;
use std::time::Duration;

use retry_queue::{JobId, KindStats, Queue, Worker, job};
use serde_json::{Value, json};

use crate::dashboard::site::Site;
use crate::retryctl::commands::retryctl;
use crate::support::{Gate, HOUR, Log, MINUTE, assert_has, eventually};

macro_rules! gated {
    ($($name:ident: ($($options:tt)*);)*) => {$(
        #[job($($options)*)]
        async fn $name(#[context] log: &Log, #[context] gate: &Gate) {
            log.add(stringify!($name));
            gate.pass().await;
        }
    )*};
}

gated! {
    keyed: (key = "acme");
    in_order: (key = "zeta", ordered);
    single: (unique = "one");
    limited: (concurrency = 1);
    rated: (rate = "1/d");
    paced: (key = "host", key_rate = "1/d");
}

#[job(name = "changed")]
async fn before_the_change(text: String) {
    drop(text);
}

#[job(name = "changed")]
async fn after_the_change(number: u32) -> u32 {
    number
}

#[job(tries = 1, key = customer)]
async fn bill(customer: String) -> Result<(), String> {
    Err(customer)
}

/// Jobs 1 to 6 are running, each of 7 to 12 waits for its forerunner, and 13 does not decode. An hour has passed.
async fn stall(queue: &Queue, clock: &crate::support::Clock) {
    let (log, push) = (Log::default(), async || {
        queue.push(KeyedJob::new()).await.unwrap();
        queue.push(InOrderJob::new()).await.unwrap();
        queue.push(SingleJob::new()).await.unwrap();
        queue.push(LimitedJob::new()).await.unwrap();
        queue.push(RatedJob::new()).await.unwrap();
        queue.push(PacedJob::new()).await.unwrap();
    });
    push().await;
    let worker =
        Worker::new(queue).register::<KeyedJob>().register::<InOrderJob>().register::<SingleJob>();
    let worker = worker.register::<LimitedJob>().register::<RatedJob>().register::<PacedJob>();
    let worker = worker.register::<AfterTheChangeJob>().register::<BillJob>().lease(24 * HOUR);
    tokio::spawn(worker.context(log.clone()).context(Gate::default()).run_until(pending::<()>()));
    eventually("all six run", async || log.entries().len() == 6).await;
    push().await;
    let changed = queue.push(BeforeTheChangeJob::new("x".into())).await.unwrap();
    eventually("it is tried", async || queue.get(changed).await.unwrap().unwrap().is_postponed())
        .await;
    clock.advance(HOUR);
}

on_each_store! {
    async fn each_stall_has_its_age_and_each_held_job_its_reason(place) {
        let queue = place.open_frozen().await;
        stall(&queue, &place.clock).await;
        let minutes = |it: &KindStats| {
            let ages = [it.runtime, it.waits.key, it.waits.rate, it.waits.limit, it.waits.decoder];
            (it.kind.clone(), ages.map(|age: Duration| age.as_secs() / MINUTE.as_secs()))
        };
        assert_eq!(
            queue.stats().await.unwrap().iter().map(minutes).collect::<Vec<_>>(),
            [
                ("changed", [0, 0, 0, 0, 60]),
                ("in_order", [60, 60, 0, 0, 0]),
                ("keyed", [60, 60, 0, 0, 0]),
                ("limited", [60, 0, 0, 60, 0]),
                ("paced", [60, 0, 60, 0, 0]),
                ("rated", [60, 0, 60, 0, 0]),
                ("single", [60, 60, 0, 0, 0]),
            ]
            .map(|(kind, ages)| (kind.to_owned(), ages))
        );

        queue.pause("keyed").await.unwrap();
        let site = Site::of(queue).await;
        for (id, reasons, words) in [
            (7, json!(["pause", "key"]), "its key, until running job 1 "),
            (8, json!(["order"]), "its order, until job 2 "),
            (9, json!(["unique"]), "its unique value, until running job 3 "),
            (10, json!(["concurrency"]), "the concurrency of its kind"),
            (11, json!(["rate"]), "whose next start is at 2023-11-15T22:13:"),
            (12, json!(["key_rate", "key"]), "the rate of its key, until 2023-11-15T22:13:"),
            (13, json!(["decoder"]), "until a worker can decode them"),
        ] {
            eventually(words, async || {
                let job = site.get(&format!("/api/jobs/{id}")).await.json();
                job["held_by"].as_array().into_iter().flatten().map(|it| it["reason"].clone()).collect::<Value>() == reasons
                    && site.get(&format!("/jobs/{id}")).await.text().contains(words)
            })
            .await;
        }
        assert!(site.get("/api/jobs/1").await.json().get("held_by").is_none());
        let metrics = site.get("/metrics").await.text();
        assert_has(&metrics, "retry_queue_runtime_seconds{kind=\"keyed\"} 3600\n");
        assert_has(&metrics, "retry_queue_wait_seconds{kind=\"limited\",reason=\"limit\"} 3600\n");
        assert_has(site.get("").await.text(), "a job has waited 1h for its key");

        // `retryctl` goes by the real clock, which is years ahead.
        let monitor = retryctl(&place, "stats --wide --max-runtime 1h");
        assert_eq!(monitor.status, 4);
        assert_has(monitor.stderr, "has a job that has been running for");
        assert_has(monitor.stdout, "keyed: a job has been running for");
        assert_eq!(retryctl(&place, "stats --max-runtime 36500d").status, 0);
        assert_has(retryctl(&place, "show 7").text(), "Held by    its key, until running job 1");
    }

    async fn of_the_jobs_behind_an_ordered_one_just_those_that_are_due_count(place) {
        let queue = place.open_frozen().await;
        for hours in [9, 24, 0, 0, 24] {
            queue.push_after(InOrderJob::new(), hours * HOUR).await.unwrap();
        }
        let pushed_at = place.clock.now();
        place.clock.advance(HOUR);
        let stats = queue.stats().await.unwrap().remove(0);
        assert_eq!((stats.due, stats.next_due_at, stats.waits.key, stats.lag), (2, Some(pushed_at), HOUR, Duration::ZERO));
        assert_eq!(Site::of(queue).await.get("/api/keys").await.json()[0]["held"], 2);
    }

    async fn a_held_job_is_no_lag_although_no_claim_has_met_it(place) {
        let (queue, log) = (place.open_frozen().await, Log::default());
        for hours in [0, 1] {
            queue.push_after(KeyedJob::new(), hours * HOUR).await.unwrap();
        }
        queue.push(SingleJob::new()).await.unwrap();
        let full = Worker::new(&queue).register::<KeyedJob>().register::<SingleJob>().concurrency(2).lease(24 * HOUR);
        tokio::spawn(full.context(log.clone()).context(Gate::default()).run_until(pending::<()>()));
        eventually("both run", async || log.entries().len() == 2).await;
        queue.push_after(SingleJob::new(), HOUR).await.unwrap();
        place.clock.advance(2 * HOUR);
        for kind in queue.stats().await.unwrap() {
            assert_eq!((kind.lag, kind.waits.key), (Duration::ZERO, HOUR), "{}", kind.kind);
        }
        let site = Site::of(queue).await;
        assert_eq!(site.get("/api/keys?key=acme").await.json()[0]["held"], 1);

        place.clock.advance(48 * HOUR);
        assert_eq!(site.get("/api/jobs/1").await.json()["held_by"], json!([{ "reason": "lapsed_lease" }]));
    }

    async fn the_wait_for_a_decoder_counts_from_the_first_refusal(place) {
        let queue = place.open_frozen().await;
        queue.push_after(BeforeTheChangeJob::new("x".into()), 24 * HOUR).await.unwrap();
        for hours in [24, 1] {
            place.clock.advance(hours * HOUR);
            Worker::new(&queue).register::<AfterTheChangeJob>().drain().await.unwrap();
        }
        assert_eq!(queue.stats().await.unwrap()[0].waits.decoder, HOUR);
    }

    async fn held_keys_are_listed_before_failing_ones(place) {
        let queue = place.open_frozen().await;
        stall(&queue, &place.clock).await;
        let bills: Vec<JobId> = queue.push_all(["ada", "bob", "bob"].map(|it| BillJob::new(it.into()))).await.unwrap();
        for id in bills {
            queue.wait(id).await.unwrap();
        }
        let site = Site::of(queue).await;
        let rows = async |query: &str| -> Value {
            let keys = site.get(&format!("/api/keys{query}")).await.json();
            keys.as_array().unwrap().iter().map(|it| json!([it["key"], it["held"], it["dead"]])).collect()
        };
        assert_eq!(rows("").await, json!([["acme", 1, 0], ["host", 1, 0], ["zeta", 1, 0], ["bob", 0, 2], ["ada", 0, 1]]));
        assert_eq!(rows("?limit=1").await[1], json!(["bob", 0, 2]));
        assert_eq!(rows("?key=ada").await, json!([["ada", 0, 1]]));
        assert_has(site.get("/keys").await.text(), "its order, until job 2");
        assert_has(retryctl(&place, "keys acme").text(), "its key, until running job 1");
    }
}
