//! What is timed on today's queue and on the released one, from the same code.

use retry_queue::{Queue, Worker, job};

pub const CONCURRENCY: usize = 1000;
pub const PUSHERS: usize = 64;

/// Each name, and how many jobs it has.
pub const CASES: [(&str, usize); 7] = [
    ("drain", 100_000),
    ("drain, 5,000 keys", 50_000),
    ("drain, 200 kinds", 100_000),
    ("drain, concurrency 16", 10_000),
    ("push, one at a time", 1500),
    ("push, from 64 tasks", 6400),
    ("push_all, by the 1,000", 100_000),
];

#[job]
pub async fn noop(number: usize) {
    std::hint::black_box(number);
}

pub fn worker(queue: &Queue) -> Worker {
    Worker::new(queue).register::<NoopJob>().concurrency(CONCURRENCY)
}
