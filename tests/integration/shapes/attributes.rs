use std::io;

use retry_core::retry;
use tracing::instrument;

use crate::support::Flaky;

#[derive(Debug)]
struct NotClone(u8);

#[derive(Default)]
struct Traced(Flaky);

macro_rules! instrumented {
    ($($name:ident: $(#[$attribute:meta])* $($async:ident)?;)*) => {
        impl Traced {$(
            $(#[$attribute])*
            $($async)? fn $name(&mut self, text: String, token: NotClone) -> io::Result<usize> {
                let own = move || text;
                std::hint::black_box(&mut *self).0.call((own(), token.0))
            }
        )*}
    };
}

instrumented! {
    below: #[retry(backoff = "none")] #[instrument(skip(self), err)];
    above: #[instrument(skip(self))] #[retry(backoff = "none")];
    above_with_events: #[instrument(skip(self), err, ret)] #[retry(backoff = "none")];
    below_async: #[retry(backoff = "none")] #[instrument(skip(self), err)] async;
    above_async: #[instrument(skip(self))] #[retry(backoff = "none")] async;
    above_async_with_events: #[instrument(skip(self), err, ret)] #[retry(backoff = "none")] async;
}

#[tokio::test]
async fn instrument_may_stand_above_or_below() {
    let mut traced = Traced::default();
    traced.below("t".into(), NotClone(1)).unwrap();
    traced.above("t".into(), NotClone(1)).unwrap();
    traced.above_with_events("t".into(), NotClone(1)).unwrap();
    traced.below_async("t".into(), NotClone(1)).await.unwrap();
    traced.above_async("t".into(), NotClone(1)).await.unwrap();
    traced.above_async_with_events("t".into(), NotClone(1)).await.unwrap();
    assert_eq!(traced.0.seen(), [r#"("t", 1)"#; 18]);
}

/// Fails the test unless it is called a third time.
macro_rules! passes_on_the_third_call {
    () => {{
        static FLAKY: Flaky = Flaky::new();
        FLAKY.call(()).map(drop)
    }};
}

#[test]
#[retry(backoff = "none")]
fn below_test() -> io::Result<()> {
    passes_on_the_third_call!()
}

#[retry(backoff = "none")]
#[test]
fn above_test() -> io::Result<()> {
    passes_on_the_third_call!()
}

#[tokio::test]
#[retry(backoff = "none")]
async fn below_tokio_test() -> io::Result<()> {
    passes_on_the_third_call!()
}

#[retry(backoff = "none")]
#[tokio::test]
async fn above_tokio_test() -> io::Result<()> {
    passes_on_the_third_call!()
}

#[test]
fn tokio_main_may_stand_above_or_below() {
    #[tokio::main]
    #[retry(backoff = "none")]
    async fn above() -> io::Result<()> {
        passes_on_the_third_call!()
    }
    #[retry(backoff = "none")]
    #[tokio::main]
    async fn below() -> io::Result<()> {
        passes_on_the_third_call!()
    }
    above().unwrap();
    below().unwrap();
}

#[test]
fn inner_and_outer_attributes_still_apply() {
    /// Documented.
    #[inline]
    #[cfg_attr(test, retry(backoff = "none"))]
    #[expect(non_snake_case, clippy::mixed_attributes_style)]
    pub(crate) fn Send(flaky: &Flaky) -> io::Result<usize> {
        #![expect(unused_variables)]
        //! Documented within.
        let unused = 1;
        flaky.call(())
    }
    assert_eq!(Send(&Flaky::new()).unwrap(), 3);
}

#[test]
fn two_attributes_nest() {
    #[derive(Clone)]
    struct Sender(u8);
    impl Sender {
        #[retry(tries = 2, backoff = "none")]
        #[retry(tries = 3, backoff = "none")]
        fn send(self, calls: &mut Vec<String>, mut text: String) -> Option<u8> {
            text.push('!');
            calls.push(text);
            self.0.checked_sub(1)
        }
    }
    let mut calls = Vec::new();
    assert_eq!(Sender(0).send(&mut calls, "a".into()), None);
    assert_eq!(calls, ["a!"; 6]);
}

#[test]
#[deny(warnings)]
fn lint_levels_about_an_argument_still_apply() {
    #[retry(backoff = "none")]
    #[expect(unused_variables)]
    fn send(
        flaky: &Flaky,
        logged: String,
        #[expect(unused_mut)] mut text: String,
        #[cfg_attr(test, allow(non_snake_case))] camelCase: &mut u8,
    ) -> io::Result<usize> {
        #[cfg(not(test))]
        println!("{logged}");
        flaky.call((text, camelCase))
    }
    assert_eq!(send(&Flaky::new(), String::new(), String::new(), &mut 0).unwrap(), 3);
}
