//! Values and rows of the statements that both databases share.
//!
//! A shared statement is written in PostgreSQL's dialect, and the SQLite store translates it.

use std::sync::Arc;

use crate::error::{Error, ErrorKind, Result};
use crate::{JobId, State};

#[derive(Clone, Copy)]
pub(crate) enum Dialect {
    Sqlite,
    #[cfg(feature = "postgres")]
    Postgres,
}

pub(crate) enum Value<'a> {
    Int(Option<i64>),
    Text(Option<&'a str>),
    /// Text that was made for this statement.
    Json(Option<String>),
    Ints(Vec<i64>),
    Texts(Vec<&'a str>),
}

impl Value<'_> {
    pub(super) fn ids(ids: impl IntoIterator<Item = JobId>) -> Self {
        Self::Ints(ids.into_iter().map(i64::from).collect())
    }
}

impl From<i64> for Value<'_> {
    fn from(number: i64) -> Self {
        Self::Int(Some(number))
    }
}

impl From<usize> for Value<'_> {
    fn from(count: usize) -> Self {
        i64::try_from(count).unwrap_or(i64::MAX).into()
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(Some(text))
    }
}

#[derive(Default)]
pub(crate) enum Cell {
    #[default]
    Null,
    Int(i64),
    Text(String),
}

pub(crate) struct Row {
    pub(super) columns: Arc<[String]>,
    pub(super) cells: Vec<Cell>,
}

impl Row {
    /// Takes a column's value out of the row.
    pub(super) fn take<T: FromCell>(&mut self, column: &str) -> Result<T> {
        let position = self.columns.iter().position(|name| name == column);
        let cell = position.map(|position| std::mem::take(&mut self.cells[position]));
        cell.and_then(T::from_cell).ok_or_else(|| {
            let message =
                format!("the column `{column}` holds a value that retry-queue never wrote");
            Error::new(ErrorKind::Storage, message)
        })
    }
}

/// One column of every row.
pub(super) fn column<T: FromCell>(rows: Vec<Row>, column: &str) -> Result<Vec<T>> {
    rows.into_iter().map(|mut row| row.take(column)).collect()
}

pub(super) trait FromCell: Sized {
    fn from_cell(cell: Cell) -> Option<Self>;
}

impl<T: FromCell> FromCell for Option<T> {
    fn from_cell(cell: Cell) -> Option<Self> {
        match cell {
            Cell::Null => Some(None),
            cell => T::from_cell(cell).map(Some),
        }
    }
}

macro_rules! from_cell {
    ($($type:ty: $pattern:pat => $value:expr;)*) => {$(
        impl FromCell for $type {
            fn from_cell(cell: Cell) -> Option<Self> {
                let $pattern = cell else { return None };
                $value
            }
        }
    )*};
}

from_cell! {
    i64: Cell::Int(number) => Some(number);
    u64: Cell::Int(number) => number.try_into().ok();
    usize: Cell::Int(number) => number.try_into().ok();
    // A count of tries stops at the largest that the API can show.
    u32: Cell::Int(number) => Some(number.max(0).try_into().unwrap_or(Self::MAX));
    bool: Cell::Int(number) => Some(number != 0);
    JobId: Cell::Int(number) => Some(Self(number));
    String: Cell::Text(text) => Some(text);
    State: Cell::Text(name) => Self::named(&name);
}
