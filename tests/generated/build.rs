//! Writes functions with random sets of options for `tests/drivers`, since an attribute's options
//! are fixed when it is compiled.

use std::fmt::Write;
use std::path::Path;

use fastrand::Rng;

const SETS_OF_EACH_SORT: usize = 16;

/// Which drivers can take a set.
#[derive(Clone, Copy, PartialEq)]
enum Sort {
    /// `Retries` too, which has no hooks.
    Bare,
    /// `#[job]` too. Without `decide` these get the attribute's plain form.
    Job,
    Any,
    /// Only the async ones.
    Async,
    /// Those that take a profile too.
    Profile,
}

const FILTERS: &[(&str, &str)] = &[
    ("on", "[Transient]"),
    ("except", "[Timeout]"),
    ("when", "|_| script.when()"),
    ("decide", "|_, attempt| script.decide(attempt)"),
    ("classify", "crate::script::classify"),
];

const OTHERS: &[(&str, &str)] = &[
    ("until", "|value| *value > 0"),
    ("before_retry", "|_| script.repair()"),
    ("on_retry", "|event| script.retrying(event)"),
    ("on_give_up", "|event| script.giving_up(event)"),
    ("fallback", "|error| script.fallback(error)"),
    ("on_success", "|event| script.succeeding(event)"),
    ("cancel", "script.token"),
    ("log", "info"),
];

const SHARED: &[(&str, &str)] = &[
    ("budget", "script.budget()"),
    ("breaker", "script.breaker()"),
    ("reset_after", "\"30m\""),
    ("classify_ok", "crate::script::classify_ok"),
    ("aborted", "|aborted, previous| script.aborted(aborted, previous)"),
];

/// A throttle's waits would show the real time that a blocking call takes.
const ASYNC: &[(&str, &str)] =
    &[("timeout", "\"7s\""), ("throttle", "script.throttle()"), ("hedge", "\"2s\"")];

const EXACT: &[&str] =
    &["none", "fixed(1m)", "linear(20s)", "exp(10s, max = 1h)", "fib(1m, max = 1h)"];
const RANDOM: &[&str] = &["exp(1s, max = 1h, jitter = full)", "decorrelated(1s, max = 1h)"];

fn main() {
    let mut rng = Rng::with_seed(0x5eed);
    let (mut functions, mut table) = (String::new(), String::new());
    let sorts =
        [Sort::Bare, Sort::Job, Sort::Any, Sort::Async, Sort::Async, Sort::Profile, Sort::Profile];
    for (n, sort) in sorts.into_iter().cycle().take(sorts.len() * SETS_OF_EACH_SORT).enumerate() {
        write_set(n, sort, &mut rng, &mut functions, &mut table).unwrap();
    }
    let file = Path::new(&std::env::var_os("OUT_DIR").unwrap()).join("sets.rs");
    std::fs::write(file, format!("{functions}\npub const SETS: &[Set] = &[{table}];")).unwrap();
    println!("cargo::rerun-if-changed=build.rs");
}

fn write_set(
    n: usize,
    sort: Sort,
    rng: &mut Rng,
    functions: &mut String,
    table: &mut String,
) -> std::fmt::Result {
    let policy = policy(sort, rng);
    let choices = match sort {
        Sort::Bare => Vec::new(),
        Sort::Job => FILTERS.to_vec(),
        Sort::Any => [FILTERS, OTHERS, SHARED].concat(),
        Sort::Async => [FILTERS, OTHERS, SHARED, ASYNC].concat(),
        Sort::Profile => [&FILTERS[..2], &FILTERS[4..], SHARED, ASYNC].concat(),
    };
    // From hardly any option to nearly all.
    let density = rng.f64();
    let mut options: Vec<_> = choices.into_iter().filter(|_| rng.f64() < density).collect();
    if sort == Sort::Profile && n.is_multiple_of(2) {
        // The middleware and `Retries` take no functions, and HTTP retries only what has a class.
        options.retain(|(name, _)| !["on", "classify", "classify_ok", "aborted"].contains(name));
        options.push(FILTERS[0]);
    }
    let has = |names: &[&str]| options.iter().any(|(name, _)| names.contains(name));
    let (can_abort, is_async) = (
        has(&["timeout", "breaker", "throttle", "cancel"]),
        has(&["timeout", "throttle", "hedge"]),
    );
    let has_one_try = policy.starts_with("tries = 1,");
    options.retain(|(name, _)| {
        (*name != "aborted" || can_abort) && (*name != "hedge" || !has_one_try)
    });
    let names: Vec<&str> = options.iter().map(|(name, _)| *name).collect();
    let written: Vec<_> = options.iter().map(|(name, value)| format!("{name} = {value}")).collect();
    let options = written.join(", ");

    // A queue obeys hints of up to a day.
    let longest_hint = if sort == Sort::Job { 86_400 } else { [60, 100][rng.usize(..2)] };
    let given =
        if sort != Sort::Job && rng.u8(..4) == 0 { "policy = script.policy" } else { &policy };
    let attribute = format!("#[retry({given}, max_retry_after = \"{longest_hint}s\", {options})]");
    let signature = "(script: &Script) -> Outcome";

    writeln!(
        functions,
        "{attribute} async fn awaited_{n}{signature} {{ script.attempt_async().await }}"
    )?;
    let (mut blocking, mut job) = ("None".to_owned(), "None".to_owned());
    if !is_async {
        writeln!(functions, "{attribute} fn blocking_{n}{signature} {{ script.attempt() }}")?;
        blocking = format!("Some(blocking_{n})");
    }
    let mut profiled = "None".to_owned();
    if sort == Sort::Profile {
        let beside =
            ["classify", "classify_ok", "aborted", "hedge"].map(|name| format!("{name} ="));
        let beside =
            written.iter().filter(|option| beside.iter().any(|name| option.starts_with(name)));
        let beside = beside.cloned().collect::<Vec<_>>().join(", ");
        writeln!(
            functions,
            "#[retry(profile = script.profile, {beside})] async fn profiled_{n}{signature} {{ script.attempt_async().await }}"
        )?;
        profiled = format!("Some(|script| Box::pin(profiled_{n}(script)))");
    }
    if sort == Sort::Job {
        writeln!(
            functions,
            "#[job({policy}, {options})] fn queued_{n}(#[context] script: &Arc<Script>) -> Outcome {{ script.attempt() }}"
        )?;
        job = format!("Some(|script| Box::pin(queue::run(Queued{n}Job::new(), script)))");
    }
    writeln!(
        table,
        "Set {{ policy: {policy:?}, longest_hint: {longest_hint}, options: &{names:?}, \
         blocking: {blocking}, awaited: |script| Box::pin(awaited_{n}(script)), job: {job}, profiled: {profiled} }},"
    )
}

fn policy(sort: Sort, rng: &mut Rng) -> String {
    let has_deadline = sort != Sort::Job && rng.u8(..3) == 0;
    // A queue's jitter is drawn on another task, and real time would show in a deadline's.
    let is_exact = has_deadline || sort == Sort::Job || rng.bool();
    let backoff = rng.choice(if is_exact { EXACT } else { RANDOM }).unwrap();
    let is_unlimited = !backoff.starts_with("linear") && rng.u8(..5) == 0;
    let tries = if is_unlimited { "forever".to_owned() } else { rng.u32(1..9).to_string() };
    // Between two whole seconds, so that real time cannot tip a verdict.
    let deadline = match sort {
        _ if !has_deadline => "",
        // Shorter than a throttle may hold its callers.
        Sort::Async => ", deadline = \"50500ms\"",
        _ => ", deadline = \"200500ms\"",
    };
    format!("tries = {tries}, backoff = \"{backoff}\"{deadline}")
}
