//! What a push accepts, and that it comes back exact.

use std::collections::{BTreeMap, HashSet};

use retry_queue::{ErrorKind, Filter, Queue, State, Worker, job};

use crate::support::{assert_has, count, record};

type Awkward = (u64, i128, f64, String, BTreeMap<String, Vec<Option<f32>>>);

#[job]
async fn echo(value: Awkward) -> Option<Awkward> {
    Some(value)
}

#[job(key = key, tags = [tag])]
async fn labelled(key: String, tag: String) {
    drop((key, tag));
}

#[job]
async fn repeat(text: String, times: usize) -> Option<String> {
    Some(text.repeat(times))
}

fn awkward(number: f64, nested: Option<f32>) -> Awkward {
    let text = "\0'\"\\u0000 ;-- \u{1F980}\r\n".to_owned();
    (u64::MAX, i128::MIN, number, text.clone(), BTreeMap::from([(text, vec![None, nested])]))
}

on_each_store! {
    async fn arguments_and_results_come_back_exact(place) {
        let queue = place.open().await;
        let mut random = fastrand::Rng::with_seed(1);
        let numbers = std::iter::repeat_with(|| f64::from_bits(random.u64(..)));
        let values: Vec<_> = numbers.filter(|n| n.is_finite()).take(200).map(|n| awkward(n, Some(0.1))).collect();
        queue.push_all(values.iter().cloned().map(EchoJob::new)).await.unwrap();
        Worker::new(&queue).register::<EchoJob>().drain().await.unwrap();
        let jobs = queue.list(Filter::all()).await.unwrap();
        let results: Vec<Awkward> = jobs.iter().map(|job| job.result.decode().unwrap()).collect();
        assert_eq!(results, values);
        assert_eq!(jobs[0].args.decode::<EchoJob>().unwrap().value, values[0]);
    }

    async fn a_number_that_json_cannot_hold_is_refused(place) {
        let queue = place.open().await;
        for value in [awkward(f64::NAN, None), awkward(1.0, Some(f32::INFINITY))] {
            let error = queue.push(EchoJob::new(value)).await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidJob);
            assert_has(error, "cannot push `echo`: JSON has no way to write");
        }
    }

    async fn arguments_over_the_limit_are_refused_with_their_whole_batch(place) {
        let queue = place.open().await;
        let big = || RepeatJob::new("x".repeat(1 << 20), 0);
        let error = queue.push_all([RepeatJob::new("x".into(), 1), big()]).await.unwrap_err();
        assert_has(error, "takes 1048597 bytes, and the limit is 1048576");
        assert_eq!(count(&queue, State::Queued).await, 0);
        let roomy = Queue::options().max_json_bytes(2 << 20).open(&place.location).await.unwrap();
        roomy.push(big()).await.unwrap();
    }

    async fn a_result_over_the_limit_does_not_make_the_job_run_again(place) {
        let queue = place.open().await;
        let id = queue.push(RepeatJob::new("x".into(), 2 << 20)).await.unwrap();
        Worker::new(&queue).register::<RepeatJob>().drain().await.unwrap();
        let job = record(&queue, id).await;
        assert_eq!((job.state, job.tries, job.result.as_str()), (State::Succeeded, 1, "null"));
        assert_has(&job.failures[0].error, "the result was not kept");
        assert_has(job.result.decode::<Option<String>>().unwrap_err(), "the result was dropped");
    }

    async fn keys_and_tags_are_held_to_what_an_index_can_store(place) {
        let queue = place.open().await;
        let longest: String = std::iter::repeat_with(fastrand::alphanumeric).take(1024).collect();
        queue.push(LabelledJob::new(longest.clone(), longest.clone())).await.unwrap();
        let error = queue.push(LabelledJob::new(format!("{longest}x"), "tag".into())).await;
        assert_has(error.unwrap_err(), "its key has 1025 bytes");
        let error = queue.push(LabelledJob::new("key".into(), "a\0".into())).await;
        assert_has(error.unwrap_err(), "its tag holds a NUL");
    }

    async fn pushes_from_many_tasks_each_get_their_own_id(place) {
        let queue = place.open().await;
        let mut pushes = tokio::task::JoinSet::new();
        for times in 0..200 {
            let queue = queue.clone();
            pushes.spawn(async move { (queue.push(RepeatJob::new("x".into(), times)).await, times) });
        }
        let mut ids = HashSet::new();
        for (id, times) in pushes.join_all().await {
            let job = record(&queue, id.unwrap()).await;
            assert_eq!(job.args.decode::<RepeatJob>().unwrap().times, times);
            assert!(ids.insert(job.id));
        }
    }

    async fn queues_that_open_together_create_the_tables_once(place) {
        let mut opening = tokio::task::JoinSet::new();
        for _ in 0..8 {
            opening.spawn(Queue::open(place.location.clone()));
        }
        for queue in opening.join_all().await {
            queue.unwrap().push(RepeatJob::new("x".into(), 1)).await.unwrap();
        }
        assert_eq!(count(&place.open().await, State::Queued).await, 8);
    }

    async fn a_newer_format_is_refused(place) {
        place.open().await.push(RepeatJob::new("x".into(), 1)).await.unwrap();
        place.sql("UPDATE retry_format SET version = 4").await;
        let error = Queue::open(&place.location).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NewerFormat);
        assert_has(error, "has format 4, and this version of retry-queue reads up to format 3");
        place.sql("UPDATE retry_format SET version = 3, revision = 4").await;
        assert_eq!(count(&place.open().await, State::Queued).await, 1);
    }

    async fn someone_elses_table_of_our_name_is_refused(place) {
        place.sql("CREATE TABLE retry_jobs (theirs integer)").await;
        let error = Queue::open(&place.location).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NotAQueue);
        assert_has(error, "was not made by retry-queue");
    }
}
