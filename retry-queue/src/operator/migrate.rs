//! What `retryctl migrate` asks of `open`.

use std::ffi::OsStr;

use crate::Error;
pub use crate::store::format::Outcome;
pub use crate::store::options::Migration;
use crate::store::{Store, StoreOptions};

/// Creates the tables in an empty database, but no file.
pub async fn migrate(location: &OsStr, migration: Migration) -> Result<Outcome, Error> {
    let migration = Migration { creates_tables: true, ..migration };
    let options =
        StoreOptions { create: false, upgrade: Some(true), migration, ..StoreOptions::default() };
    Ok(Store::open(location, &options).await?.outcome)
}
