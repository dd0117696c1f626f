//! A change that is held to what its preview counted.

use retry_queue::{Change, Changed, ErrorKind, Filter, ImportIds, JobId, Relaunch, State};

use super::monitor::{ReportJob, fill};
use crate::support::{DAY, HOUR, Log, record, state_and_tries};

fn tally(changed: &Changed) -> (u64, u64, u64) {
    (changed.count, changed.uncounted, changed.stale)
}

on_each_store! {
    async fn no_way_of_coming_to_match_makes_a_job_counted(place) {
        let queue = place.open_frozen().await;
        fill(&queue, &Log::default()).await;
        let removed = record(&queue, JobId::from(1)).await;
        queue.purge(removed.id).await.unwrap();
        place.clock.advance(HOUR);
        queue.cancel(JobId::from(4)).await.unwrap();
        let old = || Filter::all().older_than(HOUR);
        let preview = queue.preview(Change::Purge, old()).await.unwrap();
        assert_eq!(preview.count, 2);

        // Job 1 is imported, job 4 grows old, job 5 ends, and job 3 is relaunched and ends again.
        queue.import([removed], ImportIds::Keep).await.unwrap();
        queue.relaunch(JobId::from(3)).await.unwrap();
        queue.cancel(Filter::all()).await.unwrap();
        place.clock.advance(DAY);
        assert_eq!(tally(&queue.apply_counted(Change::Purge, old(), &preview).await.unwrap()), (1, 3, 1));
        let left = queue.list(Filter::all()).await.unwrap();
        assert_eq!(left.iter().map(|job| i64::from(job.id)).collect::<Vec<_>>(), [1, 3, 4, 5]);
    }

    async fn a_counted_job_is_cancelled_although_it_has_been_tried_since(place) {
        let queue = place.open().await;
        let id = queue.push(ReportJob::new("x".into())).await.unwrap();
        let preview = queue.preview(Change::Cancel, Filter::all()).await.unwrap();
        fill(&queue, &Log::default()).await;
        assert_eq!(tally(&queue.apply_counted(Change::Cancel, Filter::all(), &preview).await.unwrap()), (1, 2, 0));
        assert_eq!(state_and_tries(&queue, id).await, (State::Cancelled, 1));
    }

    async fn a_counted_relaunch_undoes_no_cancel_and_serves_once(place) {
        let queue = place.open_frozen().await;
        let mut ids = Vec::new();
        for _ in 0..2 {
            ids.push(queue.push_after(ReportJob::new("x".into()), DAY).await.unwrap());
        }
        let both = || Filter::all().ids(ids.clone());
        let preview = queue.preview(Relaunch::new(), both()).await.unwrap();
        queue.cancel(ids[0]).await.unwrap();
        assert_eq!(tally(&queue.apply_counted(Relaunch::new(), both(), &preview).await.unwrap()), (1, 0, 1));
        assert_eq!(record(&queue, ids[0]).await.state, State::Cancelled);

        fill(&queue, &Log::default()).await;
        assert_eq!(state_and_tries(&queue, ids[1]).await, (State::Retrying, 1));
        assert_eq!(tally(&queue.apply_counted(Relaunch::new(), both(), &preview).await.unwrap()), (0, 0, 2));
    }

    async fn a_spread_is_over_the_jobs_that_the_limit_takes(place) {
        let queue = place.open_frozen().await;
        place.add_dead_jobs(100).await;
        let preview = queue.preview(Relaunch::new(), Filter::all()).await.unwrap();
        queue.apply_counted(Relaunch::new().spread(4 * HOUR), Filter::all().limit(4), &preview).await.unwrap();
        assert_eq!(record(&queue, JobId::from(4)).await.due_at, Some(place.clock.now() + 3 * HOUR));
    }

    async fn a_count_holds_across_batches_and_only_a_preview_is_one(place) {
        let queue = place.open().await;
        place.add_dead_jobs(4500).await;
        let preview = queue.preview(Relaunch::new(), Filter::all()).await.unwrap();
        place.add_dead_jobs(2100).await;
        let applied = queue.apply_counted(Relaunch::new().spread(HOUR), Filter::all(), &preview).await.unwrap();
        assert_eq!(tally(&applied), (4500, 2100, 0));
        let error = queue.apply_counted(Change::Purge, Filter::all(), &applied).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidJob);
    }
}
