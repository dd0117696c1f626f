//! A profile under the attribute, closures and `Retries`.

use std::sync::Arc;

use retry_core::{
    Aborted, Backoff, Breaker, BreakerState, Budget, Class, Classification, Policy, Profile,
    Retries, StopReason, retry, test,
};

use crate::support::{DOWN, Fault, HANGS, Service, secs};

const FOUR: Policy =
    Policy::new().tries(4).backoff(Backoff::fixed(std::time::Duration::from_secs(1)));

#[tokio::test(start_paused = true)]
async fn every_part_is_in_force_and_the_guards_are_shared() {
    static PAYMENTS: Profile = Profile::new()
        .policy(FOUR)
        .timeout(std::time::Duration::from_secs(2))
        .on(&[Class::Transient])
        .budget(Budget::new(100, 0.1))
        .breaker(Breaker::new().min_calls(5));

    #[retry(profile = PAYMENTS)]
    async fn charge(service: &Service) -> Result<u8, Fault> {
        service.call().await
    }

    let service = Service::new([HANGS, (0, DOWN), (0, Err(Fault::Fatal)), (0, DOWN)]);
    assert_eq!(charge(&service).await, Err(Fault::Fatal));
    assert_eq!(service.starts(), [0, 3000, 4000]);
    assert_eq!(PAYMENTS.retry_async(|| service.call()).run().await, DOWN);
    assert_eq!(PAYMENTS.get_breaker().unwrap().state(), BreakerState::Open);
    assert_eq!(PAYMENTS.get_budget().unwrap().tokens().to_string(), "96");
    assert_eq!(charge(&service).await, Err(Aborted::CircuitOpen.into()));
}

#[test]
fn an_option_beside_it_replaces_that_part_but_except_adds() {
    struct Client {
        profile: Arc<Profile>,
        breaker: Breaker,
    }

    impl Client {
        #[retry(profile = self.profile, tries = 2, on = [Fault::Fatal, Transient], except = [Unavailable], breaker = self.breaker)]
        fn call(&mut self, service: &Service) -> Result<u8, Fault> {
            service.call_now()
        }
    }

    let profile = Profile::new().policy(FOUR).on(&[Class::Timeout]).except(&[Class::Throttled]);
    let profile = profile.breaker(Breaker::new().min_calls(1)).into();
    let mut client = Client { profile, breaker: Breaker::new() };
    for (error, waits) in [
        (Fault::Fatal, vec![secs(1)]),
        (Fault::Unavailable, vec![]),
        (Fault::Throttled(secs(1)), vec![]),
    ] {
        let (_, log) = test::record(|| client.call(&Service::new([(0, Err(error))])));
        assert_eq!(log.waits(), waits);
    }
    assert_eq!(client.profile.get_breaker().unwrap().state(), BreakerState::Closed);
}

#[test]
fn a_blocking_attempt_is_told_the_sooner_of_the_timeout_and_the_deadline() {
    #[retry(profile = profile, attempt = attempt)]
    fn limits(profile: &Profile, seen: &mut Vec<u64>) -> Result<u8, Fault> {
        seen.push((attempt.time_limit().unwrap() + secs(1) / 2).as_secs());
        DOWN
    }

    let policy = Policy::new().deadline(secs(25)).backoff(Backoff::fixed(secs(10)));
    let (profile, mut seen) = (Profile::new().policy(policy).timeout(secs(12)), Vec::new());
    test::record(|| limits(&profile, &mut seen)).0.unwrap_err();
    assert_eq!(seen, [12, 12, 5]);
    let first = profile.retry_with_attempt(|attempt| Ok::<_, Fault>(attempt.time_limit())).run();
    assert_eq!(first, Ok(Some(secs(12))));
}

#[tokio::test(start_paused = true)]
async fn a_closure_with_a_foreign_error_takes_classify_and_aborted_in_place_of_the_traits() {
    let (profile, service) =
        (Profile::new().policy(FOUR).timeout(secs(2)), Service::new([(0, DOWN), HANGS]));
    let result = profile
        .retry_async(|| async { service.call().await.map_err(|error| error.to_string()) })
        .classify(|text| (text == "down").then_some(Class::Unavailable))
        .aborted(|aborted, previous| format!("{aborted}, after {previous:?}"))
        .on([Class::Unavailable])
        .run();
    assert_eq!(result.await, Err(r#"the attempt timed out, after Some("down")"#.to_owned()));
}

#[tokio::test(start_paused = true)]
async fn a_closure_can_borrow_state_mutably_and_stay_send_and_be_cancelled_by_a_future() {
    let token = tokio_util::sync::CancellationToken::new();
    let child = token.child_token();
    let task = tokio::spawn(async move {
        let (mut calls, step) = (0, 1);
        let fail = async |calls: &mut u32| {
            *calls += step;
            DOWN
        };
        let result = FOUR
            .forever()
            .retry_async_with(&mut calls, fail)
            .cancel_on(child.cancelled())
            .run()
            .await;
        (result, calls)
    });
    tokio::time::sleep(secs(5) / 2).await;
    token.cancel();
    assert_eq!(task.await.unwrap(), (Err(Aborted::Cancelled.into()), 3));
}

#[test]
fn retries_judges_errors_by_the_profile_and_tells_its_guards() {
    let breaker = Breaker::new().min_calls(3).failure_ratio(0.6);
    let profile = Profile::new().policy(FOUR).on(&[Class::Transient]).breaker(breaker);
    let mut retries = Retries::new(&profile);
    assert_eq!(
        (retries.admit(), retries.next_for(&Fault::Throttled(secs(7)))),
        (Ok(None), Ok(secs(7)))
    );
    retries.admit().unwrap();
    retries.succeeded();
    assert_eq!(retries.attempt().number(), 1);
    retries.admit().unwrap();
    assert_eq!(
        retries.next_for(&Classification::from(Class::Timeout)),
        Err(StopReason::CircuitOpen)
    );
    assert_eq!(Retries::new(&profile).admit(), Err(Aborted::CircuitOpen));
    assert_eq!(
        Retries::new(profile).next_for(&anyhow::anyhow!("no class")),
        Err(StopReason::NotRetryable)
    );
}

#[tokio::test(start_paused = true)]
async fn retries_begins_a_call_and_its_deadline_at_the_first_admit_after_the_last_has_ended() {
    let mut retries = Retries::new(Profile::new().policy(FOUR.tries(2).deadline(secs(5))));
    retries.succeeded();
    for _ in 0..2 {
        tokio::time::sleep(secs(60)).await;
        let mut fail = || (retries.admit(), retries.next_for(&Fault::Unavailable));
        assert_eq!(
            [fail(), fail()],
            [(Ok(None), Ok(secs(1))), (Ok(None), Err(StopReason::Exhausted))]
        );
    }
}
