//! The lines of a whole export that are not jobs.

use serde::{Deserialize, Serialize};

use super::store::paused_kinds;
use crate::store::import::CheckImport;
use crate::store::jobs::check_label;
use crate::store::schedules::{AllSchedules, StoredSchedule};
use crate::{Error, ImportIds, JobId, JobRecord, Queue};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Setting {
    Paused(String),
    Schedule(StoredSchedule),
}

pub async fn settings(queue: &Queue) -> Result<Vec<Setting>, Error> {
    let paused = paused_kinds(queue).await?.into_iter().map(Setting::Paused);
    Ok(paused
        .chain(queue.store().run(AllSchedules).await?.into_iter().map(Setting::Schedule))
        .collect())
}

impl Setting {
    pub fn check(&self) -> Result<(), Error> {
        match self {
            Self::Paused(kind) => check_label("name", kind),
            Self::Schedule(it) => check_label("name", &it.kind).and(check_label("line", &it.line)),
        }
    }
}

/// As [`Queue::import`], with the settings in the same transaction. A dry run returns no ids.
pub async fn import(
    queue: &Queue,
    records: impl IntoIterator<Item = JobRecord>,
    settings: Vec<Setting>,
    ids: ImportIds,
    is_dry_run: bool,
) -> Result<Vec<JobId>, Error> {
    let mut import = queue.prepare_import(records, ids)?;
    for setting in settings {
        match setting {
            Setting::Paused(kind) => import.paused.push(kind),
            Setting::Schedule(schedule) => import.schedules.push(schedule),
        }
    }
    if is_dry_run {
        return queue.store().run(CheckImport(import)).await.map(|()| Vec::new());
    }
    queue.store().run(import).await
}
