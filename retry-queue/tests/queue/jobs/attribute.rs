//! What `#[job]` accepts, and what its options do.

use std::io::{self, ErrorKind};
use std::time::Duration;

use retry_core::retry;
use retry_queue::{Job, JobRecord, State, Worker, job};

use crate::support::{Log, Place, record};

async fn run<J: Job>(job: J) -> (JobRecord, Vec<String>) {
    let (place, log) = (Place::sqlite(), Log::default());
    let queue = place.open().await;
    let id = queue.push(job).await.unwrap();
    Worker::new(&queue).register::<J>().context(log.clone()).drain().await.unwrap();
    (record(&queue, id).await, log.take())
}

async fn tries<J: Job>(job: J) -> u32 {
    run(job).await.0.tries
}

#[tokio::test]
async fn the_order_of_job_and_retry_does_not_matter() {
    #[job(tries = 2, backoff = "none", attempt = outer)]
    #[retry(tries = 2, backoff = "none", attempt = inner)]
    async fn above(mut text: String, #[context] log: &Log) -> bool {
        text.push('!');
        log.add(format!("{text}{}.{}", outer.number(), inner.number()));
        false
    }

    #[retry(tries = 2, backoff = "none", attempt = inner)]
    #[job(tries = 2, backoff = "none", attempt = outer)]
    fn below(mut text: String, #[context] log: &Log) -> bool {
        text.push('!');
        log.add(format!("{text}{}.{}", outer.number(), inner.number()));
        false
    }

    let expected = ["a!1.1", "a!1.2", "a!2.1", "a!2.2"];
    assert_eq!(run(AboveJob::new("a".into())).await.1, expected);
    assert_eq!(run(BelowJob::new("a".into())).await.1, expected);
}

#[tokio::test]
async fn the_function_stays_callable_and_then_has_one_try() {
    #[job(attempt = attempt)]
    fn inner() -> (u32, bool) {
        (attempt.number(), attempt.is_last())
    }

    #[job(tries = 3, backoff = "none", attempt = attempt)]
    fn outer() -> Option<(u32, bool)> {
        (attempt.number() == 2).then(inner)
    }

    assert_eq!(inner(), (1, true));
    assert_eq!(run(OuterJob::new()).await.0.result.as_str(), "[1,true]");
}

#[tokio::test]
async fn an_error_that_the_filters_refuse_ends_the_job_at_once() {
    #[job(
        tries = 3,
        backoff = "none",
        on = [Timeout, ErrorKind::NotFound, ErrorKind::Other],
        except = [ErrorKind::WouldBlock],
        when = |error| error.to_string() != fatal
    )]
    async fn fail(kind: usize, fatal: String) -> io::Result<()> {
        use ErrorKind::{InvalidData, NotFound, Other, TimedOut, WouldBlock};
        drop(fatal);
        Err(io::Error::new([TimedOut, NotFound, WouldBlock, InvalidData, Other][kind], "oh"))
    }

    for (kind, fatal, expected) in [(0, "", 3), (1, "", 3), (2, "", 1), (3, "", 1), (4, "oh", 1)] {
        assert_eq!(tries(FailJob::new(kind, fatal.into())).await, expected, "kind {kind}");
    }
}

#[tokio::test]
async fn a_timeout_cuts_a_try_and_meets_the_filters() {
    #[job(tries = 2, backoff = "none", timeout = "5ms")]
    async fn plain() {
        std::future::pending::<()>().await;
    }

    #[job(tries = 2, backoff = "none", timeout = Duration::from_millis(millis), except = [Timeout])]
    async fn filtered(millis: u64) -> io::Result<u64> {
        std::future::pending::<()>().await;
        Ok(millis)
    }

    #[job(tries = 2, backoff = "none", timeout = "5ms", aborted = |_| format!("{host} is slow"))]
    async fn worded(host: String) -> Result<String, String> {
        std::future::pending::<()>().await;
        Ok(host)
    }

    let (job, _) = run(PlainJob::new()).await;
    assert_eq!((job.tries, job.failures[1].error.as_str()), (2, "the attempt timed out"));
    assert_eq!(tries(FilteredJob::new(5)).await, 1);
    assert_eq!(run(WordedJob::new("a".into())).await.0.failures[1].error, "a is slow");
}

#[tokio::test]
async fn options_may_use_the_arguments() {
    #[job(tries = if urgent { 4 } else { 1 }, backoff = retry_core::Backoff::none())]
    fn notify(urgent: bool) -> Option<bool> {
        Some(urgent).filter(|_| false)
    }

    assert_eq!(tries(NotifyJob::new(true)).await, 4);
    assert_eq!(tries(NotifyJob::new(false)).await, 1);
}

#[tokio::test]
async fn any_error_type_will_do() {
    struct Mute;

    #[job(tries = 1)]
    async fn mute() -> Result<(), Mute> {
        Err(Mute)
    }

    #[job(tries = 1)]
    async fn not_send() -> Result<(), Box<dyn std::error::Error>> {
        Err("boxed".into())
    }

    assert_eq!(run(MuteJob::new()).await.0.state, State::Dead);
    assert_eq!(run(NotSendJob::new()).await.0.failures[0].error, "boxed");
}

#[tokio::test]
async fn an_argument_added_with_a_default_reads_older_jobs() {
    #[job(name = "mail.send")]
    fn before(to: String) {
        drop(to);
    }

    #[job(name = "mail.send")]
    fn after(to: String, #[serde(default)] copies: u8) -> (String, u8) {
        (to, copies)
    }

    let place = Place::sqlite();
    let queue = place.open().await;
    let id = queue.push(BeforeJob::new("ada".into())).await.unwrap();
    Worker::new(&queue).register::<AfterJob>().drain().await.unwrap();
    assert_eq!(record(&queue, id).await.result.as_str(), r#"["ada",0]"#);
}

#[tokio::test]
async fn awkward_names_and_settings_compile_and_run() {
    mod awkward {
        #![deny(missing_docs)]
        #![no_implicit_prelude]

        pub use ::retry_queue as renamed;

        /// Its arguments share names with the function and with the generated code.
        #[renamed::job(crate = renamed, key = r#type)]
        pub fn r#match(r#match: u8, r#type: u8, this: u8, outcome: u8) -> u8 {
            #![allow(clippy::identity_op)]
            r#match + r#type + this + outcome + 0
        }
    }

    macro_rules! define {
        ($name:ident, $argument:ident: $ty:ty, $tries:expr) => {
            #[job(tries = $tries, backoff = "none", tags = [$argument])]
            fn $name($argument: $ty) -> bool {
                $argument
            }
        };
    }
    define!(written_by_macro, fine: bool, 2);

    let (job, _) = run(awkward::MatchJob::new(1, 2, 3, 4)).await;
    assert_eq!((job.kind.as_str(), job.result.as_str()), ("match", "10"));
    assert_eq!(job.args.as_str(), r#"{"match":1,"type":2,"this":3,"outcome":4}"#);
    assert_eq!(tries(WrittenByMacroJob::new(false)).await, 2);
}

#[tokio::test]
async fn a_stored_failure_has_its_secrets_masked_unless_redact_says_otherwise() {
    macro_rules! stored {
        ($body:block $(, $($options:tt)*)?) => {{
            #[job(tries = 1 $(, $($options)*)?)]
            async fn connect() -> anyhow::Result<()> $body
            let failure = run(ConnectJob::new()).await.0.failures.remove(0);
            [vec![failure.error], failure.causes].concat().join(" / ")
        }};
    }
    fn fail() -> anyhow::Result<()> {
        Err(anyhow::anyhow!("password=hunter2").context("postgres://me:hunter2@db"))
    }
    assert_eq!(stored!({ fail() }), "postgres://***@db / password=***");
    assert_eq!(stored!({ fail() }, redact = false), "postgres://me:hunter2@db / password=hunter2");
    assert_eq!(stored!({ fail() }, redact), "(redacted)");
    assert!(stored!({ panic!("token=hunter2") }).ends_with("token=***"));
    assert!(!stored!({ panic!("hunter2") }, redact).contains("hunter2"));
}

#[tokio::test]
async fn the_redact_of_an_inner_retry_holds_for_the_job_too() {
    #[job(tries = 1)]
    #[retry(tries = 1, redact)]
    fn above() -> Result<(), &'static str> {
        Err("row of ann")
    }

    #[retry_core::retry(tries = 1, redact = true)]
    #[retry_queue::job(tries = 1)]
    fn below() -> Result<(), &'static str> {
        Err("row of ann")
    }

    assert_eq!(run(AboveJob::new()).await.0.failures[0].error, "(redacted)");
    assert_eq!(run(BelowJob::new()).await.0.failures[0].error, "(redacted)");
}
