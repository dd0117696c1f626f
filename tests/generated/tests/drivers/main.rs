//! Given the same options and the same failures, every driver of the engine must make the same
//! calls and waits, send the same events, and return the same result.

mod adapters;
mod cases;
mod coverage;
mod errors;
mod queue;
mod script;

use std::collections::BTreeSet;
use std::io::Write;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use cases::{CASES, Call, Case};
use errors::{SECRET, Shown};
use futures_util::FutureExt;
use retry_core::test;
use script::Script;

const SEEDS: u64 = 60;
/// Each takes a new store.
const SEEDS_OF_A_JOB: u64 = 8;

/// All that can be seen of some calls, each of which meets the guards as the last left them.
#[derive(Debug, PartialEq)]
struct Trace {
    results: Vec<Shown>,
    waits: Vec<Duration>,
    hooks: Vec<String>,
    guards: String,
    events: Vec<String>,
}

#[derive(Clone, Default)]
struct Events(Arc<Mutex<Vec<u8>>>);

impl Write for Events {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// `uses_profile` says whether the guards that the case's profile holds are the ones in use.
fn trace(case: &'static Case, seed: u64, calls: usize, call: Call, uses_profile: bool) -> Trace {
    let (script, events) = (Arc::new(Script::new(case, seed)), Events::default());
    let writer = events.clone();
    let subscriber = tracing_subscriber::fmt().without_time().with_max_level(tracing::Level::DEBUG);
    let _listening =
        tracing::subscriber::set_default(subscriber.with_writer(move || writer.clone()).finish());
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    let (results, log) = runtime.unwrap().block_on(test::record_async(async {
        let mut results = Vec::new();
        for _ in 0..calls {
            let ran = AssertUnwindSafe(call(&script)).catch_unwind().await;
            results.push(ran.unwrap_or_else(|panic| {
                Err(format!("panicked: {}", panic.downcast::<&str>().unwrap()))
            }));
        }
        results
    }));

    let is_held = |name| uses_profile && case.get(name).is_some_and(|option| option.is_held);
    let budget = script.profile.get_budget().filter(|_| is_held("budget"));
    let breaker = script.profile.get_breaker().filter(|_| is_held("breaker"));
    let guards =
        (budget.unwrap_or(&script.budget).tokens(), breaker.unwrap_or(&script.breaker).state());
    let events = String::from_utf8(events.0.lock().unwrap().clone()).unwrap();
    // Each driver has its own site, and only the middleware has an origin.
    let comparable = |line: &str| {
        // The middleware can describe a response that `until` or `classify_ok` turned down.
        let line = line.replace(" error=HTTP status 200 OK", "");
        let line = line.replace(" error=HTTP status 202 Accepted", "");
        let differs = |field: &str| match field.split('=').next() {
            Some("site" | "origin") => true,
            Some("function") => !case.has("name"),
            Some("wait") => case.policy.contains("last_try"),
            _ => false,
        };
        line.split(' ').filter(|field| !differs(field)).collect::<Vec<_>>().join(" ")
    };
    Trace {
        results,
        waits: log.waits().iter().map(|wait| case.comparable(*wait)).collect(),
        guards: format!("{guards:?}"),
        hooks: script.log.lock().unwrap().clone(),
        events: events.lines().filter(|line| line.contains("retry_core")).map(comparable).collect(),
    }
}

fn redact(case: &Case) -> Option<bool> {
    case.get("redact").map(|option| option.value == "true")
}

#[test]
fn every_driver_makes_the_same_calls_waits_events_and_result() {
    let (mut reasons, mut showing_secret) = (BTreeSet::new(), BTreeSet::new());
    for case in CASES.iter().filter(|case| case.driver != "Job") {
        for seed in 0..SEEDS {
            let mut expected = trace(case, seed, 2, case.expected, false);
            let found = trace(case, seed, 2, case.driven, true);
            if case.driver == "PolicyRetries" {
                // It is not given the error, and sends no events.
                expected.events.clear();
            }
            assert_eq!(found, expected, "{case:?}, seed {seed}");

            if found.events.iter().any(|line| line.contains(SECRET)) {
                showing_secret.insert(redact(case));
            }
            reasons.extend(found.hooks.into_iter().filter(|line| line.starts_with("reason")));
        }
    }
    assert_eq!(showing_secret, BTreeSet::from([Some(false)]));
    assert_eq!(reasons.len(), 9, "some reason to stop was never reached: {reasons:?}");
}

#[test]
fn a_job_makes_the_same_calls_and_waits_and_stores_what_an_event_would_show() {
    for case in CASES.iter().filter(|case| case.driver == "Job") {
        for seed in 0..SEEDS_OF_A_JOB {
            let expected = trace(case, seed, 1, case.expected, false);
            let stored = expected.results[0].clone().map_err(|text| match redact(case) {
                None => text.replace(SECRET, "***"),
                Some(true) => "(redacted)".to_owned(),
                Some(false) => text,
            });

            let mut script = Script::new(case, seed);
            script.is_queued = true;
            let script = Arc::new(script);
            let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
            let result = runtime.unwrap().block_on((case.driven)(&script));
            let times = script.attempt_times.lock().unwrap();
            let waits: Vec<_> =
                times.windows(2).map(|pair| pair[1].saturating_sub(pair[0])).collect();
            assert_eq!(
                (result, waits, &*script.log.lock().unwrap()),
                (stored, expected.waits, &expected.hooks),
                "{case:?}, seed {seed}",
            );
        }
    }
}
