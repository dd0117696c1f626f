//! Named statements, their parameters and their rows.
//!
//! Each folder keeps its SQL in `sqlite.sql` and `postgres.sql`, and in `common.sql` where one text serves
//! both. A statement runs from its `-- name:` line to the next.
//!
//! On PostgreSQL a batch finds its rows through a subquery for each `ctid`, and not through a join. The planner
//! may believe a queue's table to be empty, and would then go through the whole batch for each of its rows.

use crate::error::{Error, ErrorKind, Result};
use crate::{JobId, State};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    #[cfg_attr(not(feature = "sqlite"), allow(dead_code))]
    Sqlite,
    #[cfg_attr(not(feature = "postgres"), allow(dead_code))]
    Postgres,
}

/// One statement, as each database needs it. Parameters are `$1`, `$2` and so on in both.
#[derive(Clone, Copy)]
pub(crate) struct Statement<'a> {
    sqlite: &'a str,
    postgres: &'a str,
}

impl<'a> Statement<'a> {
    /// Called in a constant, so that a missing statement is a compile error.
    pub(super) const fn named(name: &str, [sqlite, postgres, common]: [&'a str; 3]) -> Self {
        match (section(sqlite, name), section(postgres, name), section(common, name)) {
            (Some(sqlite), Some(postgres), None) => Self { sqlite, postgres },
            (None, None, Some(both)) => Self::of_text(both),
            _ => panic!("a statement must be in `common.sql`, or in both of the other files"),
        }
    }

    /// For a statement that is assembled from a filter, or that only one database has.
    pub(super) const fn of_text(text: &'a str) -> Self {
        Self { sqlite: text, postgres: text }
    }

    pub(super) fn text(self, dialect: Dialect) -> &'a str {
        match dialect {
            Dialect::Sqlite => self.sqlite,
            Dialect::Postgres => self.postgres,
        }
    }
}

/// Makes a constant of each of these statements. They are read from the `.sql` files beside the
/// calling file, `from` those of another folder, or `in` one named file.
macro_rules! statements {
    (in $file:literal: $($name:ident),* $(,)?) => {$(
        const $name: $crate::store::sql::Statement<'static> =
            $crate::store::sql::Statement::named(stringify!($name), ["", "", include_str!($file)]);
    )*};
    (from $folder:literal: $($name:ident),* $(,)?) => {$(
        const $name: $crate::store::sql::Statement<'static> = $crate::store::sql::Statement::named(
            stringify!($name),
            [
                include_str!(concat!($folder, "/sqlite.sql")),
                include_str!(concat!($folder, "/postgres.sql")),
                include_str!(concat!($folder, "/common.sql")),
            ],
        );
    )*};
    ($($name:ident),* $(,)?) => {$(
        const $name: $crate::store::sql::Statement<'static> = $crate::store::sql::Statement::named(
            stringify!($name),
            [include_str!("sqlite.sql"), include_str!("postgres.sql"), include_str!("common.sql")],
        );
    )*};
}
pub(super) use statements;

/// The text of `file` between the line `-- name: NAME` and the next such line.
pub(super) const fn section<'a>(mut file: &'a str, name: &str) -> Option<&'a str> {
    const MARK: &str = "-- name: ";
    while let Some(start) = find(file, MARK) {
        let rest = file.split_at(start + MARK.len()).1;
        let Some(line_end) = find(rest, "\n") else { break };
        let (heading, body) = rest.split_at(line_end);
        let heading = heading.trim_ascii();
        if heading.len() == name.len() && find(heading, name).is_some() {
            let Some(end) = find(body, MARK) else { return Some(body.trim_ascii()) };
            return Some(body.split_at(end).0.trim_ascii());
        }
        file = body;
    }
    None
}

/// `str::find`, which cannot be called in a constant.
const fn find(text: &str, part: &str) -> Option<usize> {
    let (text, part) = (text.as_bytes(), part.as_bytes());
    let (mut start, mut matched) = (0, 0);
    while matched < part.len() && start + matched < text.len() {
        if text[start + matched] == part[matched] {
            matched += 1;
        } else {
            (start, matched) = (start + 1, 0);
        }
    }
    if matched == part.len() { Some(start) } else { None }
}

/// A parameter.
pub(crate) enum Value<'a> {
    Int(Option<i64>),
    Text(Option<std::borrow::Cow<'a, str>>),
    /// An array on PostgreSQL, and JSON on SQLite.
    Ints(Vec<i64>),
    Texts(Vec<&'a str>),
}

impl Value<'_> {
    pub(super) fn ids(ids: impl IntoIterator<Item = JobId>) -> Self {
        Self::Ints(ids.into_iter().map(i64::from).collect())
    }
}

macro_rules! parameters {
    ($($type:ty => $variant:ident),*) => {$(
        impl<'a> From<$type> for Value<'a> {
            fn from(value: $type) -> Self {
                Some(value).into()
            }
        }

        impl<'a> From<Option<$type>> for Value<'a> {
            fn from(value: Option<$type>) -> Self {
                Self::$variant(value.map(Into::into))
            }
        }
    )*};
}

parameters!(i64 => Int, i16 => Int, u32 => Int, bool => Int, JobId => Int, &'a str => Text, String => Text);

impl<'a> From<&'a String> for Value<'a> {
    fn from(text: &'a String) -> Self {
        text.as_str().into()
    }
}

impl<'a> From<&'a Option<String>> for Value<'a> {
    fn from(text: &'a Option<String>) -> Self {
        text.as_deref().into()
    }
}

impl From<usize> for Value<'_> {
    fn from(count: usize) -> Self {
        i64::try_from(count).unwrap_or(i64::MAX).into()
    }
}

impl From<State> for Value<'_> {
    fn from(state: State) -> Self {
        state.as_str().into()
    }
}

/// An array of [`Value`]s.
macro_rules! values {
    ($($value:expr),* $(,)?) => { [$($crate::store::sql::Value::from($value)),*] };
}
pub(super) use values;

/// A row as the driver gives it, read from left to right.
pub(crate) trait Cells {
    fn next_int(&mut self) -> Result<Option<i64>>;
    fn next_text(&mut self) -> Result<Option<String>>;
}

/// What is read from one or more columns in a row.
pub(crate) trait FromRow: Sized + Send {
    fn read(cells: &mut impl Cells) -> Result<Self>;
}

pub(super) fn corrupt_value() -> Error {
    Error::new(ErrorKind::Storage, "the store holds a value that retry-queue never wrote")
}

macro_rules! columns {
    ($($type:ty: $next:ident, $convert:expr;)*) => {$(
        impl FromRow for Option<$type> {
            fn read(cells: &mut impl Cells) -> Result<Self> {
                cells.$next()?.map(|cell| $convert(cell).ok_or_else(corrupt_value)).transpose()
            }
        }

        impl FromRow for $type {
            fn read(cells: &mut impl Cells) -> Result<Self> {
                Option::<Self>::read(cells)?.ok_or_else(corrupt_value)
            }
        }
    )*};
}

columns! {
    i64: next_int, Some;
    i16: next_int, |number| i16::try_from(number).ok();
    u64: next_int, |number| u64::try_from(number).ok();
    usize: next_int, |number| usize::try_from(number).ok();
    // A count of tries saturates at `u32::MAX`, the largest that the API can show.
    u32: next_int, |number: i64| Some(u32::try_from(number.max(0)).unwrap_or(u32::MAX));
    bool: next_int, |number| Some(number != 0);
    JobId: next_int, |number| Some(JobId(number));
    String: next_text, Some;
    State: next_text, |name: String| State::named(&name);
}

macro_rules! tuples {
    ($(($($part:ident),*))*) => {$(
        impl<$($part: FromRow),*> FromRow for ($($part,)*) {
            fn read(cells: &mut impl Cells) -> Result<Self> {
                Ok(($($part::read(cells)?,)*))
            }
        }
    )*};
}

tuples!((A, B)(A, B, C)(A, B, C, D));

/// For a statement whose rows are not read.
impl FromRow for () {
    fn read(_: &mut impl Cells) -> Result<Self> {
        Ok(())
    }
}

/// Declares a struct whose fields are a statement's columns, in order.
macro_rules! row {
    ($(#[$attribute:meta])* $visibility:vis struct $name:ident {
        $($(#[$field_attribute:meta])* $field_visibility:vis $field:ident: $type:ty,)*
    }) => {
        $(#[$attribute])*
        $visibility struct $name {
            $($(#[$field_attribute])* $field_visibility $field: $type,)*
        }

        impl $name {
            /// The fields' names, for a statement that is assembled.
            #[allow(dead_code)]
            const COLUMNS: &str = stringify!($($field),*);
        }

        impl $crate::store::sql::FromRow for $name {
            fn read(cells: &mut impl $crate::store::sql::Cells) -> $crate::error::Result<Self> {
                Ok(Self { $($field: $crate::store::sql::FromRow::read(cells)?,)* })
            }
        }
    };
}
pub(super) use row;
