use std::time::Duration;

use retry_core::{Decision, GiveUpEvent, RetryEvent, StopReason, retry, test};

use crate::support::{Fault, secs};

/// The waits, and the reason to stop, when failures get these decisions and then `Retry`.
fn decided(decisions: &[Decision]) -> (Vec<u64>, StopReason) {
    #[retry(
        tries = 4,
        backoff = "linear(1s)",
        deadline = "1h",
        decide = |_, attempt| decisions.get(attempt.number() as usize - 1).copied().unwrap_or(Decision::Retry),
        on_give_up = |event| *reason = Some(event.reason()),
    )]
    fn fail(
        decisions: &[Decision],
        reason: &mut Option<StopReason>,
        text: String,
    ) -> Result<(), String> {
        Err(text)
    }
    let mut reason = None;
    let (result, log) = test::record(|| fail(decisions, &mut reason, "t".into()));
    assert_eq!(result, Err("t".into()));
    (log.waits().iter().map(Duration::as_secs).collect(), reason.unwrap())
}

#[test]
fn each_decision_does_what_it_says() {
    use Decision::{Extend, Last, Retry, RetryAfter, Stop};
    assert_eq!(decided(&[]), (vec![1, 2, 3], StopReason::Exhausted));
    assert_eq!(decided(&[Retry, Stop]), (vec![1], StopReason::Stopped));
    assert_eq!(decided(&[RetryAfter(secs(600))]).0, [600, 2, 3]);
    assert_eq!(decided(&[RetryAfter(Duration::MAX)]), (vec![], StopReason::Deadline));
    assert_eq!(decided(&[Last]), (vec![1], StopReason::Exhausted));
    assert_eq!(decided(&[Last, Last, Last]).0, [1]);
    assert_eq!(decided(&[Retry, Retry, Retry, Last]).0, [1, 2, 3]);
    assert_eq!(decided(&[Extend, Extend]).0, [1, 2, 3, 4, 5]);
    assert_eq!(decided(&[Retry, Retry, Retry, Extend]).0, [1, 2, 3, 4]);
}

#[test]
fn decide_is_not_asked_about_an_error_that_the_filters_rejected() {
    #[retry(on = [Unavailable], decide = |_, _| panic!("asked"))]
    fn fail() -> Result<(), Fault> {
        Err(Fault::Fatal)
    }
    assert_eq!(fail(), Err(Fault::Fatal));
}

#[derive(Default)]
struct Session {
    log: Vec<String>,
    logins_left: u32,
}

impl Session {
    async fn login(&mut self) -> Result<(), Fault> {
        tokio::task::yield_now().await;
        self.log.push("login".into());
        self.logins_left = self.logins_left.checked_sub(1).ok_or(Fault::Fatal)?;
        Ok(())
    }

    async fn note(&mut self, line: String) {
        tokio::task::yield_now().await;
        self.log.push(line);
    }

    #[retry(
        backoff = "fixed(1s)",
        before_retry = async |_| self.login().await,
        on_retry = async |event| self.note(format!("{:?} {:?} {:?}", event.error(), event.tries_left(), event.wait())).await,
        on_give_up = async |event| { self.note(format!("{:?} {} {}", event.error(), event.attempts(), event.reason())).await; },
        fallback = async |error| { self.note(error.to_string()).await; Ok("cached") },
    )]
    async fn get(&mut self) -> Result<&'static str, Fault> {
        self.log.push("get".into());
        Err(Fault::Unavailable)
    }
}

#[tokio::test(start_paused = true)]
async fn async_hooks_run_in_order_on_a_spawned_method() {
    let run = |logins_left| async move {
        let mut session = Session { logins_left, ..Session::default() };
        assert_eq!(session.get().await, Ok("cached"));
        session.log.join("; ")
    };
    assert_eq!(
        tokio::spawn(run(2)).await.unwrap(),
        "get; login; Some(Unavailable) Some(2) 1s; get; login; Some(Unavailable) Some(1) 1s; get; Some(Unavailable) 3 no tries left; down"
    );
    assert_eq!(
        tokio::spawn(run(0)).await.unwrap(),
        "get; login; Some(Fatal) 1 stopped by a hook; fatal"
    );
}

#[test]
fn a_rejected_value_fires_the_events_with_no_error_and_skips_repair_and_fallback() {
    #[retry(
        tries = 2,
        backoff = "none",
        until = |_| false,
        on_retry = |event| errors.push(event.error().cloned()),
        on_give_up = |event| errors.push(event.error().cloned()),
        before_retry = |_| panic!("repaired"),
        fallback = |_| panic!("replaced"),
    )]
    fn pending(errors: &mut Vec<Option<Fault>>) -> Result<u8, Fault> {
        Ok(7)
    }
    let mut errors = Vec::new();
    assert_eq!((pending(&mut errors), errors), (Ok(7), vec![None, None]));
}

#[test]
fn functions_and_arguments_serve_as_hooks() {
    fn check_retry(event: &RetryEvent<'_, Fault>) {
        assert_eq!(event.attempt(), 1);
    }
    fn last(_: &Fault, _: retry_core::Attempt) -> Decision {
        Decision::Last
    }
    #[retry(backoff = "none", decide = last, on_retry = check_retry, on_give_up = report, fallback = Ok)]
    fn fail(mut report: impl FnMut(&GiveUpEvent<'_, Fault>)) -> Result<Fault, Fault> {
        Err(Fault::Unavailable)
    }
    let mut attempts = 0;
    assert_eq!(fail(|event| attempts = event.attempts()), Ok(Fault::Unavailable));
    assert_eq!(attempts, 2);
}

#[test]
fn success_fires_no_hook() {
    #[retry(on_retry = |_| panic!(), on_give_up = |_| panic!(), before_retry = |_| panic!(), fallback = |_| panic!())]
    fn succeed() -> Result<u8, Fault> {
        Ok(1)
    }
    assert_eq!(succeed(), Ok(1));
}

#[test]
fn a_repair_may_use_the_question_mark_and_a_move_closure() {
    #[retry(backoff = "none", before_retry = move |_| { port.parse::<u16>()?; Ok(()) })]
    fn connect(port: String) -> anyhow::Result<()> {
        anyhow::bail!("refused by {port}")
    }
    assert_eq!(connect("80".into()).unwrap_err().to_string(), "refused by 80");
    assert!(connect("x".into()).unwrap_err().is::<std::num::ParseIntError>());
}

#[test]
fn a_hook_may_borrow_all_of_self_between_the_uses_of_its_guards() {
    use retry_core::{Breaker, Budget};

    struct Client(Budget, Breaker, u8);
    impl Client {
        fn budget(&self) -> &Budget {
            &self.0
        }

        fn breaker(&self) -> &Breaker {
            &self.1
        }

        fn reconnect(&mut self) {
            self.2 += 1;
        }

        #[retry(
            backoff = "none",
            budget = self.budget(),
            breaker = self.breaker(),
            on_retry = |_| self.reconnect(),
        )]
        fn call(&mut self) -> Result<(), Fault> {
            Err(Fault::Unavailable)
        }
    }
    let mut client = Client(Budget::new(10, 0.1), Breaker::new(), 0);
    assert_eq!((client.call(), client.0.tokens(), client.2), (Err(Fault::Unavailable), 7.0, 2));
}

#[test]
fn a_repair_that_returns_false_stops_with_the_error_at_hand() {
    #[retry(before_retry = |_| Ok(refreshes), on_give_up = |event| reasons.push(event.reason()))]
    fn call(
        refreshes: bool,
        reasons: &mut Vec<retry_core::StopReason>,
    ) -> Result<(), &'static str> {
        Err("expired")
    }
    // Nothing here says whether a success would be `()` or a `bool`.
    #[retry(before_retry = |_| Err("no refresh"))]
    fn never_repaired() -> Result<(), &'static str> {
        Err("expired")
    }
    let mut reasons = Vec::new();
    for (refreshes, attempts) in [(false, 1), (true, 3)] {
        let (result, log) = retry_core::test::record(|| call(refreshes, &mut reasons));
        assert_eq!((result, log.attempts("call")), (Err("expired"), attempts));
    }
    assert_eq!(reasons, [retry_core::StopReason::Stopped, retry_core::StopReason::Exhausted]);
    assert_eq!(never_repaired(), Err("no refresh"));
}
