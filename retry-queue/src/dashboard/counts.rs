//! The queries that read many rows. Viewers share each answer for a time that grows with its cost.

use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant, SystemTime};

use moka::Expiry;
use moka::future::Cache;

use super::parameters::Parameters;
use super::problem::Result;
use super::selection::{self, FILTERS};
use crate::__operator::paused_kinds;
use crate::store::operator::activity::{Activity, CountActivity};
use crate::{Error, ErrorGroup, KindStats, Queue};

/// An answer lives this many times as long as it took, so each query takes a hundredth of one core.
const LIFE_PER_COST: u32 = 100;
const LONGEST_LIFE: Duration = Duration::from_secs(120);
const MAX_ANSWERS: u64 = 32;

#[derive(Clone)]
pub(super) struct Counted<T> {
    pub(super) value: T,
    pub(super) at: SystemTime,
    life: Duration,
}

pub(super) struct Counts {
    queue: Queue,
    /// Part of each key, so that an answer which was under way during a change is not shown after it.
    changes: AtomicU64,
    stats: Answers<(), Vec<KindStats>>,
    errors: Answers<Parameters, Arc<[ErrorGroup]>>,
    activity: Answers<CountActivity, Arc<Activity>>,
}

type Answers<K, T> = Cache<(u64, K), Counted<T>>;

struct ByCost;

impl<K, T> Expiry<K, Counted<T>> for ByCost {
    fn expire_after_create(&self, _: &K, answer: &Counted<T>, _: Instant) -> Option<Duration> {
        Some(answer.life)
    }

    fn expire_after_update(
        &self,
        _: &K,
        answer: &Counted<T>,
        _: Instant,
        _: Option<Duration>,
    ) -> Option<Duration> {
        Some(answer.life)
    }
}

fn answers<K, T>() -> Answers<K, T>
where
    K: Eq + Hash + Send + Sync + 'static,
    T: Clone + Send + Sync + 'static,
{
    let newest_stay = moka::policy::EvictionPolicy::lru();
    Cache::builder()
        .max_capacity(MAX_ANSWERS)
        .eviction_policy(newest_stay)
        .expire_after(ByCost)
        .build()
}

impl Counts {
    pub(super) fn new(queue: &Queue) -> Self {
        let changes = AtomicU64::new(0);
        Self {
            queue: queue.clone(),
            changes,
            stats: answers(),
            errors: answers(),
            activity: answers(),
        }
    }

    /// Whoever changed something wants to see the effect.
    pub(super) fn forget(&self) {
        self.changes.fetch_add(1, SeqCst);
    }

    pub(super) async fn stats(&self) -> Result<Counted<Vec<KindStats>>> {
        self.get(&self.stats, (), self.queue.stats()).await
    }

    pub(super) async fn errors(
        &self,
        parameters: &Parameters,
    ) -> Result<Counted<Arc<[ErrorGroup]>>> {
        let filter = selection::filter(parameters)?;
        let count = async { Ok(self.queue.errors(filter).await?.into()) };
        self.get(&self.errors, parameters.only(FILTERS), count).await
    }

    pub(super) async fn activity(&self, bars: CountActivity) -> Result<Counted<Arc<Activity>>> {
        let count = async { Ok(self.queue.store().run(bars).await?.into()) };
        self.get(&self.activity, bars, count).await
    }

    async fn get<K, T>(
        &self,
        answers: &Answers<K, T>,
        key: K,
        count: impl Future<Output = std::result::Result<T, Error>>,
    ) -> Result<Counted<T>>
    where
        K: Eq + Hash + Send + Sync + 'static,
        T: Clone + Send + Sync + 'static,
    {
        // A cheap query, so that an old answer does not hide a store that is down.
        paused_kinds(&self.queue).await?;
        let count = Box::pin(async {
            let (at, began) = (SystemTime::now(), Instant::now());
            let value = count.await?;
            Ok::<_, Error>(Counted {
                value,
                at,
                life: (LIFE_PER_COST * began.elapsed()).min(LONGEST_LIFE),
            })
        });
        let answer = answers.try_get_with((self.changes.load(SeqCst), key), count).await;
        Ok(answer.map_err(Arc::unwrap_or_clone)?)
    }
}
