//! Parameters and rows in the driver's types.

use tokio_postgres::Row;
use tokio_postgres::types::{ToSql, Type};

use super::error::OrStorageError;
use crate::error::Result;
use crate::store::sql::{Cells, FromRow, Value};

/// Owned, as a write may be sent after its caller has gone on.
pub(super) type Typed = (Box<dyn ToSql + Send + Sync>, Type);

pub(super) fn typed(value: &Value<'_>) -> Typed {
    match value {
        Value::Int(number) => (Box::new(*number), Type::INT8),
        Value::Text(text) => (Box::new(text.as_deref().map(str::to_owned)), Type::TEXT),
        Value::Ints(list) => (Box::new(list.clone()), Type::INT8_ARRAY),
        Value::Texts(list) => (
            Box::new(list.iter().copied().map(str::to_owned).collect::<Vec<_>>()),
            Type::TEXT_ARRAY,
        ),
    }
}

/// The parameters for a batch: each column of `rows` as an array, and then the `shared` values.
/// `rows` must not be empty. A column of lists is used only by SQLite, and is sent as NULLs.
pub(super) fn batch<const N: usize>(rows: &[[Value<'_>; N]], shared: &[Value<'_>]) -> Vec<Typed> {
    let arrays = (0..N).map(|column| -> Typed {
        let values = rows.iter().map(|row| &row[column]);
        if matches!(rows[0][column], Value::Int(_)) {
            let numbers =
                values.map(|value| if let Value::Int(number) = value { *number } else { None });
            return (Box::new(numbers.collect::<Vec<_>>()), Type::INT8_ARRAY);
        }
        let texts =
            values.map(|value| if let Value::Text(text) = value { text.as_deref() } else { None });
        let texts = texts.map(|text| text.map(str::to_owned));
        (Box::new(texts.collect::<Vec<_>>()), Type::TEXT_ARRAY)
    });
    arrays.chain(shared.iter().map(typed)).collect()
}

/// Roughly how many bytes a row adds to a statement.
pub(super) fn bytes(row: &[Value<'_>]) -> usize {
    let size = |value: &Value<'_>| match value {
        Value::Text(Some(text)) => text.len() + 4,
        Value::Ints(list) => 12 * list.len(),
        Value::Texts(list) => list.iter().map(|text| text.len() + 4).sum(),
        _ => 12,
    };
    row.iter().map(size).sum()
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
