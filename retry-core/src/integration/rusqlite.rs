use rusqlite::{Error, ErrorCode, ffi};

use crate::classify::cause::Link;
use crate::classify::classify_by_link;
use crate::{Class, Classes, Classify};

classify_by_link!(Error, link);

fn link(error: &Error) -> Link<'_> {
    let link = Link::own(Classes::NONE, None);
    match error {
        // A value that ends early is an io `UnexpectedEof`, but no connection was lost.
        Error::FromSqlConversionFailure(..) | Error::ToSqlConversionFailure(_) => link,
        _ => link.inheriting(None),
    }
}

impl Classify for ffi::Error {
    crate::__downcast_method!();

    fn classes(&self) -> Classes {
        match self.code {
            ErrorCode::DatabaseBusy
            | ErrorCode::DatabaseLocked
            | ErrorCode::FileLockingProtocolFailed => Class::Contention.into(),
            ErrorCode::OperationInterrupted => Class::Cancelled.into(),
            _ => Classes::NONE,
        }
    }
}
