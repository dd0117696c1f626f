//! Text that travels with a job, and the span that a try runs in.

use retry_queue::{ErrorKind, Filter, ImportIds, Push, Queue, Worker, job};

use crate::support::{assert_has, capture_events, record};

#[job(handle = job, tries = 1)]
async fn echo() -> String {
    job.meta()["trace"].clone()
}

#[job(tries = 1)]
async fn fail() -> bool {
    false
}

on_each_store! {
    async fn metadata_reaches_the_job_and_an_export_as_it_was_given(place) {
        const ODD: &str = "nul \0 quote ' \" ü";
        let add = |meta: &mut std::collections::BTreeMap<_, _>| meta.extend([("trace".into(), "hook".into())]);
        let queue = Queue::options().on_push(add).open(&place.location).await.unwrap();
        let own = || Push::new(EchoJob::new()).meta("trace", ODD);
        queue.push_all([Push::new(EchoJob::new()), own()]).await.unwrap();
        place.push_by_statement(&queue.push_statement(own()).unwrap()).await;

        let other = place.another();
        let (export, copy) = (queue.list(Filter::all()).await.unwrap(), other.open().await);
        let ids = copy.import(export, ImportIds::Keep).await.unwrap();
        Worker::new(&copy).register::<EchoJob>().drain().await.unwrap();
        for (id, trace) in ids.into_iter().zip(["hook", ODD, ODD]) {
            assert_eq!(record(&copy, id).await.result.decode::<String>().unwrap(), trace);
        }
    }
}

#[tokio::test]
async fn metadata_past_its_limit_is_refused() {
    let queue = Queue::temporary().await.unwrap();
    let push = |bytes| queue.push(Push::new(EchoJob::new()).meta("a", "b".repeat(bytes)));
    push(8191).await.unwrap();
    let refusal = push(8192).await.unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::InvalidJob);
    assert_has(refusal, "its metadata has 8193 bytes, and the limit is 8192");
}

#[tokio::test]
async fn a_trys_events_are_in_the_users_span_or_in_ours_if_the_hook_panics() {
    let ((events, _guard), queue) = (capture_events(), Queue::temporary().await.unwrap());
    queue
        .push_all([Push::new(FailJob::new()).meta("trace", "t-17"), Push::new(FailJob::new())])
        .await
        .unwrap();
    let worker = Worker::new(&queue).register::<FailJob>().concurrency(1);
    let worker = worker.span(|job| {
        tracing::info_span!("mine", trace = job.meta()["trace"], attempt = job.attempt())
    });
    worker.drain().await.unwrap();
    let deaths: Vec<String> =
        events.take().into_iter().filter(|it| it.contains("job is dead")).collect();
    assert_has(&deaths[0], r#"mine{trace="t-17" attempt=1}"#);
    assert_has(&deaths[1], r#"job{kind="fail" id=2 attempt=1}"#);
}
