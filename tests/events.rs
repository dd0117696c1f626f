//! A binary of its own: tracing caches for the whole process whether anyone listens to an event.

use std::io::Write;
use std::sync::{Arc, Mutex};

use retry_core::{Backoff, LogLevel, Policy, Profile, retry, test};

#[derive(Clone, Default)]
struct Output(Arc<Mutex<Vec<u8>>>);

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

fn events<T>(call: impl FnOnce() -> T) -> Vec<String> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    let output = Output::default();
    let writer = output.clone();
    let subscriber = tracing_subscriber::fmt()
        .without_time()
        .with_max_level(tracing::Level::TRACE)
        .with_writer(move || writer.clone());
    tracing::subscriber::with_default(subscriber.finish(), || test::record(call));
    let text = String::from_utf8(output.0.lock().unwrap().clone()).unwrap();
    text.lines().map(|line| line.trim().to_owned()).collect()
}

#[retry(tries = 2, backoff = "fixed(1s)", when = |error| error != "fatal")]
fn send(password: &str, errors: &mut Vec<&str>) -> Result<usize, String> {
    errors.pop().map_or(Ok(password.len()), |error| Err(error.to_owned()))
}

#[test]
fn each_turn_of_a_call_has_its_event_and_arguments_are_never_in_it() {
    let retrying =
        r#"WARN retry_core: retrying function="events::send" attempt=1 wait=1s error=down"#;
    assert!(events(|| send("secret", &mut vec![])).is_empty());
    assert_eq!(
        events(|| send("secret", &mut vec!["down"])),
        [retrying, r#"INFO retry_core: recovered function="events::send" attempt=2"#]
    );
    assert_eq!(
        events(|| send("secret", &mut vec!["down", "down"])),
        [
            retrying,
            r#"ERROR retry_core: giving up function="events::send" attempt=2 reason=Exhausted error=down"#
        ]
    );
    assert_eq!(
        events(|| send("secret", &mut vec!["fatal"])),
        [
            r#"DEBUG retry_core: not retrying function="events::send" attempt=1 reason=NotRetryable error=fatal"#
        ]
    );
}

#[test]
fn an_errors_text_cannot_start_a_line_or_drive_a_terminal() {
    let events = events(|| send("", &mut vec!["a\nINFO forged\u{1b}[2J"]));
    assert!(events[0].ends_with(r"error=a\nINFO forged\u{1b}[2J"), "{events:?}");
}

#[test]
fn the_error_is_shown_as_well_as_its_type_allows_unless_redacted() {
    macro_rules! last_field {
        ($type:ty = $error:expr $(, $option:ident)?) => {{
            #[retry(tries = 1 $(, $option)?)]
            fn fail() -> Result<(), $type> {
                Err($error)
            }
            events(fail)[0].split_once("Exhausted").unwrap().1.to_owned()
        }};
    }
    struct Unprintable;
    assert_eq!(
        last_field!(anyhow::Error = anyhow::anyhow!("inner").context("outer")),
        " error=outer: inner"
    );
    assert_eq!(last_field!(Option<u8> = Some(1)), " error=Some(1)");
    assert_eq!(last_field!(Unprintable = Unprintable), "");
    assert_eq!(last_field!(&'static str = "token=1", redact), "");
}

#[test]
fn a_closures_error_is_shown_on_request() {
    let call = || Policy::new().tries(1).backoff(Backoff::none()).retry(|| Err::<(), _>("down"));
    assert!(events(|| call().run())[0].ends_with("reason=Exhausted"));
    assert!(events(|| call().log_errors().run())[0].ends_with("error=down"));
}

#[test]
fn an_event_has_the_written_name_or_else_the_profiles() {
    static NAMED: Profile = Profile::new().name("payments").policy(Policy::new().tries(1));
    static UNNAMED: Profile = Profile::new().policy(Policy::new().tries(1));
    macro_rules! name {
        ($($options:tt)*) => {{
            #[retry($($options)*)]
            fn fail() -> anyhow::Result<()> {
                anyhow::bail!("down")
            }
            events(fail)[0].split('"').nth(1).unwrap().to_owned()
        }};
    }
    assert_eq!(name!(profile = NAMED), "payments");
    assert_eq!(name!(profile = NAMED, name = "charge"), "charge");
    assert_eq!(name!(profile = UNNAMED), "events::fail");
    let closure = || NAMED.retry(|| Err::<(), _>(anyhow::anyhow!("down")));
    assert!(events(|| closure().run())[0].contains(r#"function="payments""#));
    assert!(events(|| closure().name("refund").run())[0].contains(r#"function="refund""#));
}

#[test]
fn no_event_is_more_severe_than_the_log_level() {
    #[retry(tries = 2, log = debug)]
    fn poll() -> bool {
        false
    }
    let levels = |events: Vec<String>| {
        events.iter().map(|it| it.split(' ').next().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(levels(events(poll)), ["DEBUG", "DEBUG"]);
    let at = |level| {
        levels(events(|| Policy::new().tries(2).retry(|| Err::<(), _>(())).log(level).run()))
    };
    assert_eq!(at(LogLevel::Warn), ["WARN", "WARN"]);
    assert_eq!(at(LogLevel::Off), [""; 0]);
}

#[test]
fn not_retrying_says_which_classes_were_found_and_which_were_wanted() {
    #[retry(on = [Timeout, Connect], except = [Contention])]
    fn read() -> std::io::Result<()> {
        Err(std::io::ErrorKind::NotFound.into())
    }
    let event = events(read).remove(0);
    assert!(
        event.ends_with("classes={Io} wanted={Timeout, Connect} except={Contention}"),
        "{event}"
    );
}

#[test]
fn a_request_that_is_sent_only_once_says_why() {
    use tower::{Layer, ServiceExt};

    let unavailable = tower::service_fn(async |_: http::Request<&str>| {
        http::Response::builder().status(503).body(())
    });
    let layer = retry_core::RetryLayer::new(Profile::new()).http();
    let layer = layer.clone_request(|request: &http::Request<&str>| {
        Some(request.clone()).filter(|it| *it.body() != "stream")
    });
    let why = |request: http::Result<_>| {
        events(|| futures::executor::block_on(layer.layer(unavailable).oneshot(request.unwrap())))
            .remove(0)
    };
    assert!(
        why(http::Request::put("/").body("stream")).ends_with(r#"why="its body cannot be copied""#)
    );
    assert!(
        why(http::Request::post("/").body(""))
            .ends_with(r#"why="it may have run, and is not idempotent""#)
    );
}
