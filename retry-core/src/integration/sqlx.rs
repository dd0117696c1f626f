use sqlx_core::error::{DatabaseError, Error};

use super::sqlstate;
use crate::classify::cause::Link;
use crate::classify::classify_by_link;
use crate::{Class, Classes, Classify};

const SQLSTATE_LENGTH: usize = 5;

const SQLITE_BUSY: u16 = 5;
const SQLITE_LOCKED: u16 = 6;
const SQLITE_INTERRUPT: u16 = 9;
const SQLITE_PROTOCOL: u16 = 15;

classify_by_link!(Error, link);

fn link(error: &Error) -> Link<'_> {
    let link = Link::own(Classes::NONE, None);
    match error {
        // The pool swallows refused connections until its time is up, and keeps no cause.
        Error::PoolTimedOut => Link::own(Class::Timeout | Class::Connect, None),
        // A value that ends early is an io `UnexpectedEof`, but no connection was lost.
        Error::ColumnDecode { .. } | Error::Decode(_) | Error::Encode(_) => link,
        _ => link.inheriting(None),
    }
}

impl Classify for dyn DatabaseError {
    fn classes(&self) -> Classes {
        // Naming each driver's error type would link every driver. SQLite's codes are numbers of
        // at most four digits, so the length tells them from the others'.
        match self.code() {
            Some(code) if code.len() == SQLSTATE_LENGTH => sqlstate::classes(&code, self.message()),
            Some(code) => code.parse().map_or(Classes::NONE, sqlite_classes),
            None => Classes::NONE,
        }
    }
}

fn sqlite_classes(extended_code: u16) -> Classes {
    match extended_code & 0xff {
        SQLITE_BUSY | SQLITE_LOCKED | SQLITE_PROTOCOL => Class::Contention.into(),
        SQLITE_INTERRUPT => Class::Cancelled.into(),
        _ => Classes::NONE,
    }
}
