//! The queue's metrics, as a recorder gets them.

use std::time::Duration;

use metrics_util::debugging::{DebugValue, DebuggingRecorder};
use retry_core::Decision;
use retry_queue::{Worker, job};

use crate::support::{HOUR, MINUTE, Place};

#[job(tries = 2, backoff = "none", decide = |error, _| if error == "wait" { Decision::Postpone(HOUR) } else { Decision::Retry })]
async fn answer(error: Option<String>) -> Result<(), String> {
    error.map_or(Ok(()), Err)
}

#[tokio::test]
async fn tries_are_counted_by_outcome_and_timed_from_due_to_start_and_to_their_end() {
    let (place, recorder) = (Place::sqlite(), DebuggingRecorder::new());
    let (queue, _guard) =
        (place.open_frozen().await, metrics::set_default_local_recorder(&recorder));
    queue
        .push_all([None, Some("no".into()), Some("wait".into())].map(AnswerJob::new))
        .await
        .unwrap();
    place.clock.advance(MINUTE);
    Worker::new(&queue).register::<AnswerJob>().drain().await.unwrap();

    let line = |(key, _, _, value): (metrics_util::CompositeKey, _, _, _)| {
        let (name, labels) = (key.key().name(), key.key().labels().map(metrics::Label::value));
        let value = match value {
            DebugValue::Histogram(times) if name.contains("delay") => {
                format!("{:?}", Duration::from_secs_f64(times.iter().map(|it| it.0).sum()))
            }
            DebugValue::Histogram(times) => format!("{} times", times.len()),
            other => format!("{other:?}"),
        };
        format!("{name} {} {value}", labels.collect::<Vec<_>>().join(" "))
    };
    let mut lines: Vec<_> =
        recorder.snapshotter().snapshot().into_vec().into_iter().map(line).collect();
    lines.sort();
    let expected = [
        "retry_job_run_seconds answer 4 times",
        "retry_job_start_delay_seconds answer 180s",
        "retry_job_tries_total answer dead Counter(1)",
        "retry_job_tries_total answer failed Counter(1)",
        "retry_job_tries_total answer postponed Counter(1)",
        "retry_job_tries_total answer succeeded Counter(1)",
    ];
    assert_eq!(lines, expected);
}
