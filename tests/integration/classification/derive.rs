#![expect(dead_code, reason = "some fields exist only to be classified")]

use std::error::Error;
use std::io::{self, ErrorKind};
use std::time::Duration;

use retry_core::{Class, Classes, Classify};

use super::retries;
use crate::support::{Fault, secs, timed_out};

#[derive(Debug, thiserror::Error)]
#[error("plain")]
struct Plain(#[from] io::Error);

#[derive(Debug, thiserror::Error, Classify)]
enum Api {
    #[error("timeout")]
    Timeout,
    #[error("transparent")]
    #[classify(Contention, Unavailable)]
    Marked,
    #[error(transparent)]
    Transparent(io::Error),
    #[error("from")]
    From(#[from] Plain),
    #[error("marked source")]
    Source(String, #[source] anyhow::Error),
    #[error("named source")]
    Named { path: String, source: Box<dyn Error + Send + Sync> },
    #[error("optional")]
    Optional { code: u16, source: Option<io::Error> },
    #[error("nested")]
    Nested(Box<Fault>),
    #[error("two fields")]
    Unrelated(io::Error, u8),
    #[error("status")]
    Status(u16),
    #[error("permanent")]
    #[classify(none)]
    Io(#[source] io::Error),
    #[error("only")]
    #[classify(none, Throttled)]
    Only(io::Error),
    #[error("later")]
    Later {
        #[classify(retry_after)]
        after: Option<Duration>,
        source: Fault,
    },
}

#[test]
fn variants_get_classes_from_their_name_their_marks_and_their_source() {
    let io_timeout = Class::Timeout | Class::Io;
    let expected = [
        (Api::Timeout, Class::Timeout.into()),
        (Api::Marked, Class::Contention | Class::Unavailable),
        (Api::Transparent(timed_out()), io_timeout),
        (Api::From(timed_out().into()), io_timeout),
        (Api::Source(String::new(), anyhow::Error::new(timed_out()).context("c")), io_timeout),
        (Api::Named { path: String::new(), source: timed_out().into() }, io_timeout),
        (Api::Optional { code: 0, source: Some(timed_out()) }, io_timeout),
        (Api::Optional { code: 0, source: None }, Classes::NONE),
        (Api::Nested(Box::new(Fault::Unavailable)), Class::Unavailable.into()),
        (Api::Unrelated(timed_out(), 0), Classes::NONE),
        (Api::Status(503), Classes::NONE),
        (Api::Io(timed_out()), Classes::NONE),
        (Api::Only(timed_out()), Class::Throttled.into()),
    ];
    for (error, classes) in expected {
        assert_eq!(error.classes(), classes, "{error}");
        let opaque = anyhow::Error::new(error).context("context");
        assert_eq!(Classes::of(opaque.as_ref()), classes, "{opaque:#}");
    }
}

#[test]
fn the_outermost_hint_wins() {
    let later = |after| Api::Later { after, source: Fault::Throttled(secs(1)) }.retry_after();
    assert_eq!((later(Some(secs(7))), later(None)), (Some(secs(7)), Some(secs(1))));
    assert_eq!(Api::Timeout.retry_after(), None);
}

#[test]
fn a_source_is_shown_to_patterns_even_when_transparent_or_declassified() {
    assert!(retries!(Api::Transparent(timed_out()) => Api, on = [ErrorKind::TimedOut]));
    assert!(
        retries!(Api::Transparent(timed_out()).into() => anyhow::Error, on = [io::Error { .. }])
    );
    assert!(retries!(Api::Io(timed_out()) => Api, on = [ErrorKind::TimedOut]));
    assert!(retries!(Api::Nested(Box::new(Fault::Fatal)) => Api, on = [Fault::Fatal]));
    assert!(!retries!(Api::Nested(Box::new(Fault::Unavailable)) => Api, on = [Fault::Fatal]));
}

#[test]
fn structs_empty_enums_and_types_that_are_no_errors_derive_it() {
    #[derive(Classify)]
    struct Timeout;
    #[derive(Classify)]
    #[classify(Throttled)]
    struct Limited {
        #[classify(retry_after)]
        after: Duration,
    }
    #[derive(Classify)]
    enum Never {}
    #[derive(Classify)]
    #[classify(Transient)]
    enum Mostly {
        Flaky(Timeout),
        #[classify(none)]
        Broken,
    }
    assert_eq!(Timeout.classes(), Class::Timeout.into());
    assert_eq!(Limited { after: secs(2) }.retry_after(), Some(secs(2)));
    assert!(retries!(Mostly::Flaky(Timeout) => Mostly, on = [Timeout { .. }]));
    assert!(!retries!(Mostly::Broken => Mostly, on = [Transient]));
}

#[test]
fn generic_and_borrowing_types_derive_it() {
    #[derive(Debug, thiserror::Error, Classify)]
    enum Layer<E> {
        #[error(transparent)]
        Inner(E),
    }
    #[derive(Classify)]
    struct Bounded<E: Classify>(E);
    #[derive(Classify)]
    enum Borrowing<'a, T> {
        Timeout(&'a str),
        Read(&'a io::Error),
        Opaque(Box<dyn Error + 'a>),
        Rejected(T),
    }
    assert!(Layer::Inner(timed_out()).classes().contains(Class::Timeout));
    assert!(Layer::Inner(Fault::Unavailable).classes().contains(Class::Unavailable));
    assert!(Bounded(Layer::Inner(timed_out())).classes().contains(Class::Timeout));
    let (error, text) = (timed_out(), String::new());
    assert!(Borrowing::<&str>::Read(&error).classes().contains(Class::Io));
    assert!(Borrowing::Rejected(text.as_str()).classes().is_empty());
}

#[test]
fn a_hand_written_source_a_generic_only_field_and_a_shared_anyhow_pass_their_classes_on() {
    #[derive(Debug, Classify)]
    struct Read {
        path: u8,
        cause: io::Error,
    }
    impl std::fmt::Display for Read {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            self.path.fmt(f)
        }
    }
    impl Error for Read {
        fn source(&self) -> Option<&(dyn Error + 'static)> {
            Some(&self.cause)
        }
    }
    #[derive(Classify)]
    struct Only<T: Error>(T);
    #[derive(Classify)]
    struct Shared(std::sync::Arc<anyhow::Error>);

    let read = || Read { path: 0, cause: timed_out() };
    assert!(read().classes().contains(Class::Timeout));
    assert!(retries!(Read { path: 0, cause: timed_out() }.into() => anyhow::Error, on = [Timeout]));
    assert!(Only(timed_out()).classes().contains(Class::Timeout));
    assert!(Shared(anyhow::Error::new(read()).into()).classes().contains(Class::Timeout));
}

#[test]
fn a_variant_named_like_a_class_compiles_once_something_decides_its_class() {
    #[derive(Classify)]
    enum Decided {
        #[classify(Timeout)]
        TimedOut,
        #[classify(none)]
        RateLimited,
        RequestTimeout(io::Error),
        ServiceUnavailable {
            url: String,
            source: Box<Fault>,
        },
        TooManyRequests(#[classify(with = |_| Class::Throttled)] u16),
    }
    #[derive(Classify)]
    #[classify(Transient)]
    enum AllTransient {
        TimedOut,
    }

    assert_eq!(Decided::TimedOut.classes(), Class::Timeout.into());
    assert_eq!(Decided::RateLimited.classes(), Classes::NONE);
    assert!(Decided::RequestTimeout(ErrorKind::TimedOut.into()).classes().contains(Class::Timeout));
    assert_eq!(Decided::TooManyRequests(429).classes(), Class::Throttled.into());
    assert_eq!(AllTransient::TimedOut.classes(), Class::Transient.into());
}
