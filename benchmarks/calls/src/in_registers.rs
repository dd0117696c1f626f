//! A result that is returned in a register, where a loop has less to hide behind.

use std::cell::Cell;
use std::hint::black_box;
use std::time::Duration;

use retry_core::retry;

use crate::calls::{Call, poll_once};
use crate::contenders::Error;

type Small = Result<u32, Error>;

#[inline(never)]
fn work(failures: &Cell<u64>) -> Small {
    if black_box(failures.get()) == 0 { Ok(black_box(1)) } else { Err(black_box(Error::Busy)) }
}

#[inline(never)]
fn bare(failures: &Cell<u64>) -> Small {
    work(failures)
}

#[inline(never)]
fn by_hand(failures: &Cell<u64>) -> Small {
    let mut failed = 0;
    loop {
        match work(failures) {
            Err(Error::Busy) if failed < 2 => std::thread::sleep(Duration::from_secs(1 << failed)),
            outcome => return outcome,
        }
        failed += 1;
    }
}

#[inline(never)]
#[retry(tries = 3, backoff = "exp(1s)", on = [Error::Busy])]
fn ours(failures: &Cell<u64>) -> Small {
    work(failures)
}

async fn bare_async(failures: &Cell<u64>) -> Small {
    work(failures)
}

async fn by_hand_async(failures: &Cell<u64>) -> Small {
    let mut failed = 0;
    loop {
        match work(failures) {
            Err(Error::Busy) if failed < 2 => {}
            outcome => return outcome,
        }
        Box::pin(tokio::time::sleep(Duration::from_secs(1 << failed))).await;
        failed += 1;
    }
}

#[retry(tries = 3, backoff = "exp(1s)", on = [Error::Busy])]
async fn ours_async(failures: &Cell<u64>) -> Small {
    work(failures)
}

fn widened(call: fn(&Cell<u64>) -> Small) -> Call {
    Box::new(move |failures| call(failures).map(u64::from))
}

pub fn blocking() -> Vec<(&'static str, Call)> {
    vec![
        ("small sync bare", widened(bare)),
        ("small sync loop written by hand", widened(by_hand)),
        ("small sync retry-core", widened(ours)),
    ]
}

pub fn awaited() -> Vec<(&'static str, Call)> {
    vec![
        ("small async bare", widened(|failures| poll_once(bare_async(failures)))),
        (
            "small async loop written by hand",
            widened(|failures| poll_once(by_hand_async(failures))),
        ),
        ("small async retry-core", widened(|failures| poll_once(ours_async(failures)))),
    ]
}
