//! Walks the jobs that a change may touch, page by page.

use super::selection::{self, Selection};
use crate::error::Result;
use crate::store::sql::{row, statements};
use crate::store::{Access, Operation, Plan, Store, Transaction};
use crate::time::Micros;
use crate::{Change, Filter, JobId};

statements!(HIGHEST_ID);

/// A page is changed in one transaction, which must be short.
const PAGE_TO_CHANGE: u32 = 2000;
const PAGE_TO_COUNT: u32 = 200_000;

#[derive(Clone)]
pub(crate) struct Scan {
    /// Its `limit` is left to the caller.
    filter: Filter,
    change: Change,
    is_over: bool,
}

row! {
    pub(crate) struct Found {
        pub(crate) id: JobId,
        pub(crate) kind: String,
        pub(crate) version: i64,
        pub(crate) is_finished: bool,
        pub(crate) is_unique: bool,
    }
}

pub(crate) struct Page {
    pub(crate) jobs: Vec<Found>,
    pub(crate) now: Micros,
    /// The highest id when the scan began. No later page goes beyond it, so that jobs pushed
    /// meanwhile are left alone.
    pub(crate) highest: JobId,
}

impl Scan {
    pub(crate) fn new(filter: &Filter, change: &Change) -> Self {
        Self {
            filter: filter.clone().limit(PAGE_TO_CHANGE),
            change: change.clone(),
            is_over: false,
        }
    }

    pub(crate) fn for_counting(filter: &Filter, change: &Change) -> Self {
        Self { filter: filter.clone().limit(PAGE_TO_COUNT), ..Self::new(filter, change) }
    }

    pub(crate) async fn next(&mut self, store: &Store) -> Result<Option<Page>> {
        if self.is_over {
            return Ok(None);
        }
        super::causes::prepare(store, &self.filter).await?;
        let page = store.run(self.clone()).await?;
        (self.filter.after, self.filter.up_to) =
            (page.jobs.last().map(|job| job.id), Some(page.highest));
        self.is_over = u32::try_from(page.jobs.len()).ok() < self.filter.limit;
        Ok(Some(page))
    }

    pub(crate) fn is_over(&self) -> bool {
        self.is_over
    }
}

impl Operation for Scan {
    type Output = Page;

    const ACCESS: Access = Access::Read;

    fn plan(&self) -> Plan {
        selection::plan(&self.filter)
    }

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Page> {
        let highest = match self.filter.up_to {
            Some(highest) => highest,
            None => tx.query(HIGHEST_ID, &[]).await?.swap_remove(0),
        };
        let mut selection = Selection::new(tx, &self.filter).await?;
        selection.only_eligible(&self.change, self.filter.ids.is_some());
        let columns = "id, kind, version, finished_at IS NOT NULL, unique_value IS NOT NULL";
        Ok(Page { jobs: selection.rows(tx, columns).await?, now: tx.now(), highest })
    }
}
