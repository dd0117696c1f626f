//! The settings for opening a store.

use std::sync::Arc;

use crate::time::Clock;

/// The part of [`OpenOptions`](crate::OpenOptions) that concerns the database.
#[derive(Clone)]
pub(crate) struct StoreOptions {
    pub(crate) create: bool,
    /// `None` for the database's default: SQLite is upgraded, and PostgreSQL is not.
    pub(crate) upgrade: Option<bool>,
    pub(crate) migration: Migration,
    pub(crate) max_connections: usize,
    pub(crate) clock: Option<Clock>,
}

impl Default for StoreOptions {
    fn default() -> Self {
        Self {
            create: true,
            upgrade: None,
            migration: Migration::default(),
            max_connections: 8,
            clock: None,
        }
    }
}

/// The settings that only `retryctl migrate` uses.
#[derive(Clone, Default)]
pub struct Migration {
    /// Upgrade although workers hold leases.
    pub force: bool,
    /// Create the tables, even where no file may be created.
    pub creates_tables: bool,
    /// Return the script, and change nothing.
    pub only_script: bool,
    /// Called with the description of each step.
    pub progress: Option<Progress>,
}

type Progress = Arc<dyn Fn(&str) + Send + Sync>;
