//! Classes for another crate's errors, and for successful values.

use std::io;

use retry_core::{
    Breaker, BreakerState, Class, Classes, Classification, Classify, register, retry, test,
};

use crate::support::secs;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("vendor {0}")]
struct Vendor(u16);

fn by_code(error: &Vendor) -> (Option<Class>, Option<std::time::Duration>) {
    match error.0 {
        429 => (Some(Class::Throttled), Some(secs(7))),
        503 => (Some(Class::Unavailable), None),
        _ => (None, None),
    }
}

register!(Vendor, with = by_code);
register!(Vendor, with = |error| (error.0 >= 500).then_some(Class::Disconnected));
register!(
    io::Error,
    with = |error| (error.kind() == io::ErrorKind::Unsupported).then_some(Class::Timeout)
);

fn waits<T>(call: impl FnOnce() -> T) -> Vec<u64> {
    test::record(call).1.waits().iter().map(std::time::Duration::as_secs).collect()
}

#[test]
fn classify_gives_a_foreign_error_classes_and_a_hint() {
    #[retry(tries = 2, backoff = "fixed(1s)", classify = by_code, on = [Transient, Vendor(418)])]
    fn call(code: u16) -> Result<(), Vendor> {
        Err(Vendor(code))
    }
    assert_eq!(
        [429, 503, 418, 404].map(|code| waits(|| call(code))),
        [vec![7], vec![1], vec![1], vec![]]
    );
}

#[test]
fn classify_replaces_the_types_own_answer() {
    #[retry(classify = |_| Classes::NONE, on = [Timeout])]
    fn call() -> io::Result<()> {
        Err(io::ErrorKind::TimedOut.into())
    }
    assert_eq!(waits(call), [0; 0]);
}

#[test]
fn a_field_takes_the_same_function_and_stays_visible_to_patterns() {
    #[derive(Debug, Classify)]
    enum App {
        Only(#[classify(with = by_code)] Vendor),
        Both {
            #[classify(with = |code| (*code == 1).then_some(Class::Contention))]
            code: u8,
            source: io::Error,
        },
    }
    #[retry(tries = 2, backoff = "fixed(1s)", on = [Vendor(418)])]
    fn call() -> Result<(), App> {
        Err(App::Only(Vendor(418)))
    }

    assert_eq!(Classification::of(&App::Only(Vendor(429))), by_code(&Vendor(429)).into());
    assert_eq!(App::Only(Vendor(503)).classes(), Class::Unavailable.into());
    let both = App::Both { code: 1, source: io::ErrorKind::Other.into() };
    assert_eq!(both.classes(), Class::Contention | Class::Io);
    assert_eq!(waits(call), [1]);
}

#[test]
fn registrations_are_united_inside_wrappers_and_leave_built_in_types_alone() {
    #[derive(Debug, thiserror::Error)]
    #[error("outer")]
    struct Outer(#[source] Vendor);

    let both = Classification::from(Class::Unavailable | Class::Disconnected);
    assert_eq!(Classification::of(&anyhow::Error::new(Vendor(503))), both);
    assert_eq!(Classification::of(&eyre::Report::new(Outer(Vendor(503)))), both);
    assert_eq!(Classification::of(&anyhow::anyhow!("inner").context(Vendor(503))), both);
    let boxed: Box<dyn std::error::Error> = Vendor(429).into();
    assert_eq!(Classification::of(&boxed).retry_after(), Some(secs(7)));
    let built_in = anyhow::Error::new(io::Error::from(io::ErrorKind::Unsupported));
    assert_eq!(Classification::of(&built_in), Class::Io.into());
}

#[test]
fn a_classed_value_meets_the_classes_and_the_guards_and_skips_the_hooks_about_errors() {
    #[retry(
        backoff = "fixed(1s)",
        classify_ok = |code| by_code(&Vendor(*code)),
        on = [Transient, io::ErrorKind::Other],
        except = [Unavailable],
        until = |code| { log.push(format!("until {code}")); *code != 202 },
        when = |_| { log.push("when".into()); true },
        decide = |_, _| { log.push("decide".into()); retry_core::Decision::Stop },
        before_retry = |_| { log.push("repair".into()); Ok(()) },
        fallback = |_| Ok(0),
        on_give_up = |event| log.push(event.reason().to_string()),
        breaker = breaker,
    )]
    fn call(codes: &mut Vec<u16>, breaker: &Breaker, log: &mut Vec<String>) -> io::Result<u16> {
        Ok(codes.remove(0))
    }
    let run = |codes: &[u16], breaker: &Breaker| {
        let mut log = Vec::new();
        let (code, waits) = test::record(|| call(&mut codes.to_vec(), breaker, &mut log).unwrap());
        (code, waits.total_wait().as_secs(), log.join(", "))
    };

    assert_eq!(run(&[429, 202, 200], &Breaker::new()), (200, 8, "until 202, until 200".into()));
    assert_eq!(run(&[503], &Breaker::new()), (503, 0, "not retryable".into()));
    let breaker = Breaker::new().min_calls(2);
    assert_eq!(run(&[429, 429], &breaker), (429, 7, "circuit open".into()));
    assert_eq!(breaker.state(), BreakerState::Open);
}

#[test]
fn a_value_of_any_type_can_be_classed() {
    #[retry(backoff = "fixed(1s)", classify_ok = by_code, on = [Unavailable])]
    fn call() -> Vendor {
        Vendor(503)
    }
    assert_eq!(waits(call), [1, 1]);
}
