use retry_core::retry;
use std::io;

static TEXT: &str = "";

fn sleep_millis(_: u64) {}

#[retry(tries = 2.0 * 1.5)] //~
fn tries() -> io::Result<()> { Ok(()) }

#[retry(backoff = String::from("exp(1s)"))] //~
fn backoff() -> io::Result<()> { Ok(()) }

#[retry(deadline = 10 * 60)] //~
fn deadline() -> io::Result<()> { Ok(()) }

#[retry(policy = retry_core::Backoff::none())] //~
fn policy() -> io::Result<()> { Ok(()) }

#[retry(budget = TEXT)] //~
fn budget() -> io::Result<()> { Ok(()) }

#[retry(breaker = TEXT)] //~
fn breaker() -> io::Result<()> { Ok(()) }

#[retry(cancel = TEXT)] //~
fn cancel() -> io::Result<()> { Ok(()) }

#[retry(sleep = sleep_millis)] //~
fn sleep() -> io::Result<()> { Ok(()) }

fn main() {
    // Callers still resolve.
    let _ = tries();
}
