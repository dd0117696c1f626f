use std::io;

use anyhow::Context;
use retry_core::retry;

use crate::support::Flaky;

/// Checks one body in a blocking and in an async function.
macro_rules! ends_one_attempt {
    ($($name:ident: |$flaky:ident| $body:block)*) => {$(
        #[tokio::test]
        async fn $name() {
            #[retry(backoff = "none")]
            fn blocking($flaky: &Flaky) -> anyhow::Result<usize> $body
            #[retry(backoff = "none")]
            async fn awaited($flaky: &Flaky) -> anyhow::Result<usize> $body

            let flaky = Flaky::new();
            assert_eq!(blocking(&flaky).unwrap(), 3);
            flaky.assert_thrice(());
            assert_eq!(awaited(&flaky).await.unwrap(), 3);
            flaky.assert_thrice(());
        }
    )*};
}

ends_one_attempt! {
    a_tail_value: |flaky| { flaky.call(()).map_err(Into::into) }
    a_question_mark: |flaky| { Ok(flaky.call(())?) }
    a_question_mark_with_context: |flaky| { Ok(flaky.call(()).context("calling")? * 2 / 2) }
    a_question_mark_inside_a_macro: |flaky| { Ok(format!("{}0", flaky.call(())?).parse::<usize>()? / 10) }
    a_return: |flaky| {
        match flaky.call(()) {
            Ok(count) => return Ok(count),
            Err(error) if error.kind() == io::ErrorKind::TimedOut => return Err(error.into()),
            Err(_) => {}
        }
        unreachable!()
    }
    a_bail: |flaky| {
        let Ok(count) = flaky.call(()) else { anyhow::bail!("not yet") };
        Ok(count)
    }
    an_ensure: |flaky| {
        anyhow::ensure!(flaky.call(()).is_ok(), "not yet");
        Ok(3)
    }
    a_return_from_the_bodys_own_loop: |flaky| {
        let mut turns = 0;
        'outer: loop {
            turns += 1;
            if turns < 2 {
                continue 'outer;
            }
            return Ok(flaky.call(())?);
        }
    }
    only_the_bodys_own_exit_and_not_a_nested_closures: |flaky| {
        fn nested() -> Option<u8> {
            "x".parse::<u8>().ok()?.checked_add(1)
        }
        let parse = |text: &str| -> anyhow::Result<u8> { Ok(text.parse()?) };
        assert!(parse("x").is_err() && nested().is_none());
        Ok(flaky.call(())?)
    }
}

#[test]
fn a_panic_is_not_retried_and_points_at_its_line() {
    #[retry(backoff = "none")]
    fn explode(flaky: &Flaky) -> io::Result<()> {
        flaky.call(()).ok();
        std::panic::panic_any((line!(), std::panic::Location::caller().line()))
    }
    let flaky = Flaky::new();
    let payload = std::panic::catch_unwind(|| explode(&flaky)).unwrap_err();
    let &(written, located) = payload.downcast_ref::<(u32, u32)>().unwrap();
    assert_eq!(located, written);
    assert_eq!(flaky.seen().len(), 1);
}

#[test]
fn locals_and_the_failed_value_are_dropped_before_the_wait() {
    use std::rc::Rc;
    #[retry(tries = 2, backoff = "fixed(1s)", sleep = |_| counts.push(Rc::strong_count(shared)))]
    fn hold(shared: &Rc<()>, counts: &mut Vec<usize>) -> Result<(), Rc<()>> {
        let _local = Rc::clone(shared);
        Err(Rc::clone(shared))
    }
    let mut counts = Vec::new();
    hold(&Rc::new(()), &mut counts).unwrap_err();
    assert_eq!(counts, [1]);
}
