use retry_core::retry;
use std::io;

#[retry(trys = 3)] //~
fn misspelt() -> io::Result<()> { Ok(()) }

#[retry(max_retries = 3)] //~
fn counts_retries() -> io::Result<()> { Ok(()) }

#[retry(attempts = 3)] //~
fn attempts() -> io::Result<()> { Ok(()) }

#[retry(delay = "1s")] //~
fn delay() -> io::Result<()> { Ok(()) }

#[retry(exponential = true)] //~
fn exponential() -> io::Result<()> { Ok(()) }

#[retry(retry_if = |_| true)] //~
fn retry_if() -> io::Result<()> { Ok(()) }

#[retry(colour = "red")] //~
fn unheard_of() -> io::Result<()> { Ok(()) }

#[retry(tries = 3, tries = 4)] //~
fn repeated() -> io::Result<()> { Ok(()) }

#[retry(3)] //~
fn positional() -> io::Result<()> { Ok(()) }

#[retry(tries)] //~
fn no_value() -> io::Result<()> { Ok(()) }

#[retry(tries: 3)] //~
fn colon() -> io::Result<()> { Ok(()) }

#[retry(tries = 3 backoff = "none")] //~
fn no_comma() -> io::Result<()> { Ok(()) }

#[retry(no_defaults = true)] //~
fn flag_with_value() -> io::Result<()> { Ok(()) }

fn main() {
    // Callers still resolve.
    let _ = misspelt();
}
