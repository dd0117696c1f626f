use retry_core::retry;
use std::io;

#[retry(tries = 0)] //~
fn zero_tries() -> io::Result<()> { Ok(()) }

#[retry(tries = -1)] //~
fn negative_tries() -> io::Result<()> { Ok(()) }

#[retry(tries = "3")] //~
fn quoted_tries() -> io::Result<()> { Ok(()) }

#[retry(tries = 5000000000)] //~
fn too_many_tries() -> io::Result<()> { Ok(()) }

#[retry(backoff = "exponential(1s)")] //~
fn unknown_strategy() -> io::Result<()> { Ok(()) }

#[retry(backoff = "exp(1s, cap = 1m)")] //~
fn unknown_modifier() -> io::Result<()> { Ok(()) }

#[retry(backoff = "exp(1 secnd)")] //~
fn unknown_unit() -> io::Result<()> { Ok(()) }

#[retry(backoff = "exp(100)")] //~
fn no_unit() -> io::Result<()> { Ok(()) }

#[retry(backoff = "1s")] //~
fn no_strategy() -> io::Result<()> { Ok(()) }

#[retry(backoff = exp(1s))] //~
fn unquoted_backoff() -> io::Result<()> { Ok(()) }

#[retry(backoff = 100)] //~
fn numeric_backoff() -> io::Result<()> { Ok(()) }

#[retry(tries = forever, backoff = "exp(1s)")] //~
fn endless_growth() -> io::Result<()> { Ok(()) }

#[retry(deadline = 30)] //~
fn bare_number() -> io::Result<()> { Ok(()) }

#[retry(deadline = 30s)] //~
fn unquoted_duration() -> io::Result<()> { Ok(()) }

#[retry(deadline = "1M")] //~
fn ambiguous_unit() -> io::Result<()> { Ok(()) }

#[retry(deadline = "0s")] //~
fn zero_deadline() -> io::Result<()> { Ok(()) }

#[retry(policy = "tries = 3")] //~
fn policy_as_text() -> io::Result<()> { Ok(()) }

#[retry(timeout = "1s")] //~
fn blocking_timeout() -> io::Result<()> { Ok(()) }

#[retry(breaker = retry_core::Breaker::new().min_calls(3))] //~
fn fresh_breaker() -> io::Result<()> { Ok(()) }

#[retry(aborted = |aborted| aborted.into())] //~
fn unused_aborted() -> io::Result<()> { Ok(()) }

#[retry(keep = [buffer])] //~
fn unknown_argument() -> io::Result<()> { Ok(()) }

#[retry(redact = "secrets")] //~
fn redact_is_a_switch() -> io::Result<()> { Ok(()) }

#[retry(last_try = "2s")] //~
fn last_try_without_deadline() -> bool { true }

#[retry(deadline = "2s", last_try = "2s")] //~
fn last_try_too_long() -> bool { true }

#[retry(deadline = "1m", last_try = 2)] //~
fn last_try_without_unit() -> bool { true }

fn main() {
    // Callers still resolve.
    let _ = zero_tries();
}
