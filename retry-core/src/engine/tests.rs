//! The engine alone, with no driver and no clock: time is the sum of the waits.

use core::time::Duration;
use std::vec::Vec;

use super::{Call, Failure, Permit, Progress, Question, Scope, Timing};
use crate::classify::hint::Hint;
use crate::decision::{Obstacle, Verdict};
use crate::rules::Rules;
use crate::text::Text;
use crate::time::Clock;
use crate::{
    Aborted, Backoff, Breaker, BreakerState, Budget, Class, Classification, Decision, Policy,
    StopReason, Throttle,
};

struct Waited(Duration);

impl Timing for Waited {
    fn start(_: &Rules) -> Self {
        Self(Duration::ZERO)
    }

    fn elapsed(&self, _: &Rules) -> Duration {
        self.0
    }

    fn count_wait(&mut self, wait: Duration) {
        self.0 += wait;
    }
}

type TestCall = Call<Progress, Waited>;

const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// Waits of 1, 2, 4… seconds, and no events.
#[expect(clippy::large_types_passed_by_value, reason = "each caller builds one for it")]
fn rules(policy: Policy) -> Rules<Backoff> {
    Rules::new("", Clock::Blocking, policy.backoff(Backoff::exp(secs(1))))
}

fn error(class: Class) -> Failure {
    Failure::of_error(class.into())
}

fn hinted(hint: Hint) -> Failure {
    Failure::of_error(Classification::new(Class::Throttled.into(), Some(hint)))
}

/// Admits an attempt and fails it, with no hooks.
fn fail(call: &mut TestCall, scope: Scope<'_>, failure: Failure) -> Verdict {
    let mut permit = Permit::new();
    assert_eq!(call.admit(scope, &mut permit), Ok(None));
    let mut failed = call.fail(scope.rules, failure);
    call.conclude(&mut failed, scope, &mut permit, Text::None)
}

fn first_verdict(rules: &Rules, failure: Failure) -> Verdict {
    fail(&mut Call::start(rules), Scope::new(rules), failure)
}

/// The questions about a first failure, with `answer` run after each.
fn questions(
    scope: Scope<'_>,
    failure: Failure,
    mut answer: impl FnMut(Question, &mut super::Failed, &mut TestCall),
) -> Vec<Question> {
    let mut call = TestCall::start(scope.rules);
    let (mut failed, mut asked) = (call.fail(scope.rules, failure), Vec::new());
    while !matches!(asked.last(), Some(Question::Done(_))) {
        let question = call.ask(&mut failed, scope, &mut Permit::new(), Text::None);
        answer(question, &mut failed, &mut call);
        asked.push(question);
    }
    asked
}

#[test]
fn hooks_are_asked_for_in_order_and_only_while_they_can_matter() {
    use Question::{Decide, Done, Filter, OnRetry, Repair};

    let (three, one) = (rules(Policy::new()), rules(Policy::new().tries(1)));
    let (scope, timeout) = (Scope::new(&three), error(Class::Timeout));
    let unanswered = |scope, failure| questions(scope, failure, |_, _, _| {});
    assert_eq!(unanswered(scope, timeout), [Filter, Decide, Repair, OnRetry, Done(Ok(secs(1)))]);
    assert_eq!(
        unanswered(Scope::new(&one), timeout),
        [Filter, Decide, Done(Err(StopReason::Exhausted))]
    );
    assert_eq!(unanswered(scope, error(Class::Cancelled)), [Done(Err(StopReason::Cancelled))]);
    assert_eq!(unanswered(scope.cancelled(true), timeout), [Filter, Decide, Done(Ok(secs(0)))]);
    assert_eq!(
        unanswered(scope, Failure::of_value(Class::Timeout.into()).unwrap()),
        [Repair, OnRetry, Done(Ok(secs(1)))]
    );
    assert_eq!(
        questions(scope, timeout, |_, failed, _| failed.filter(false)),
        [Filter, Done(Err(StopReason::NotRetryable))]
    );
}

#[test]
fn a_repair_that_fails_or_passes_the_deadline_ends_the_call_without_on_retry() {
    let rules = rules(Policy::new().deadline(secs(10)));
    let after_repair = |succeeds, takes| {
        let asked = questions(Scope::new(&rules), Failure::PLAIN, |question, failed, call| {
            if question == Question::Repair {
                call.timing.0 += takes;
                failed.repaired(succeeds);
            }
        });
        asked[3]
    };
    assert_eq!(after_repair(true, secs(9)), Question::OnRetry);
    assert_eq!(after_repair(true, secs(10)), Question::Done(Err(StopReason::Deadline)));
    assert_eq!(after_repair(false, secs(0)), Question::Done(Err(StopReason::Stopped)));
}

#[test]
fn each_decision_changes_the_tries_and_the_waits_as_it_says() {
    let rules = rules(Policy::new().tries(4));
    // The waits of a call whose second failure gets the decision.
    let waits = |decision| {
        let (mut call, mut waits) = (TestCall::start(&rules), Vec::new());
        loop {
            let mut failed = call.fail(&rules, error(Class::Timeout));
            failed.decide(if waits.len() == 1 { decision } else { Decision::Retry });
            match call.conclude(&mut failed, Scope::new(&rules), &mut Permit::new(), Text::None) {
                Ok(wait) => waits.push(wait.as_secs()),
                Err(_) => return waits,
            }
        }
    };
    assert_eq!(waits(Decision::Retry), [1, 2, 4]);
    assert_eq!(waits(Decision::Stop), [1]);
    assert_eq!(waits(Decision::Last), [1, 2]);
    assert_eq!(waits(Decision::Extend), [1, 2, 4, 8]);
    assert_eq!(waits(Decision::RetryAfter(secs(9))), [1, 9, 4]);
    assert_eq!(waits(Decision::Postpone(secs(9))), [1, 9, 2, 4]);
    assert_eq!(waits(Decision::Reset), [1, 1, 1, 2, 4]);
}

#[test]
fn a_hint_is_limited_by_what_is_written_or_else_the_deadline_an_hour_or_a_minute() {
    let wait = |rules: Rules<Backoff>, hint| first_verdict(&rules, hinted(Hint::Wait(secs(hint))));
    let (counted, forever) = (rules(Policy::new()), rules(Policy::new().forever()));
    let deadline = Policy::new().deadline(secs(900));
    assert_eq!(wait(counted, 60), Ok(secs(60)));
    assert_eq!(wait(counted, 61), Err(StopReason::HintTooLong));
    assert_eq!(wait(forever, 300), Ok(secs(300)));
    assert_eq!(wait(forever, 7200), Ok(secs(3600)));
    assert_eq!(wait(forever.max_retry_after(secs(5)), 300), Ok(secs(5)));
    for policy in [deadline, deadline.tries(3)] {
        assert_eq!(wait(rules(policy), 300), Ok(secs(300)));
        assert_eq!(wait(rules(policy), 901), Err(StopReason::Deadline));
    }
    assert_eq!(first_verdict(&forever, hinted(Hint::Never)), Err(StopReason::HintTooLong));
}

#[test]
fn a_quotas_reset_never_ends_a_call() {
    let wait = |policy, hint| first_verdict(&rules(policy), hinted(Hint::Advice(secs(hint))));
    let deadline = |seconds| Policy::new().deadline(secs(seconds));
    assert_eq!(wait(Policy::new(), 300), Ok(secs(60)));
    assert_eq!(wait(deadline(900), 300), Ok(secs(300)));
    assert_eq!(wait(deadline(900), 3000), Ok(secs(60)));
    assert_eq!(wait(deadline(30), 3000), Ok(secs(1)));
}

#[test]
fn a_call_with_unlimited_tries_pauses_a_throttle_for_a_minute_at_most() {
    let (throttle, patient) = (Throttle::new(), rules(Policy::new().forever()));
    let scope = Scope::new(&patient).throttle(&throttle);
    let verdict = fail(&mut Call::start(&patient), scope, hinted(Hint::Wait(secs(300))));
    assert_eq!(verdict, Ok(secs(300)));

    let other = rules(Policy::new()).max_retry_after(secs(600));
    let scope = Scope::new(&other).throttle(&throttle);
    let held = TestCall::start(&other).admit(scope, &mut Permit::new()).unwrap().unwrap();
    assert!(held <= secs(61), "{held:?}");
}

#[test]
fn guards_count_a_failure_that_cannot_be_repeated_but_not_one_that_the_filters_reject() {
    let rules = rules(Policy::new()).on(&[Class::Timeout], false);
    let (budget, breaker) = (Budget::new(10, 0.1), Breaker::new().min_calls(1));
    let scope = Scope::new(&rules).budget(&budget).breaker(&breaker);
    let state_after = |failure| {
        assert_eq!(fail(&mut Call::start(&rules), scope, failure), Err(StopReason::NotRetryable));
        (budget.tokens(), breaker.state())
    };
    assert_eq!(state_after(error(Class::Connect)), (10.0, BreakerState::Closed));
    let unrepeatable = Failure { obstacle: Some(Obstacle::MayHaveRun), ..error(Class::Timeout) };
    assert_eq!(state_after(unrepeatable), (9.0, BreakerState::Open));

    let admitted = |scope| TestCall::start(&rules).admit(scope, &mut Permit::new());
    assert_eq!(admitted(scope), Err(Aborted::CircuitOpen));
    assert_eq!(admitted(scope.cancelled(true)), Err(Aborted::Cancelled));
}

#[test]
fn a_hedge_uses_a_try_and_a_failure_while_it_runs_causes_no_wait() {
    let rules = rules(Policy::new());
    let (mut call, scope) = (TestCall::start(&rules), Scope::new(&rules));
    assert_eq!(call.hedge(scope.cancelled(true), &mut Permit::new()), None);
    assert_eq!(call.hedge(scope, &mut Permit::new()).map(|it| it.number()), Some(2));

    let first = Failure { other_attempt_is_running: true, ..error(Class::Timeout) };
    assert_eq!(fail(&mut call, scope, first), Ok(secs(0)));
    assert_eq!(fail(&mut call, scope, error(Class::Timeout)), Ok(secs(2)));
    assert!(call.is_last(&rules));
    assert_eq!(call.hedge(scope, &mut Permit::new()), None);
}
