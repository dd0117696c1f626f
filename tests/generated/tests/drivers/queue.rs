//! Runs a script as a job, on a clock that jumps to each due time.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use retry_queue::{Job, Queue, State, Worker};

use crate::script::Script;

/// Returns the job's result, or the stored text of its last failure and its causes.
pub async fn run<J: Job>(job: J, script: Arc<Script>) -> Result<u8, String> {
    let (directory, clock) = (tempfile::tempdir().unwrap(), script.clone());
    let start = UNIX_EPOCH + Duration::from_secs(1_000_000);
    let options = Queue::options().clock(move || start + *clock.now.lock().unwrap());
    let queue = options.open(directory.path().join("jobs.db")).await.unwrap();
    let id = queue.push(job).await.unwrap();
    loop {
        Worker::new(&queue).context(script.clone()).register::<J>().drain().await.unwrap();
        let mut job = queue.get(id).await.unwrap().unwrap();
        match job.state {
            State::Succeeded => return Ok(job.result.decode().unwrap()),
            State::Dead => {
                let failure = job.failures.pop().unwrap();
                return Err([vec![failure.error], failure.causes].concat().join(": "));
            }
            _ => *script.now.lock().unwrap() = job.due_at.unwrap().duration_since(start).unwrap(),
        }
    }
}
