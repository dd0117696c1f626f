//! Parameters and rows for the SQL that both databases share.

use crate::error::{Error, ErrorKind, Result};
use crate::{JobId, State};

#[derive(Clone, Copy)]
pub(crate) enum Dialect {
    Sqlite,
    #[cfg(feature = "postgres")]
    Postgres,
}

pub(crate) enum Parameter {
    Int(i64),
    Text(String),
    Ints(Vec<i64>),
    Texts(Vec<String>),
}

/// Collects a statement's values. Each method returns the SQL that stands for its value.
pub(crate) struct Parameters {
    dialect: Dialect,
    pub(super) values: Vec<Parameter>,
}

impl Parameters {
    pub(super) fn new(dialect: Dialect) -> Self {
        Self { dialect, values: Vec::new() }
    }

    pub(super) fn int(&mut self, value: i64) -> String {
        self.bind(Parameter::Int(value))
    }

    pub(super) fn text(&mut self, value: &str) -> String {
        self.bind(Parameter::Text(value.to_owned()))
    }

    /// A condition: the job has one of these ids.
    pub(super) fn id_among(&mut self, ids: impl IntoIterator<Item = JobId>) -> String {
        self.among("id", Parameter::Ints(ids.into_iter().map(i64::from).collect()))
    }

    /// A condition: the column holds one of these texts.
    pub(super) fn text_among(&mut self, column: &str, texts: &[impl AsRef<str>]) -> String {
        // No stored text has a NUL, and PostgreSQL would refuse to compare with one.
        let texts = texts.iter().map(AsRef::as_ref).filter(|text| !text.contains('\0'));
        self.among(column, Parameter::Texts(texts.map(str::to_owned).collect()))
    }

    /// A condition: the job has this tag.
    pub(super) fn has_tag(&mut self, tag: &str) -> String {
        if tag.contains('\0') {
            return "FALSE".to_owned();
        }
        let tag = self.text(tag);
        match self.dialect {
            Dialect::Sqlite => format!("id IN (SELECT job FROM retry_tags WHERE tag = {tag})"),
            #[cfg(feature = "postgres")]
            Dialect::Postgres => format!("tags IS NOT NULL AND tags::jsonb ? {tag}"),
        }
    }

    fn among(&mut self, column: &str, list: Parameter) -> String {
        let list = self.bind(list);
        match self.dialect {
            Dialect::Sqlite => format!("{column} IN (SELECT value FROM json_each({list}))"),
            #[cfg(feature = "postgres")]
            Dialect::Postgres => format!("{column} = ANY({list})"),
        }
    }

    fn bind(&mut self, value: Parameter) -> String {
        self.values.push(value);
        match self.dialect {
            Dialect::Sqlite => format!("?{}", self.values.len()),
            #[cfg(feature = "postgres")]
            Dialect::Postgres => format!("${}", self.values.len()),
        }
    }
}

pub(crate) enum Cell {
    Null,
    Int(i64),
    Text(String),
}

/// A row, read from left to right.
pub(crate) struct Row(std::vec::IntoIter<Cell>);

impl FromIterator<Cell> for Row {
    fn from_iter<I: IntoIterator<Item = Cell>>(cells: I) -> Self {
        Self(Vec::from_iter(cells).into_iter())
    }
}

impl Row {
    pub(super) fn optional_int(&mut self) -> Option<i64> {
        match self.0.next()? {
            Cell::Int(value) => Some(value),
            Cell::Null | Cell::Text(_) => None,
        }
    }

    pub(super) fn optional_text(&mut self) -> Option<String> {
        match self.0.next()? {
            Cell::Text(value) => Some(value),
            Cell::Null | Cell::Int(_) => None,
        }
    }

    pub(super) fn int(&mut self) -> i64 {
        self.optional_int().unwrap_or_default()
    }

    pub(super) fn count<N: TryFrom<i64> + Default>(&mut self) -> N {
        self.int().try_into().unwrap_or_default()
    }

    pub(super) fn flag(&mut self) -> bool {
        self.int() != 0
    }

    pub(super) fn id(&mut self) -> JobId {
        JobId(self.int())
    }

    pub(super) fn text(&mut self) -> String {
        self.optional_text().unwrap_or_default()
    }

    pub(super) fn state(&mut self) -> Result<State> {
        let name = self.text();
        State::named(&name).ok_or_else(|| {
            Error::new(ErrorKind::Storage, format!("a job has the unknown state {name:?}"))
        })
    }
}
