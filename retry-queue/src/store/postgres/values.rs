//! Parameters and rows in the driver's types.

use tokio_postgres::Row;
use tokio_postgres::types::{ToSql, Type};

use super::error::OrStorageError;
use crate::error::Result;
use crate::store::sql::{Cells, FromRow, Value};

pub(super) type Typed<'a> = (Box<dyn ToSql + Send + Sync + 'a>, Type);

pub(super) fn typed<'a>(value: &'a Value<'_>) -> Typed<'a> {
    match value {
        Value::Int(number) => (Box::new(number), Type::INT8),
        Value::Text(text) => (Box::new(text.as_deref()), Type::TEXT),
        Value::Ints(list) => (Box::new(list), Type::INT8_ARRAY),
        Value::Texts(list) => (Box::new(list), Type::TEXT_ARRAY),
    }
}

/// Each column of `rows`, which are not empty, as an array.
pub(super) fn arrays<'a, const N: usize>(
    rows: &'a [[Value<'_>; N]],
) -> impl Iterator<Item = Typed<'a>> {
    (0..N).map(|column| -> Typed<'a> {
        let values = rows.iter().map(|row| &row[column]);
        if matches!(rows[0][column], Value::Int(_)) {
            let numbers =
                values.map(|value| if let Value::Int(number) = value { *number } else { None });
            return (Box::new(numbers.collect::<Vec<_>>()), Type::INT8_ARRAY);
        }
        let texts =
            values.map(|value| if let Value::Text(text) = value { text.as_deref() } else { None });
        (Box::new(texts.collect::<Vec<_>>()), Type::TEXT_ARRAY)
    })
}

/// Roughly how much a row adds to a statement.
pub(super) fn bytes(row: &[Value<'_>]) -> usize {
    row.iter()
        .map(|value| if let Value::Text(Some(text)) = value { text.len() + 4 } else { 12 })
        .sum()
}

pub(super) fn read<R: FromRow>(row: &Row) -> Result<R> {
    R::read(&mut RowCells(row, 0..))
}

struct RowCells<'a>(&'a Row, std::ops::RangeFrom<usize>);

impl Cells for RowCells<'_> {
    fn next_int(&mut self) -> Result<Option<i64>> {
        let (row, at) = (self.0, self.1.next().unwrap_or_default());
        match *row.columns()[at].type_() {
            Type::BOOL => row.try_get::<_, Option<bool>>(at).map(|cell| cell.map(i64::from)),
            Type::INT2 => row.try_get::<_, Option<i16>>(at).map(|cell| cell.map(i64::from)),
            Type::INT4 => row.try_get::<_, Option<i32>>(at).map(|cell| cell.map(i64::from)),
            _ => row.try_get(at),
        }
        .or_storage_error()
    }

    fn next_text(&mut self) -> Result<Option<String>> {
        self.0.try_get(self.1.next().unwrap_or_default()).or_storage_error()
    }
}
