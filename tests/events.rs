//! A binary of its own: tracing caches for the whole process whether anyone listens to an event.

use std::cell::Cell;
use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use retry_core::{Backoff, LogLevel, Policy, Profile, retry, test};

#[derive(Clone, Default)]
struct Output(Arc<Mutex<Vec<u8>>>);

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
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
fn a_closures_error_is_shown_if_its_type_is_known_and_else_on_request() {
    #[derive(Debug, thiserror::Error)]
    #[error("down")]
    struct Unknown;

    let once = Policy::new().tries(1).backoff(Backoff::none());
    let known = events(|| once.retry(|| Err::<(), _>(io::Error::other("down"))).run());
    assert!(known[0].ends_with("error=down"));
    let call = || once.retry(|| Err::<(), _>(Unknown));
    assert!(events(|| call().run())[0].ends_with("reason=Exhausted"));
    assert!(events(|| call().log_errors().run())[0].ends_with("error=down"));
}

#[test]
fn every_driver_shows_the_causes_that_the_message_does_not_quote() {
    use tower::{Layer, ServiceExt};

    /// Each driver has its own site.
    fn from_attempt_on<T>(call: impl FnOnce() -> T) -> Vec<String> {
        events(call).iter().map(|line| line.split_once(" attempt=").unwrap().1.to_owned()).collect()
    }

    #[derive(Debug, thiserror::Error, retry_core::Classify)]
    enum Failed {
        #[error("cannot pay")]
        Paying(#[source] Box<Self>),
        #[error("cannot connect: {0}")]
        Connecting(#[from] io::Error),
        #[error(transparent)]
        Aborted(#[from] retry_core::Aborted),
    }
    static ONCE: Profile = Profile::new().name("pay").policy(Policy::new().tries(1));
    macro_rules! check {
        ($($type:ty),*) => {$({
            #[retry(profile = ONCE)]
            fn retried() -> Result<(), $type> {
                pay()
            }
            fn pay() -> Result<(), $type> {
                Err(Failed::Paying(Box::new(io::Error::other("refused").into())).into())
            }
            let service = retry_core::RetryLayer::new(&ONCE).layer(tower::service_fn(async |()| pay()));
            let shown = from_attempt_on(retried);
            assert!(shown[0].ends_with("error=cannot pay: cannot connect: refused"), "{shown:?}");
            assert_eq!(from_attempt_on(|| ONCE.retry(pay).run()), shown);
            assert_eq!(from_attempt_on(|| ONCE.get_policy().retry(pay).name("pay").run()), shown);
            assert_eq!(from_attempt_on(|| futures::executor::block_on(service.oneshot(()))), shown);
            assert_eq!(from_attempt_on(|| retry_core::Retries::new(&ONCE).next_for(&pay().unwrap_err())), shown);
        })*};
    }
    check!(Failed, tower::BoxError);
}

#[test]
fn secrets_are_masked_in_events_and_not_in_the_error_that_is_returned() {
    const RAW: &str = "GET https://me:hunter2@api.test/v1?key=K&page=2: password=hunter2";
    const MASKED: &str = "GET https://***@api.test/v1?key=***&page=***: password=***";
    static RAW_PROFILE: Profile = Profile::new().policy(Policy::new().tries(1)).redact(false);
    macro_rules! shown {
        ($($options:tt)*) => {{
            #[retry(tries = 1, $($options)*)]
            fn fail() -> io::Result<()> {
                Err(io::Error::other(RAW))
            }
            let event = events(|| assert_eq!(fail().unwrap_err().to_string(), RAW)).remove(0);
            event.split_once("error=").map(|(_, text)| text.to_owned())
        }};
    }
    assert_eq!(shown!().as_deref(), Some(MASKED));
    assert_eq!(shown!(redact = false).as_deref(), Some(RAW));
    assert_eq!(shown!(profile = RAW_PROFILE).as_deref(), Some(RAW));
    assert_eq!(shown!(profile = RAW_PROFILE, redact), None);
}

#[test]
fn a_label_is_worked_out_only_after_a_failure_and_is_masked() {
    #[retry(tries = 1, redact, label = { labelled.set(true); url })]
    fn get(url: &str, labelled: &Cell<bool>) -> Result<(), &'static str> {
        if url.contains('?') { Err("down") } else { Ok(()) }
    }
    let labelled = Cell::new(false);
    assert!(events(|| get("https://api.test", &labelled)).is_empty() && !labelled.get());
    let event = events(|| get("https://api.test?key=K", &labelled)).remove(0);
    assert!(event.contains("label=https://api.test?key=***"), "{event}");
}

#[test]
fn the_middleware_shows_no_key_from_a_url() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/x?api_key=hunter2", listener.local_addr().unwrap());
    let server = std::thread::spawn(move || listener.incoming().take(3).for_each(drop));
    let profile = Profile::new().policy(Policy::new().backoff(Backoff::none()));
    let client = retry_core::RetryMiddleware::new(profile)
        .label(|request| request.url().clone())
        .client(reqwest::Client::builder().no_proxy(), reqwest::redirect::Policy::default())
        .unwrap();
    let mut events = events(|| runtime.block_on(client.get(&url).send()).unwrap_err());
    server.join().unwrap();
    events.retain(|event| event.contains("retry_core"));
    assert_eq!(events.len(), 3);
    for event in events {
        assert!(event.matches("api_key=***").count() == 2 && !event.contains("hunter2"), "{event}");
    }
}

#[test]
fn a_post_that_might_have_been_redirected_unseen_names_both_remedies() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let client = reqwest_middleware::ClientBuilder::new(client)
        .with(retry_core::RetryMiddleware::new(Profile::new()))
        .build();
    let post = client.post(format!("http://{}", closed.local_addr().unwrap())).send();
    let events = events(|| runtime.block_on(post));
    let warning = events.iter().find(|event| event.starts_with("WARN")).unwrap();
    assert!(warning.contains("RetryMiddleware::client") && warning.contains("assume_no_redirects"));
}

#[test]
fn a_filter_that_turns_down_an_unknown_type_warns_once_for_each_function() {
    #[derive(Debug, thiserror::Error)]
    #[error("503")]
    struct Foreign;

    #[retry(on = [Transient])]
    fn fetch(error: fn() -> anyhow::Error) -> anyhow::Result<()> {
        Err(error())
    }
    let warnings = |error| {
        let mut events = events(|| fetch(error));
        events.retain(|event| event.starts_with("WARN"));
        events
    };
    assert_eq!(warnings(|| io::Error::from(io::ErrorKind::NotFound).into()), [""; 0]);
    let first = warnings(|| Foreign.into());
    assert!(first.len() == 1 && first[0].contains("register!"), "{first:?}");
    assert_eq!(warnings(|| Foreign.into()), [""; 0]);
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
    fn read() -> io::Result<()> {
        Err(io::ErrorKind::NotFound.into())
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

#[test]
fn a_breaker_warns_once_when_it_opens_and_says_once_that_it_has_closed() {
    use std::time::Duration;

    #[retry(tries = 1, breaker = breaker, label = "this call")]
    fn call(breaker: &retry_core::Breaker, is_up: bool) -> io::Result<()> {
        if is_up { Ok(()) } else { Err(io::Error::other("down")) }
    }
    #[retry(tries = 2, backoff = "fixed(1h)", log = off)]
    fn pass_an_hour() -> bool {
        false
    }
    let breaker = retry_core::Breaker::new().min_calls(1).open_for(Duration::from_mins(30));
    let events = events(|| {
        for is_up in [false, false, true] {
            let _ = (call(&breaker, is_up), call(&breaker, is_up), pass_an_hour());
        }
    });
    let messages: Vec<_> =
        events.iter().map(|line| line.split(" function=").next().unwrap()).collect();
    let (failed, refused) =
        ("ERROR retry_core: giving up", "DEBUG retry_core: refused by the circuit breaker");
    assert_eq!(
        messages,
        [
            "WARN retry_core: the circuit breaker has opened",
            failed,
            refused,
            "DEBUG retry_core: the circuit breaker stays open",
            failed,
            refused,
            "INFO retry_core: the circuit breaker has closed",
        ]
    );
    assert!(!events[0].contains("this call"));
}

#[test]
fn every_event_says_where_it_comes_from() {
    use futures::StreamExt;
    use futures::executor::block_on;
    use retry_core::{Retries, RetryLayer, RetryStream};
    use tower::{Layer, ServiceExt};

    fn down() -> io::Result<()> {
        Err(io::Error::other("down"))
    }
    fn place<T>(call: impl FnOnce() -> T) -> String {
        events(call)[0]
            .split_once("giving up ")
            .unwrap()
            .1
            .split(" attempt")
            .next()
            .unwrap()
            .to_owned()
    }
    fn generic<F>(_: F) -> io::Result<()> {
        Policy::new().tries(1).retry(|| down().map(drop)).run()
    }
    let once = || Profile::new().policy(Policy::new().tries(1));
    let here = "events::every_event_says_where_it_comes_from";
    let at = |line: u32| format!(r#"function="tests/events.rs:{line}""#);

    assert_eq!(place(|| once().retry(|| down().map(drop)).run()), format!(r#"function="{here}""#));
    assert_eq!(
        place(|| once().name("pay").retry(down).run()),
        format!(r#"function="pay" site="{here}::down""#)
    );
    assert!(!place(|| generic(|| ())).contains("closure"));

    let (found, line) = (place(|| once().retry(down as fn() -> _).run()), line!());
    assert_eq!(found, at(line));
    let (found, line) = (place(|| Retries::new(once()).next_for(&down().unwrap_err())), line!());
    assert_eq!(found, at(line));
    let (layer, line) = (RetryLayer::new(once()), line!());
    let service = layer.layer(tower::service_fn(async |()| down()));
    assert_eq!(place(|| block_on(service.oneshot(()))), at(line));
    let open = async |()| down().map(|()| futures::stream::empty::<io::Result<()>>());
    let (stream, line) = (RetryStream::new(once(), (), open, |(), ()| ()), line!());
    assert_eq!(place(|| block_on(stream.count())), at(line));
}

#[test]
fn the_middlewares_events_have_the_origin_and_so_have_those_of_its_breaker() {
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    static IS_UP: AtomicBool = AtomicBool::new(false);
    let answer = async || {
        http::StatusCode::from_u16(if IS_UP.swap(true, Relaxed) { 200 } else { 503 }).unwrap()
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    runtime.spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());

    let breaker = || retry_core::Breaker::new().min_calls(1).open_for(std::time::Duration::ZERO);
    let client = retry_core::RetryMiddleware::per_host(move || Profile::new().breaker(breaker()))
        .client(reqwest::Client::builder().no_proxy(), reqwest::redirect::Policy::none())
        .unwrap();
    let mut events =
        events(|| [(); 2].map(|()| runtime.block_on(client.get(format!("{origin}/path")).send())));
    events.retain(|line| line.contains("retry_core:"));
    assert_eq!(events.len(), 3, "{events:?}");
    assert!(events[2].contains("has closed"));
    assert!(
        events.iter().all(|line| line.contains(&format!(r#"origin="{origin}""#))),
        "{events:?}"
    );
}

#[test]
fn a_panic_that_is_caught_shows_its_message_masked() {
    #[retry(catch_panics, attempt = attempt)]
    fn flaky() {
        assert!(attempt.number() > 1, "password=hunter2");
    }
    assert!(events(flaky)[0].ends_with("error=panicked: password=***"));
}
