//! A serializer that writes nothing, and finds what JSON would turn into `null`.

use std::cell::Cell;

use serde::ser::{self, Error as _, Serialize};
use serde_json::{Error, Result};

/// Counts each `Some` that is written as `null`, as `Some(None)` is. Fails on NaN and the infinities.
pub(crate) fn somes_written_as_null(value: &impl Serialize) -> Result<usize> {
    let count = Cell::new(0);
    value.serialize(Check { is_in_some: false, count: &count })?;
    Ok(count.get())
}

#[derive(Clone, Copy)]
struct Check<'a> {
    /// Whether the current value is directly inside a `Some`.
    is_in_some: bool,
    count: &'a Cell<usize>,
}

macro_rules! accept {
    ($($method:ident($($argument:ty),*))*) => {$(
        fn $method(self $(, _: $argument)*) -> Result<()> {
            Ok(())
        }
    )*};
}

macro_rules! null {
    ($($method:ident($($argument:ty),*))*) => {$(
        fn $method(self $(, _: $argument)*) -> Result<()> {
            self.count.set(self.count.get() + usize::from(self.is_in_some));
            Ok(())
        }
    )*};
}

macro_rules! descend {
    ($($method:ident($($argument:ty),*) => |$this:ident| $is_in_some:expr,)*) => {$(
        fn $method<T: Serialize + ?Sized>(self, $(_: $argument,)* value: &T) -> Result<()> {
            let $this = self;
            value.serialize(Self { is_in_some: $is_in_some, ..self })
        }
    )*};
}

macro_rules! open {
    ($($method:ident($($argument:ty),*) -> $compound:ident)*) => {$(
        type $compound = Self;

        fn $method(self $(, _: $argument)*) -> Result<Self> {
            Ok(Self { is_in_some: false, ..self })
        }
    )*};
}

macro_rules! compounds {
    ($($compound:ident { $($method:ident($($argument:ty)?))* })*) => {$(
        impl ser::$compound for Check<'_> {
            type Ok = ();
            type Error = Error;

            $(fn $method<T: Serialize + ?Sized>(
                &mut self,
                $(_: $argument,)?
                value: &T,
            ) -> Result<()> {
                value.serialize(*self)
            })*

            accept!(end());
        }
    )*};
}

type Name = &'static str;

impl ser::Serializer for Check<'_> {
    type Ok = ();
    type Error = Error;

    fn serialize_f64(self, number: f64) -> Result<()> {
        if number.is_finite() {
            return Ok(());
        }
        Err(Error::custom(format_args!("JSON has no way to write {number}")))
    }

    fn serialize_f32(self, number: f32) -> Result<()> {
        self.serialize_f64(number.into())
    }

    accept! {
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64)
        serialize_i128(i128) serialize_u128(u128) serialize_bool(bool) serialize_char(char)
        serialize_str(&str) serialize_bytes(&[u8]) serialize_unit_variant(Name, u32, Name)
    }

    null! {
        serialize_none() serialize_unit() serialize_unit_struct(Name)
    }

    descend! {
        serialize_some() => |_this| true,
        serialize_newtype_struct(Name) => |this| this.is_in_some,
        serialize_newtype_variant(Name, u32, Name) => |_this| false,
    }

    open! {
        serialize_seq(Option<usize>) -> SerializeSeq
        serialize_tuple(usize) -> SerializeTuple
        serialize_tuple_struct(Name, usize) -> SerializeTupleStruct
        serialize_tuple_variant(Name, u32, Name, usize) -> SerializeTupleVariant
        serialize_map(Option<usize>) -> SerializeMap
        serialize_struct(Name, usize) -> SerializeStruct
        serialize_struct_variant(Name, u32, Name, usize) -> SerializeStructVariant
    }
}

compounds! {
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeMap { serialize_key() serialize_value() }
    SerializeStruct { serialize_field(Name) }
    SerializeStructVariant { serialize_field(Name) }
}
