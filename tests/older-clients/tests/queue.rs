//! The queue on the oldest rusqlite that it accepts.

use retry_queue::{Queue, State, Worker, job};

#[job(key = name)]
async fn greet(name: String) -> String {
    format!("hello, {name}")
}

#[tokio::test]
async fn a_job_is_stored_run_and_read_back() {
    let queue = Queue::temporary().await.unwrap();
    let id = queue.push(GreetJob::new("Ada".to_owned())).await.unwrap();
    Worker::new(&queue).register::<GreetJob>().drain().await.unwrap();

    let job = queue.wait(id).await.unwrap();
    assert_eq!(job.state, State::Succeeded);
    assert_eq!(job.result.as_str(), r#""hello, Ada""#);
}
