//! The options that are drawn, and how each driver spells them.

use Driver::{
    AsyncClosure, AsyncFunction, Closure, Function, Job, Layer, Middleware, PolicyRetries,
    ProfileRetries, Stream,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Driver {
    Function,
    AsyncFunction,
    Closure,
    AsyncClosure,
    Layer,
    Middleware,
    Stream,
    PolicyRetries,
    ProfileRetries,
    Job,
}

impl Driver {
    pub const ALL: [Self; 10] = [
        Function,
        AsyncFunction,
        Closure,
        AsyncClosure,
        Layer,
        Middleware,
        Stream,
        PolicyRetries,
        ProfileRetries,
        Job,
    ];

    pub fn is_attribute(self) -> bool {
        matches!(self, Function | AsyncFunction | Job)
    }
}

pub struct Row {
    pub name: &'static str,
    /// The drivers in which it can be written.
    pub drivers: &'static [Driver],
    /// Its value in an attribute.
    pub value: &'static str,
    /// The argument of its method.
    pub argument: &'static str,
    /// The argument of the profile's method, if a profile can hold it.
    pub held: Option<&'static str>,
    /// Another such argument, which the written option must replace.
    pub decoy: Option<&'static str>,
}

impl Row {
    const fn new(name: &'static str, drivers: &'static [Driver], value: &'static str) -> Self {
        Self { name, drivers, value, argument: value, held: None, decoy: None }
    }

    const fn argument(self, argument: &'static str) -> Self {
        Self { argument, ..self }
    }

    const fn held(self, held: &'static str) -> Self {
        Self { held: Some(held), ..self }
    }

    const fn decoy(self, decoy: &'static str) -> Self {
        Self { decoy: Some(decoy), ..self }
    }

    /// Whether the driver can be compared with an async function when a profile holds this option.
    pub fn can_be_held_in(&self, driver: Driver) -> bool {
        let is_blocking = matches!(driver, Function | Closure);
        match self.name {
            "timeout" => !is_blocking && driver != ProfileRetries,
            // A throttle's waits would show the real time that a blocking call takes.
            "throttle" => !is_blocking,
            _ => self.held.is_some(),
        }
    }
}

const CALLS: &[Driver] = &[Function, AsyncFunction, Closure, AsyncClosure];
const COMMON: &[Driver] =
    &[Function, AsyncFunction, Closure, AsyncClosure, Layer, Middleware, Stream];
const FILTERS: &[Driver] =
    &[Function, AsyncFunction, Closure, AsyncClosure, Layer, Middleware, Stream, Job];
const REDACT: &[Driver] = &[
    Function,
    AsyncFunction,
    Closure,
    AsyncClosure,
    Layer,
    Middleware,
    Stream,
    ProfileRetries,
    Job,
];
const HINT_LIMIT: &[Driver] =
    &[Function, AsyncFunction, Closure, AsyncClosure, PolicyRetries, ProfileRetries];

/// In the values, `E` is the driver's error type and `T` its value's.
pub const TABLE: &[Row] = &[
    Row::new("on", FILTERS, "[Transient]")
        .argument("[Class::Transient]")
        .held("&[Class::Transient]")
        .decoy("&[Class::Connect]"),
    Row::new("except", FILTERS, "[Timeout]").argument("[Class::Timeout]").held("&[Class::Timeout]"),
    Row::new("when", FILTERS, "|error: &E| script.when(error)"),
    Row::new("decide", FILTERS, "|_: &E, attempt| script.decide(attempt)"),
    Row::new("classify", FILTERS, "script::classify::<E>"),
    Row::new("classify_ok", COMMON, "script::classify_ok::<T>"),
    Row::new("until", COMMON, "|value: &T| value.number() > 0"),
    Row::new("on_retry", COMMON, "|event: &RetryEvent<'_, E>| script.retrying(event)"),
    Row::new("on_give_up", COMMON, "|event: &GiveUpEvent<'_, E>| script.giving_up(event)"),
    Row::new("on_success", COMMON, "|event: &SuccessEvent| script.succeeding(event)"),
    Row::new(
        "aborted",
        FILTERS,
        "|aborted, previous: Option<E>| script.aborted(aborted, previous)",
    ),
    Row::new("cancel", COMMON, "script.token").argument("&script.token"),
    Row::new("name", COMMON, "\"payments\"").held("\"payments\"").decoy("\"decoy\""),
    Row::new("label", COMMON, "script::LABEL"),
    Row::new("log", COMMON, "info").argument("LogLevel::Info"),
    Row::new("redact", REDACT, "true").held("true").decoy("false"),
    Row::new("redact", REDACT, "false").held("false").decoy("true"),
    Row::new("max_retry_after", HINT_LIMIT, "\"80s\"")
        .argument("Duration::from_secs(80)")
        .held("Duration::from_secs(80)")
        .decoy("Duration::from_secs(5)"),
    Row::new("reset_after", CALLS, "\"30m\"")
        .argument("Duration::from_mins(30)")
        .held("Duration::from_mins(30)")
        .decoy("Duration::from_hours(9)"),
    Row::new("before_retry", CALLS, "|_: &E| script.repair::<E>()"),
    Row::new("catch_panics", CALLS, ""),
    Row::new("fallback", CALLS, "|error: E| script.fallback(error)"),
    Row::new("budget", CALLS, "script.budget")
        .argument("&script.budget")
        .held("script::budget(seed)")
        .decoy("Budget::new(2, 0.1)"),
    Row::new("breaker", CALLS, "script.breaker")
        .argument("&script.breaker")
        .held("script::breaker(seed)")
        .decoy("Breaker::new().min_calls(1)"),
    Row::new("throttle", &[AsyncFunction, AsyncClosure], "script.throttle")
        .argument("&script.throttle")
        .held("Throttle::new()")
        .decoy("Throttle::new()"),
    Row::new("timeout", &[AsyncFunction, AsyncClosure, Job], "\"7s\"")
        .argument("Duration::from_secs(7)")
        .held("Duration::from_secs(7)")
        .decoy("Duration::from_secs(1)"),
    Row::new("hedge", &[AsyncFunction, AsyncClosure, Layer, Middleware], "\"2s\"")
        .argument("Duration::from_secs(2)"),
];

/// With these alone, a sync function expands to one call of the library.
pub const PLAIN: &[&str] = &["on", "except", "name", "log", "redact", "max_retry_after"];
