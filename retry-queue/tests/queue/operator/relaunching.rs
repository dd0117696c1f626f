//! The options of a relaunch, previews, the further filters, and who did what.

use std::time::Duration;

use retry_queue::{
    ActionKind, Change, ErrorKind, Filter, ImportIds, JobId, Queue, Relaunch, State, Worker, job,
};

use super::monitor::fill;
use crate::support::{HOUR, Log, MINUTE, assert_has, count, record, state_and_tries};

#[job(tries = tries, backoff = "steps(1h, 2h, 3h)")]
async fn parse(text: String, tries: u32) -> anyhow::Result<u32> {
    Ok(text.parse::<u32>()? + tries)
}

#[job(tries = 1, key = host)]
async fn visit(host: String) -> bool {
    host.is_empty()
}

async fn drain(queue: &Queue) {
    Worker::new(queue).register::<ParseJob>().register::<VisitJob>().drain().await.unwrap();
}

async fn failed(queue: &Queue, jobs: usize, tries: u32) -> Vec<JobId> {
    let ids = queue.push_all((0..jobs).map(|_| ParseJob::new("x".into(), tries))).await.unwrap();
    drain(queue).await;
    ids
}

on_each_store! {
    async fn a_spread_makes_jobs_due_evenly_across_batches(place) {
        let queue = place.open_frozen().await;
        place.add_dead_jobs(3100).await;
        let changed = queue.apply(Relaunch::new().spread(10 * MINUTE), Filter::all().limit(3000)).await.unwrap();
        assert_eq!((changed.count, changed.kinds["old"], count(&queue, State::Dead).await), (3000, 3000, 100));
        for (position, job) in (0..).zip(queue.list(State::Queued).await.unwrap()) {
            assert_eq!(job.due_at, Some(place.clock.now() + position * Duration::from_millis(200)));
        }
    }

    async fn with_its_tries_kept_a_job_is_tried_now_and_stays_on_its_schedule(place) {
        let queue = place.open_frozen().await;
        let id = failed(&queue, 1, 5).await[0];
        queue.apply(Relaunch::new().keep_tries(), id).await.unwrap();
        drain(&queue).await;
        let job = record(&queue, id).await;
        assert_eq!((job.tries, job.due_at), (2, Some(place.clock.now() + 2 * HOUR)));
    }

    async fn an_argument_is_set_for_one_job_without_a_key(place) {
        let queue = place.open().await;
        let (keyed, ids) = (queue.push(VisitJob::new("a".into())).await.unwrap(), failed(&queue, 2, 1).await);
        let set = |name| Relaunch::new().set(name, "\"41\"".parse().unwrap());
        for (relaunch, filter, cause) in [
            (set("txt"), Filter::from(ids[0]), "no argument `txt`, only `text`, `tries`"),
            (set("text"), Filter::all(), "one job at a time"),
            (set("host"), keyed.into(), "key or unique value"),
        ] {
            let error = queue.apply(relaunch, filter).await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidJob);
            assert_has(error, cause);
        }
        assert_eq!(count(&queue, State::Dead).await, 3);
        queue.apply(set("text"), ids[0]).await.unwrap();
        drain(&queue).await;
        assert_eq!(record(&queue, ids[0]).await.result.as_str(), "42");
    }

    async fn new_arguments_drop_the_tags_unless_those_are_kept(place) {
        let queue = place.open().await;
        fill(&queue, &Log::default()).await;
        let set = || Relaunch::new().set("order", "8".parse().unwrap());
        queue.apply(set(), JobId::from(1)).await.unwrap();
        queue.apply(set().keep_tags(), JobId::from(3)).await.unwrap();
        assert!(record(&queue, JobId::from(1)).await.tags.is_empty());
        for (tag, jobs) in [("order:1", 0), ("order:3", 1)] {
            assert_eq!(queue.list(Filter::all().tag(tag)).await.unwrap().len(), jobs);
        }
    }

    async fn a_queued_job_is_made_due_by_its_id_and_one_that_is_due_keeps_its_place(place) {
        let queue = place.open_frozen().await;
        let (start, id) = (place.clock.now(), queue.push_after(VisitJob::new("a".into()), HOUR).await.unwrap());
        assert_eq!(queue.relaunch(Filter::all()).await.unwrap() + queue.relaunch(State::Queued).await.unwrap(), 0);
        assert_eq!(queue.relaunch(id).await.unwrap(), 1);
        place.clock.advance(MINUTE);
        assert_eq!((queue.relaunch(id).await.unwrap(), record(&queue, id).await.due_at), (0, Some(start)));
        drain(&queue).await;
        assert_eq!(state_and_tries(&queue, id).await, (State::Dead, 1));
    }

    async fn each_ending_outlives_a_relaunch_and_an_export(place) {
        let queue = place.open_frozen().await;
        let (start, id) = (place.clock.now(), failed(&queue, 1, 1).await[0]);
        place.clock.advance(HOUR);
        queue.relaunch(id).await.unwrap();
        queue.acting_as("ada").cancel(id).await.unwrap();
        queue.apply(Relaunch::new().set("text", "\"1\"".parse().unwrap()), id).await.unwrap();
        drain(&queue).await;
        queue.acting_as("ada").relaunch(State::Succeeded).await.unwrap();
        let job = record(&queue, id).await;
        assert_eq!(
            job.earlier_endings.iter().map(|it| (it.state, it.at, it.tries, it.reason.as_deref())).collect::<Vec<_>>(),
            [(State::Dead, start, 1, Some("no tries left")), (State::Cancelled, start + HOUR, 0, None), (State::Succeeded, start + HOUR, 1, None)]
        );
        let elsewhere = place.another();
        let copy = elsewhere.open().await;
        copy.import([serde_json::from_str(&serde_json::to_string(&job).unwrap()).unwrap()], ImportIds::Keep).await.unwrap();
        assert_eq!(record(&copy, id).await, job);
    }

    async fn a_preview_changes_nothing_and_bounds_the_change(place) {
        let queue = place.open().await;
        failed(&queue, 3, 1).await;
        let preview = queue.preview(Change::Purge, State::Dead).await.unwrap();
        let later = failed(&queue, 1, 1).await[0];
        assert_eq!((preview.count, count(&queue, State::Dead).await), (3, 4));
        assert_eq!(queue.purge(Filter::all().up_to(preview.up_to.unwrap())).await.unwrap(), 3);
        assert_eq!(state_and_tries(&queue, later).await, (State::Dead, 1));
    }

    async fn jobs_are_found_by_age_key_and_tries(place) {
        let queue = place.open_frozen().await;
        let (old, twice) = (queue.push(VisitJob::new("a".into())).await.unwrap(), failed(&queue, 1, 5).await[0]);
        place.clock.advance(HOUR);
        let new = queue.push(VisitJob::new("b".into())).await.unwrap();
        drain(&queue).await;
        for (filter, expected) in [
            (Filter::all().since(MINUTE), vec![twice, new]),
            (Filter::all().key("a").key("c"), vec![old]),
            (Filter::all().min_tries(2), vec![twice]),
            (Filter::all().error("returned").newest_first().limit(1), vec![new]),
        ] {
            assert_eq!(queue.list(filter).await.unwrap().iter().map(|job| job.id).collect::<Vec<_>>(), expected);
        }
    }

    async fn a_job_keeps_who_did_what_and_only_the_latest_of_very_many(place) {
        let queue = place.open_frozen().await;
        let (start, id) = (place.clock.now(), queue.acting_as("shop").push(VisitJob::new("a".into())).await.unwrap());
        place.clock.advance(HOUR);
        let operator = queue.acting_as("ada \"'\n");
        assert_eq!(operator.cancel(id).await.unwrap() + operator.relaunch(id).await.unwrap(), 2);
        queue.cancel(id).await.unwrap();
        let actions = record(&queue, id).await.actions;
        assert_eq!(
            actions.iter().map(|it| (it.kind, &*it.by, it.at)).collect::<Vec<_>>(),
            [(ActionKind::Pushed, "shop", start), (ActionKind::Cancelled, "ada \"'\n", start + HOUR), (ActionKind::Relaunched, "ada \"'\n", start + HOUR)]
        );
        for _ in 0..80 {
            operator.relaunch(id).await.unwrap();
            operator.cancel(id).await.unwrap();
        }
        let actions = record(&queue, id).await.actions;
        assert!((40..160).contains(&actions.len()) && actions.last().unwrap().kind == ActionKind::Cancelled);
    }
}
