//! Walks the jobs that a change may touch, page by page.

use super::selection::{self, Selection};
use crate::error::Result;
use crate::store::sql::statements;
use crate::store::{Access, Operation, Plan, Store, Transaction};
use crate::time::Micros;
use crate::{Change, Filter, JobId};

statements!(HIGHEST_ID);

const PAGE: u32 = 2000;

#[derive(Clone)]
pub(crate) struct Scan {
    /// Its `limit` is left to the caller.
    filter: Filter,
    change: Change,
    is_over: bool,
}

pub(crate) struct Page {
    /// Each with its kind.
    pub(crate) jobs: Vec<(JobId, String)>,
    pub(crate) now: Micros,
    /// No later page goes beyond it, so that jobs which are pushed meanwhile are not chased.
    pub(crate) highest: JobId,
}

impl Scan {
    pub(crate) fn new(filter: &Filter, change: &Change) -> Self {
        Self { filter: filter.clone().limit(PAGE), change: change.clone(), is_over: false }
    }

    pub(crate) async fn next(&mut self, store: &Store) -> Result<Option<Page>> {
        if self.is_over {
            return Ok(None);
        }
        super::causes::prepare(store, &self.filter).await?;
        let page = store.run(self.clone()).await?;
        (self.filter.after, self.filter.up_to) =
            (page.jobs.last().map(|job| job.0), Some(page.highest));
        self.is_over = page.jobs.len() < PAGE as usize;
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
        Ok(Page { jobs: selection.rows(tx, "id, kind").await?, now: tx.now(), highest })
    }
}
