//! Given the same options and the same failures, every driver of the engine must make the same
//! calls and waits, send the same events, and return the same result.

mod profiled;
mod queue;
mod script;

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use retry_core::{Breaker, Budget, Class, Classify, Decision, LogLevel, test};
use script::{Outcome, Script, pass};
use sets::{SETS, Set};

#[allow(clippy::unreadable_literal, reason = "generated")]
mod sets {
    use std::pin::Pin;
    use std::sync::Arc;

    use retry_core::retry;
    use retry_queue::job;

    use crate::queue;
    use crate::script::{Outcome, Script};

    type Boxed<'a, T> = Pin<Box<dyn Future<Output = T> + 'a>>;
    type Awaited = fn(&Script) -> Boxed<'_, Outcome>;
    type Queued = fn(Arc<Script>) -> Boxed<'static, Result<u8, String>>;

    pub struct Set {
        pub policy: &'static str,
        pub longest_hint: u64,
        pub options: &'static [&'static str],
        pub blocking: Option<fn(&Script) -> Outcome>,
        pub awaited: Awaited,
        pub job: Option<Queued>,
        pub profiled: Option<Awaited>,
    }

    impl Set {
        pub fn has(&self, option: &str) -> bool {
            self.options.contains(&option)
        }
    }

    include!(concat!(env!("OUT_DIR"), "/sets.rs"));
}

const SEEDS: u64 = 60;
/// Each takes a new store.
const SEEDS_OF_A_JOB: u64 = 8;

/// All that can be seen of two calls, the second of which meets the guards as the first left them.
#[derive(Debug, PartialEq)]
struct Trace {
    results: Vec<Outcome>,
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

fn trace(
    set: &'static Set,
    seed: u64,
    calls: usize,
    driver: impl AsyncFn(&Arc<Script>) -> Outcome + Copy,
) -> Trace {
    let (script, events) = (Arc::new(Script::new(set, seed)), Events::default());
    let writer = events.clone();
    let subscriber = tracing_subscriber::fmt().without_time().with_max_level(tracing::Level::DEBUG);
    let _listening =
        tracing::subscriber::set_default(subscriber.with_writer(move || writer.clone()).finish());
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    let (results, log) = runtime.unwrap().block_on(test::record_async(async {
        let mut results = Vec::new();
        for _ in 0..calls {
            results.push(driver(&script).await);
        }
        results
    }));
    let events = String::from_utf8(events.0.lock().unwrap().clone()).unwrap();
    let without_name = |line: &str| {
        let (before, rest) = line.split_once("function=").unwrap();
        format!("{before}{}", rest.split_once("\" ").unwrap_or_default().1)
    };
    Trace {
        results,
        waits: log.waits().to_vec(),
        guards: format!(
            "{:?}",
            (
                script.profile.get_budget().map(Budget::tokens),
                script.profile.get_breaker().map(Breaker::state),
            )
        ),
        hooks: script.log.lock().unwrap().clone(),
        events: events
            .lines()
            .filter(|line| line.contains("retry_core"))
            .map(without_name)
            .collect(),
    }
}

/// Gives a `Retry` the set's options. A hook that the set lacks does nothing.
macro_rules! with_options {
    ($script:ident, $retry:expr) => {{
        let has = |option| $script.set.has(option);
        let mut retry = $retry
            .classify(|error| $script.classify(error))
            .classify_ok(|value| $script.classify_ok(*value))
            .aborted(|aborted, previous| $script.aborted(aborted, previous))
            .on_success(move |event| {
                has("on_success").then(|| $script.succeeding(event)).unwrap_or_default()
            })
            .log_errors()
            .max_retry_after(Duration::from_secs($script.set.longest_hint))
            .when(move |_| !has("when") || $script.when())
            .until(move |value| !has("until") || *value > 0)
            .decide(
                move |_, attempt| {
                    if has("decide") { $script.decide(attempt) } else { Decision::Retry }
                },
            )
            .before_retry(move |_| if has("before_retry") { $script.repair() } else { Ok(()) })
            .on_retry(move |event| {
                has("on_retry").then(|| $script.retrying(event)).unwrap_or_default()
            })
            .on_give_up(move |event| {
                has("on_give_up").then(|| $script.giving_up(event)).unwrap_or_default()
            })
            .fallback(
                move |error| if has("fallback") { $script.fallback(error) } else { Err(error) },
            );
        for option in $script.set.options {
            retry = match *option {
                "on" => retry.on([Class::Transient]),
                "except" => retry.except([Class::Timeout]),
                "budget" => retry.budget($script.budget()),
                "breaker" => retry.breaker($script.breaker()),
                "throttle" => retry.throttle($script.throttle()),
                "log" => retry.log(LogLevel::Info),
                "cancel" => retry.cancel(&$script.token),
                "reset_after" => retry.reset_after(Duration::from_mins(30)),
                _ => retry,
            };
        }
        retry
    }};
}

fn blocking_closure(script: &Script) -> Outcome {
    with_options!(script, script.policy.retry(|| script.attempt())).run()
}

async fn async_closure(script: &Arc<Script>) -> Outcome {
    let retry = with_options!(script, script.policy.retry_async(|| script.attempt_async()));
    let limit = Duration::from_secs(7);
    let retry = if script.set.has("timeout") { retry.timeout(limit) } else { retry };
    if script.set.has("hedge") {
        retry.hedge(script.hedge()).run().await
    } else {
        retry.run().await
    }
}

fn own_loop(script: &Script) -> Outcome {
    let limit = Duration::from_secs(script.set.longest_hint);
    let mut retries = script.policy.start().max_retry_after(limit);
    loop {
        let error = match script.attempt() {
            Err(error) if !error.classes().contains(Class::Cancelled) => error,
            outcome => return outcome,
        };
        pass(retries.next(error.retry_after()).map_err(|_| error)?);
    }
}

fn compare_job(set: &'static Set, seed: u64) {
    let Some(job) = set.job else { return };
    let expected = trace(set, seed, 1, async |script| (set.awaited)(script).await);
    let script = Arc::new(Script::new(set, seed));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let result = runtime.block_on(job(script.clone()));

    let times = script.attempt_times.lock().unwrap();
    let waits: Vec<_> = times.windows(2).map(|pair| pair[1].saturating_sub(pair[0])).collect();
    let expected_result = expected.results[0].clone().map_err(|error| error.to_string());
    assert_eq!(
        (result, waits, &*script.log.lock().unwrap()),
        (expected_result, expected.waits, &expected.hooks),
        "#[job] with {} and {:?}, seed {seed}",
        set.policy,
        set.options,
    );
}

#[test]
fn every_driver_makes_the_same_calls_waits_events_and_result() {
    let (mut reasons, mut reached) = (BTreeSet::new(), BTreeMap::new());
    for (set, seed) in SETS.iter().flat_map(|set| (0..SEEDS).map(move |seed| (set, seed))) {
        let expected = trace(set, seed, 2, async |script| (set.awaited)(script).await);
        let compare = |driver: &str, found: Trace| {
            assert_eq!(
                found, expected,
                "{driver} with {} and {:?}, seed {seed}",
                set.policy, set.options
            );
        };
        compare("an async closure", trace(set, seed, 2, async_closure));
        if let Some(blocking) = set.blocking {
            compare("a sync function", trace(set, seed, 2, async |script| blocking(script)));
            compare("a closure", trace(set, seed, 2, async |script| blocking_closure(script)));
        }
        if set.options.is_empty() {
            // `Retries` sends no events.
            let found = trace(set, seed, 2, async |script| own_loop(script));
            compare("Retries", Trace { events: expected.events.clone(), ..found });
        }
        if let Some(function) = set.profiled {
            let has_any = |options: &[&str]| options.iter().any(|option| set.has(option));
            compare("a profile", trace(set, seed, 2, async |script| function(script).await));
            compare("a profile's closure", trace(set, seed, 2, profiled::closure));
            compare("the layer", trace(set, seed, 2, profiled::layer));
            if !has_any(&["classify_ok", "hedge"]) {
                compare("a stream", trace(set, seed, 2, profiled::stream));
                *reached.entry("stream").or_insert(0) += 1;
            }
            if !has_any(&["classify", "classify_ok", "aborted", "hedge", "timeout"]) {
                compare(
                    "Retries::new",
                    trace(set, seed, 2, async |script| profiled::own_loop(script)),
                );
                *reached.entry("Retries::new").or_insert(0) += 1;
            }
            // HTTP retries only what has a class.
            if set.has("on") && !has_any(&["classify", "classify_ok", "aborted"]) {
                compare("the middleware", trace(set, seed, 2, profiled::middleware));
                *reached.entry("middleware").or_insert(0) += 1;
            }
        }
        if seed < SEEDS_OF_A_JOB {
            compare_job(set, seed);
        }
        reasons.extend(expected.hooks.into_iter().filter(|line| line.starts_with("reason")));
    }
    assert_eq!(reached.values().filter(|runs| **runs >= 3 * SEEDS).count(), 3, "{reached:?}");
    assert_eq!(reasons.len(), 9, "some reason to stop was never reached: {reasons:?}");
}

#[test]
fn the_sets_reach_the_plain_form_and_every_pair_of_options() {
    let is_plain = |set: &&Set| {
        let is_filter = |option| ["on", "except", "when"].contains(option);
        set.job.is_some() && !set.options.is_empty() && set.options.iter().all(is_filter)
    };
    assert!(SETS.iter().filter(is_plain).count() >= 2);

    let options: BTreeSet<_> = SETS.iter().flat_map(|set| set.options).collect();
    assert_eq!(options.len(), 21);
    for (one, other) in options.iter().flat_map(|one| options.iter().map(move |other| (one, other)))
    {
        assert!(SETS.iter().any(|set| set.has(one) && set.has(other)), "{one} with {other}");
    }
}
