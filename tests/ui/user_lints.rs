#![deny(warnings)]

use retry_core::retry;

struct Job {
    id: u8,
}

#[retry]
fn unused_argument(id: String, job: &Job) -> bool { job.id > 0 } //~

#[retry]
fn needless_mut(mut text: String) -> bool { text.is_empty() } //~

#[retry(attempt = attempt)] //~
fn unused_attempt() -> bool { true }

fn main() {
    let _ = (unused_argument(String::new(), &Job { id: 0 }), needless_mut(String::new()), unused_attempt());
}
