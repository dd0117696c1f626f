//! What `retryctl migrate` asks of `open`.

use std::ffi::OsStr;

use crate::store::Store;
pub use crate::store::format::{Migration, Outcome};
use crate::{Error, OpenOptions};

/// Creates the tables in an empty database, but no file.
pub async fn migrate(location: &OsStr, migration: Migration) -> Result<Outcome, Error> {
    let migration = Migration { creates_tables: true, ..migration };
    let options = OpenOptions { migration, ..OpenOptions::new().create(false).upgrade(true) };
    Ok(Store::open(location, &options).await?.outcome)
}
