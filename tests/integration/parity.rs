//! The attribute and the closure API, blocking and async, are four loops around one decision step.
//! Given the same failures, they must do the same things in the same order.

use std::cell::RefCell;
use std::collections::HashSet;
use std::time::Duration;

use futures::executor::block_on;
use retry_core::{
    Aborted, Breaker, Budget, CancelToken, Class, Decision, GiveUpEvent, Policy, RetryEvent, retry,
    test,
};

use crate::support::{Fault, any_backoff, rng, secs};

/// Draws every answer from a seed, and writes down every question.
struct Script {
    rng: RefCell<fastrand::Rng>,
    log: RefCell<Vec<String>>,
    policy: Policy,
    budget: Budget,
    breaker: Breaker,
    token: CancelToken,
}

impl Script {
    fn new(seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let policy = Policy::new().backoff(any_backoff(&mut rng).max(secs(7200)));
        let policy = if rng.u8(..4) == 0 { policy.forever() } else { policy.tries(rng.u32(..8)) };
        // Whole hours against a deadline between two, so that real time cannot tip a verdict.
        let hourly = retry_core::Backoff::linear(secs(3600));
        let policy = if rng.u8(..4) == 0 {
            policy.backoff(hourly).deadline(secs(5 * 3600 + 1800))
        } else {
            policy
        };
        Self {
            policy,
            budget: Budget::new(rng.u32(4..20), 0.5),
            breaker: Breaker::new()
                .min_calls(rng.u32(3..12))
                .window(secs(1 << 30))
                .open_for(secs(1 << 30)),
            token: CancelToken::new(),
            log: RefCell::default(),
            rng: rng.into(),
        }
    }

    fn answer<T: Clone + std::fmt::Debug>(&self, question: &str, usual: T, others: &[T]) -> T {
        let mut rng = self.rng.borrow_mut();
        let answer = others.get(rng.usize(..others.len() * 6)).cloned().unwrap_or(usual);
        self.log.borrow_mut().push(format!("{question}: {answer:?}"));
        answer
    }

    fn attempt(&self) -> Result<u8, Fault> {
        if self.rng.borrow_mut().u8(..40) == 0 {
            self.token.cancel();
        }
        let throttled = |seconds| Err(Fault::Throttled(secs(seconds)));
        let others = [
            Ok(0),
            Ok(1),
            Err(Fault::Fatal),
            throttled(30),
            throttled(90),
            Err(Aborted::Cancelled.into()),
        ];
        self.answer("attempt", Err(Fault::Unavailable), &others)
    }

    fn when(&self) -> bool {
        self.answer("when", true, &[false, true, true])
    }

    fn decide(&self, number: u32) -> Decision {
        let others = [
            Decision::Stop,
            Decision::Last,
            Decision::Extend,
            Decision::RetryAfter(Duration::ZERO),
        ];
        self.answer(&format!("decide {number}"), Decision::Retry, &others)
    }

    fn repair(&self) -> Result<(), Fault> {
        self.answer("repair", Ok(()), &[Err(Fault::Fatal), Ok(()), Ok(())])
    }

    fn fallback(&self, error: Fault) -> Result<u8, Fault> {
        self.answer("fallback", Err(error), &[Ok(9)])
    }

    fn retrying(&self, event: &RetryEvent<'_, Fault>) {
        self.log.borrow_mut().push(format!("{event:?}"));
    }

    fn giving_up(&self, event: &GiveUpEvent<'_, Fault>) {
        self.log
            .borrow_mut()
            .extend([format!("{event:?}"), format!("reason {:?}", event.reason())]);
    }
}

macro_rules! with_attribute {
    ($($signature:tt)*) => {
        #[retry(
            policy = script.policy,
            on = [Transient],
            when = |_| script.when(),
            until = |value| *value > 0,
            decide = |_, attempt| script.decide(attempt.number()),
            before_retry = |_| script.repair(),
            on_retry = |event| script.retrying(event),
            on_give_up = |event| script.giving_up(event),
            fallback = |error| script.fallback(error),
            budget = script.budget,
            breaker = script.breaker,
            cancel = script.token,
        )]
        $($signature)*(script: &Script) -> Result<u8, Fault> {
            script.attempt()
        }
    };
}

with_attribute!(fn blocking);
with_attribute!(async fn awaited);

macro_rules! with_closure {
    ($script:ident, $retry:expr) => {
        $retry
            .on([Class::Transient])
            .when(|_| $script.when())
            .until(|value| *value > 0)
            .decide(|_, attempt| $script.decide(attempt.number()))
            .before_retry(|_| $script.repair())
            .on_retry(|event| $script.retrying(event))
            .on_give_up(|event| $script.giving_up(event))
            .fallback(|error| $script.fallback(error))
            .budget(&$script.budget)
            .breaker(&$script.breaker)
            .cancel(&$script.token)
            .run()
    };
}

#[test]
fn all_four_loops_make_the_same_calls_and_waits() {
    type Loop = fn(&Script) -> Result<u8, Fault>;
    let loops: [Loop; 4] = [
        blocking,
        |script| block_on(awaited(script)),
        |script| with_closure!(script, script.policy.retry(|| script.attempt())),
        |script| {
            block_on(with_closure!(
                script,
                script.policy.retry_async(|| async { script.attempt() })
            ))
        },
    ];
    let (mut seeds, mut reasons) = (rng(), HashSet::new());
    for _ in 0..1500 {
        let seed = seeds.u64(..);
        let [first, others @ ..] = loops.map(|run| {
            let script = Script::new(seed);
            let (results, log) = test::record(|| [run(&script), run(&script)]);
            (results, log.waits().to_vec(), script.budget.tokens(), script.log.take())
        });
        assert!(others.iter().all(|other| *other == first), "seed {seed}: {first:#?} {others:#?}");
        reasons.extend(first.3.into_iter().filter(|line| line.starts_with("reason")));
    }
    assert_eq!(reasons.len(), 8, "some reason to stop was never reached: {reasons:?}");
}
