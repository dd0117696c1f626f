//! Caches the queries that read many rows. Viewers share each answer for a time that grows with the
//! query's cost.

use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant, SystemTime};

use moka::future::Cache;

use super::parameters::Parameters;
use super::problem::Result;
use super::selection::{self, FILTERS, Listing, Paging};
use crate::__operator::{self, KeyStats, paused_kinds};
use crate::store::operator::survey::{Survey, TakeSurvey};
use crate::{Error, ErrorGroup, KindStats, Queue};

/// How often a page refreshes itself.
pub(super) const REFRESH: Duration = Duration::from_secs(2);
/// The age by which a figure should be replaced on the screen: ten seconds, less half a second for
/// the page to arrive.
const MAX_AGE: Duration = Duration::from_millis(9500);
const MAX_ANSWERS: u64 = 32;

/// How long an answer is shared, from the end of its query.
fn cache_lifetime(cost: Duration) -> Duration {
    // Spend at most 1% of the time on a cheap query, but leave time for the next query to end
    // before this answer reaches `MAX_AGE`.
    let wanted = (100 * cost).min(MAX_AGE.saturating_sub(2 * cost));
    // If the query is too slow for that, let the figures get older, so that the dashboard does not
    // slow the workers down.
    wanted.max(3 * cost)
}

/// When an answer's query began, and for how long it is shared.
#[derive(Clone, Copy)]
pub(super) struct Age {
    pub(super) at: SystemTime,
    began: Instant,
    expires: Instant,
}

impl Age {
    pub(super) fn elapsed(self) -> Duration {
        self.began.elapsed()
    }

    /// When a page with this answer should refresh. A costly answer is replaced as soon as it expires.
    pub(super) fn refresh(self) -> Duration {
        let left =
            self.expires.saturating_duration_since(Instant::now()) + Duration::from_millis(20);
        if self.expires - self.began > 2 * REFRESH { left.min(REFRESH) } else { REFRESH }
    }
}

pub(super) struct Answer<T> {
    pub(super) value: T,
    pub(super) age: Age,
}

type Shared<T> = Result<Arc<Answer<T>>>;

struct Answers<K, T>(Cache<(u64, K), Arc<Answer<T>>>);

struct UntilExpiry;

impl<K, T> moka::Expiry<K, Arc<Answer<T>>> for UntilExpiry {
    fn expire_after_create(
        &self,
        _: &K,
        answer: &Arc<Answer<T>>,
        now: Instant,
    ) -> Option<Duration> {
        Some(answer.age.expires.saturating_duration_since(now))
    }

    fn expire_after_update(
        &self,
        key: &K,
        answer: &Arc<Answer<T>>,
        now: Instant,
        _: Option<Duration>,
    ) -> Option<Duration> {
        self.expire_after_create(key, answer, now)
    }
}

impl<K: Eq + Hash + Send + Sync + 'static, T: Send + Sync + 'static> Default for Answers<K, T> {
    fn default() -> Self {
        let lru = moka::policy::EvictionPolicy::lru();
        let cache = Cache::builder().max_capacity(MAX_ANSWERS).eviction_policy(lru);
        Self(cache.expire_after(UntilExpiry).build())
    }
}

pub(super) struct Counts {
    queue: Queue,
    /// The number of changes made. It is part of each cache key, so that a query which was running
    /// during a change is not shown after it.
    changes: AtomicU64,
    survey: Answers<(), Survey>,
    stats: Answers<(), Vec<KindStats>>,
    errors: Answers<Parameters, Vec<ErrorGroup>>,
    keys: Answers<Parameters, Vec<KeyStats>>,
    listings: Answers<Parameters, Listing>,
}

impl Counts {
    pub(super) fn new(queue: &Queue) -> Self {
        let (changes, survey, stats, errors, keys, listings) = Default::default();
        Self { queue: queue.clone(), changes, survey, stats, errors, keys, listings }
    }

    /// Invalidates the cached answers, so that someone who made a change sees its effect.
    pub(super) fn invalidate(&self) {
        self.changes.fetch_add(1, SeqCst);
    }

    /// The figures for all pages, from one query, so that the pages agree with each other.
    pub(super) async fn survey(&self) -> Shared<Survey> {
        self.get(&self.survey, (), self.queue.store().run(TakeSurvey)).await
    }

    /// The counts alone, for the API and the metrics, which need no chart and no causes.
    pub(super) async fn stats(&self) -> Shared<Vec<KindStats>> {
        self.get(&self.stats, (), self.queue.stats()).await
    }

    pub(super) async fn errors(&self, parameters: &Parameters) -> Shared<Vec<ErrorGroup>> {
        let count = self.queue.errors(selection::filter(parameters)?);
        self.get(&self.errors, parameters.only(&FILTERS), count).await
    }

    pub(super) async fn keys(&self, parameters: &Parameters) -> Shared<Vec<KeyStats>> {
        let (key, limit) = (parameters.all("key").next(), selection::page_size(parameters)?);
        self.get(&self.keys, parameters.clone(), __operator::keys(&self.queue, key, limit)).await
    }

    pub(super) async fn listing(&self, parameters: &Parameters) -> Shared<Listing> {
        let list = Paging::read(parameters)?.list_or_last(&self.queue);
        self.get(&self.listings, parameters.clone(), list).await
    }

    async fn get<K: Eq + Hash + Send + Sync + 'static, T: Send + Sync + 'static>(
        &self,
        Answers(answers): &Answers<K, T>,
        key: K,
        query: impl Future<Output = std::result::Result<T, Error>>,
    ) -> Shared<T> {
        // Run a cheap query first, so that a cached answer does not hide a store that is down.
        paused_kinds(&self.queue).await?;
        let query = Box::pin(async {
            let (at, began) = (SystemTime::now(), Instant::now());
            let value = query.await?;
            let age = Age { at, began, expires: Instant::now() + cache_lifetime(began.elapsed()) };
            Ok::<_, Error>(Arc::new(Answer { value, age }))
        });
        let answer = answers.try_get_with((self.changes.load(SeqCst), key), query).await;
        Ok(answer.map_err(Arc::unwrap_or_clone)?)
    }
}

#[test]
fn a_figure_that_takes_under_two_seconds_is_replaced_within_ten() {
    for cost in (0..1900).map(Duration::from_millis) {
        assert!(cost + cache_lifetime(cost) + cost <= MAX_AGE, "{cost:?}");
    }
    assert_eq!(cache_lifetime(Duration::from_secs(20)), Duration::from_secs(60));
}
