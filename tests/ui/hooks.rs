use retry_core::retry;
use std::io;

async fn log() {}
async fn repair(_: &io::Error) -> io::Result<()> { Ok(()) }

#[retry(when = true)] //~
fn not_a_closure() -> io::Result<()> { Ok(()) }

#[retry(on_retry = || println!("again"))] //~
fn no_parameter() -> io::Result<()> { Ok(()) }

#[retry(decide = |_| retry_core::Decision::Stop)] //~
fn one_parameter() -> io::Result<()> { Ok(()) }

#[retry(on_retry = |_| async { log().await })] //~
fn future_from_closure() -> io::Result<()> { Ok(()) }

#[retry(on_retry = |_| log())] //~
fn future_from_call() -> io::Result<()> { Ok(()) }

#[retry(before_retry = repair)] //~
fn future_from_function() -> io::Result<()> { Ok(()) }

#[retry(on_retry = async |_| log().await)] //~
fn async_in_blocking() -> io::Result<()> { Ok(()) }

#[retry(before_retry = |error| repair(error).await)] //~
async fn await_in_plain_closure() -> io::Result<()> { Ok(()) }

#[retry(when = |error| error.kind())] //~
fn not_a_bool() -> io::Result<()> { Ok(()) }

#[retry(fallback = |_| 0)] //~
fn wrong_fallback() -> io::Result<()> { Ok(()) }

#[retry(before_retry = |_| Err("text"))] //~
fn wrong_repair() -> io::Result<()> { Ok(()) }

#[retry(before_retry = |_| Ok("token"))] //~
fn repair_returns_a_value() -> Result<(), ()> { Ok(()) }

fn main() {
    // Callers still resolve.
    let _ = not_a_closure();
}
