//! Classes for sqlx's errors. A macro writes the same impls for each supported version.

use super::sqlstate;
use crate::classify::cause::Link;
use crate::classify::classify_by_link;
use crate::{Class, Classes, Classify};

const SQLSTATE_LENGTH: usize = 5;

const SQLITE_BUSY: u16 = 5;
const SQLITE_LOCKED: u16 = 6;
const SQLITE_INTERRUPT: u16 = 9;
const SQLITE_PROTOCOL: u16 = 15;

macro_rules! classify_version {
    ($sqlx:ident) => {
        classify_by_link!($sqlx::Error, |error: &$sqlx::Error| {
            use $sqlx::Error::{ColumnDecode, Decode, Encode, PoolTimedOut};
            match error {
                // The pool retries refused connections until it times out, and does not keep their
                // error.
                PoolTimedOut => Link::own(Class::Timeout | Class::Connect, None),
                // A value that ends early is an io `UnexpectedEof`, but no connection was lost.
                ColumnDecode { .. } | Decode(_) | Encode(_) => Link::own(Classes::NONE, None),
                _ => Link::own(Classes::NONE, None).inheriting(None),
            }
        });

        impl Classify for dyn $sqlx::error::DatabaseError {
            fn classes(&self) -> Classes {
                database_classes(self.code().as_deref(), self.message())
            }
        }
    };
}

#[cfg(feature = "sqlx-08")]
classify_version!(sqlx_core_08);
#[cfg(feature = "sqlx-09")]
classify_version!(sqlx_core);

/// Naming each driver's error type would link every driver. SQLite's codes have at most four
/// digits, so their length distinguishes them from five-character SQLSTATEs.
fn database_classes(code: Option<&str>, message: &str) -> Classes {
    match code {
        Some(code) if code.len() == SQLSTATE_LENGTH => sqlstate::classes(code, message),
        Some(code) => code.parse().map_or(Classes::NONE, sqlite_classes),
        // MySQL can reject a client before the handshake has enabled SQLSTATE codes.
        None => sqlstate::classes(sqlstate::GENERAL_ERROR, message),
    }
}

fn sqlite_classes(extended_code: u16) -> Classes {
    match extended_code & 0xff {
        SQLITE_BUSY | SQLITE_LOCKED | SQLITE_PROTOCOL => Class::Contention.into(),
        SQLITE_INTERRUPT => Class::Cancelled.into(),
        _ => Classes::NONE,
    }
}
