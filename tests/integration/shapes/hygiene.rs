use std::io;

use retry_core::retry;

use crate::support::Flaky;

#[test]
fn a_function_written_by_macro_rules_retries() {
    macro_rules! define {
        ($vis:vis fn $name:ident($($argument:ident: $type:ty),*) -> $output:ty $body:block, $tries:expr, $backoff:literal, $class:ident, $pattern:pat, $when:expr) => {
            #[retry(tries = $tries, backoff = $backoff, on = [$class, $pattern], when = $when)]
            $vis fn $name($($argument: $type),*) -> $output $body
        };
    }
    define! {
        pub fn send(flaky: &Flaky, text: String, log: &mut Vec<u8>) -> io::Result<impl PartialEq<usize> + use<>> {
            Extend::extend(log, [1]);
            flaky.call(text)
        },
        3, "none", Connect, io::ErrorKind::TimedOut, |error| error.get_ref().is_none()
    }
    let (flaky, mut log) = (Flaky::new(), Vec::new());
    assert!(send(&flaky, "t".into(), &mut log).unwrap() == 3);
    flaky.assert_thrice("t");
    assert_eq!(log.len(), 3);
}

#[tokio::test]
async fn the_users_names_do_not_meet_ours() {
    #[retry(backoff = "none", when = |_| wait == 1, deadline = "1h", timeout = "1h")]
    async fn send(
        flaky: &Flaky,
        wait: u8,
        error: String,
        outcome: u8,
        progress: u8,
        timeout: u8,
        watch: u8,
    ) -> io::Result<usize> {
        flaky.call((wait, error, outcome, progress, timeout, watch))
    }
    let flaky = Flaky::new();
    send(&flaky, 1, "e".into(), 2, 3, 4, 5).await.unwrap();
    flaky.assert_thrice((1, "e", 2, 3, 4, 5));
}

#[no_implicit_prelude]
#[expect(dead_code)]
mod hostile {
    use ::retry_core as renamed;

    struct Box;
    struct Option;
    struct Some;
    struct None;
    struct Ok;
    struct Err;
    struct Result;
    struct Duration;
    mod core {}
    mod std {}
    mod retry_core {}

    #[derive(renamed::Classify)]
    #[classify(crate = renamed)]
    pub enum Failure {
        Io(::std::io::Error),
    }

    #[renamed::retry(
        crate = renamed,
        backoff = "none",
        on = [Timeout, Failure::Io],
        deadline = "1h",
        timeout = "1h",
        aborted = |aborted| Failure::Io(::std::io::Error::other(aborted)),
        before_retry = async |_| ::std::result::Result::Ok(()),
    )]
    pub async fn send(
        flaky: &crate::support::Flaky,
        text: ::std::string::String,
    ) -> ::std::result::Result<usize, Failure> {
        flaky.call(text).map_err(Failure::Io)
    }
}

#[tokio::test]
async fn nothing_depends_on_the_prelude_or_the_crates_name() {
    let flaky = Flaky::new();
    assert!(hostile::send(&flaky, "t".into()).await.is_ok());
    flaky.assert_thrice("t");
}

#[test]
#[expect(non_upper_case_globals)]
fn the_users_items_do_not_meet_our_variables() {
    static error: u8 = 1;
    const wait: u8 = 2;
    const outcome: u8 = 3;

    #[retry(backoff = "none", on = [io::ErrorKind::TimedOut], on_retry = |_| ())]
    fn send(flaky: &Flaky) -> io::Result<usize> {
        flaky.call((error, wait, outcome))
    }
    let flaky = Flaky::new();
    send(&flaky).unwrap();
    flaky.assert_thrice((1, 2, 3));
}

#[test]
fn a_pattern_that_macro_rules_hands_in_is_restored() {
    macro_rules! define {
        ($flaky:ident, $pattern:pat, $body:block) => {
            #[retry(backoff = "none")]
            fn send($flaky: &Flaky, $pattern: (Vec<u8>, u8)) -> io::Result<usize> $body
        };
    }
    define!(flaky, (mut list, mut count), {
        list.push(1);
        count += 1;
        flaky.call((&list, count))
    });
    let flaky = Flaky::new();
    send(&flaky, (Vec::new(), 0)).unwrap();
    flaky.assert_thrice(([1], 1));
}
