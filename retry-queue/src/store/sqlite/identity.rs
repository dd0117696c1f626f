//! Notices that the file has been deleted or replaced. SQLite would go on writing to the old one.

use std::path::{Path, PathBuf};

use crate::error::{Error, ErrorKind, FileReplaced, Result};

/// The paths of the database and its write-ahead log, with the device and inode that each had when
/// the connection was made.
pub(super) struct Identity([(PathBuf, Option<(u64, u64)>); 2]);

impl Identity {
    pub(super) fn of(path: &Path) -> Self {
        let database = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let mut log = database.clone().into_os_string();
        log.push("-wal");
        Self([database, log.into()].map(|path| {
            let file = file_at(&path);
            (path, file)
        }))
    }

    pub(super) fn check(&self) -> Result<()> {
        let Some((path, _)) =
            self.0.iter().find(|(path, file)| file.is_some() && file_at(path) != *file)
        else {
            return Ok(());
        };
        let message = format!(
            "{} was deleted or replaced while the queue had it open; open the queue again",
            path.display()
        );
        Err(Error::new(ErrorKind::Storage, message).caused_by(FileReplaced))
    }
}

/// The file's device and inode. This must not open the file, because closing any handle to it would
/// release SQLite's locks.
#[cfg(unix)]
fn file_at(path: &Path) -> Option<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;

    path.metadata().ok().map(|file| (file.dev(), file.ino()))
}

/// Windows lets nobody remove a file that SQLite has open.
#[cfg(not(unix))]
fn file_at(_: &Path) -> Option<(u64, u64)> {
    None
}
