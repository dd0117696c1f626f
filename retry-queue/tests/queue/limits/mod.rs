//! What holds a job back, and that it holds back no other.

mod concurrency;
mod key_rates;
mod keys;
mod merges;
mod order;
#[cfg(unix)]
mod pauses_and_rates;
mod priorities;
mod replacing;
mod retry_share;
mod slow_downs;
mod stalls;
#[cfg(unix)]
mod unique;
