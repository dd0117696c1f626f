//! One field of a profile as it was written. A number or a switch is kept as text, since that is how
//! it comes from an environment variable.

use core::fmt;
use core::ops::RangeInclusive;
use core::time::Duration;
use std::string::{String, ToString};
use std::vec::Vec;
use std::{format, vec};

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::{Fields, OneOf};
use crate::Class;

pub(super) type Problem = String;

pub(super) enum Setting {
    /// Null, which leaves the default.
    Nothing,
    /// Empty text, as from `TIMEOUT=`. It is as if the field were not written.
    Blank,
    Text(String),
    List(Vec<String>),
    Table(Vec<(&'static str, Setting)>),
}

/// Reads the field `name`, which may be a table only if it has `fields`.
#[derive(Clone, Copy)]
pub(super) struct Read {
    pub(super) name: &'static str,
    pub(super) fields: Option<&'static [&'static str]>,
}

impl Setting {
    pub(super) fn is_unset(&self) -> bool {
        matches!(self, Self::Nothing | Self::Blank)
    }

    pub(super) fn text(&self) -> Result<&str, Problem> {
        match self {
            Self::Text(text) => Ok(text.trim()),
            _ => Err("expected one value".into()),
        }
    }

    pub(super) fn duration(&self) -> Result<Duration, Problem> {
        let nanos =
            retry_grammar::parse_duration(self.text()?).map_err(|error| error.to_string())?;
        Ok(Duration::from_nanos(nanos))
    }

    pub(super) fn positive_duration(&self) -> Result<Duration, Problem> {
        Some(self.duration()?).filter(|it| !it.is_zero()).ok_or("it cannot be zero".into())
    }

    pub(super) fn number<N>(&self, range: RangeInclusive<N>) -> Result<N, Problem>
    where
        N: core::str::FromStr + PartialOrd + fmt::Display,
    {
        let text = self.text()?;
        text.parse().ok().filter(|number| range.contains(number)).ok_or_else(|| {
            let (least, most, found) = (range.start(), range.end(), text.escape_debug());
            format!("expected a number from {least} to {most}, found `{found}`")
        })
    }

    /// A list, one name, or names with commas between them.
    pub(super) fn classes(&self) -> Result<Vec<Class>, Problem> {
        let texts = if let Self::List(texts) = self {
            texts.iter().map(String::as_str).collect()
        } else {
            vec![self.text()?]
        };
        let names = texts.into_iter().flat_map(|text| text.split(','));
        let names =
            names.map(|name| name.trim_matches(|c: char| c.is_whitespace() || "[]\"'".contains(c)));
        names.filter(|name| !name.is_empty()).map(class).collect()
    }

    pub(super) fn switch(&self) -> Result<bool, Problem> {
        match self.text()?.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Ok(true),
            "false" | "no" | "off" | "0" => Ok(false),
            _ => Err("expected `true` or `false`".into()),
        }
    }

    /// A guard's fields, or `None` if it is switched off.
    pub(super) fn table(&self) -> Result<Option<&[(&'static str, Self)]>, Problem> {
        match (self, self.switch()) {
            (Self::Table(fields), _) => Ok(Some(fields)),
            (_, Ok(is_on)) => Ok(is_on.then_some(&[])),
            _ => Err("expected a table, `true` or `false`".into()),
        }
    }
}

fn class(name: &str) -> Result<Class, Problem> {
    Class::ALL.into_iter().find(|class| class.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
        let (names, shown) = (Class::ALL.map(Class::name), name.escape_debug());
        match retry_grammar::suggest(name, &names, &[]) {
            Some(nearest) => format!("unknown class `{shown}`; did you mean `{nearest}`?"),
            None => format!("unknown class `{shown}`, expected {}", OneOf(&names)),
        }
    })
}

impl<'de> DeserializeSeed<'de> for Read {
    type Value = Setting;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Setting, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! as_text {
    ($($visit:ident: $type:ty),*) => {$(
        fn $visit<E: de::Error>(self, value: $type) -> Result<Setting, E> {
            Ok(Setting::Text(value.to_string()))
        }
    )*};
}

impl<'de> Visitor<'de> for Read {
    type Value = Setting;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a value for `{}`", self.name)
    }

    as_text!(visit_bool: bool, visit_u64: u64, visit_i64: i64, visit_f64: f64);

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Setting, E> {
        Ok(if text.trim().is_empty() { Setting::Blank } else { Setting::Text(text.into()) })
    }

    fn visit_none<E: de::Error>(self) -> Result<Setting, E> {
        Ok(Setting::Nothing)
    }

    fn visit_unit<E: de::Error>(self) -> Result<Setting, E> {
        Ok(Setting::Nothing)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Setting, A::Error> {
        let (mut texts, mut has_blank) = (Vec::new(), false);
        while let Some(entry) = list.next_element_seed(Self { fields: None, ..self })? {
            match entry {
                Setting::Blank => has_blank = true,
                _ => {
                    texts
                        .push(entry.text().map_err(|problem| invalid(self.name, &problem))?.into());
                }
            }
        }
        // Splitting an empty variable at its commas gives one empty entry.
        Ok(if has_blank && texts.is_empty() { Setting::Blank } else { Setting::List(texts) })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Setting, A::Error> {
        let names = self.fields.ok_or_else(|| invalid(self.name, "it is not a table"))?;
        let (mut fields, mut table) = (Fields::new(names), Vec::new());
        let in_table = |error: A::Error| invalid(self.name, &error.to_string());
        while let Some(name) = map.next_key_seed(&mut fields).map_err(in_table)? {
            table.push((name, map.next_value_seed(Self { name, fields: None })?));
        }
        // `BREAKER__WINDOW=` must not switch on a breaker that would be off without it.
        if !table.is_empty() && table.iter().all(|(_, setting)| matches!(setting, Setting::Blank)) {
            return Ok(Setting::Blank);
        }
        table.retain(|(_, setting)| !setting.is_unset());
        Ok(Setting::Table(table))
    }
}

pub(super) fn invalid<E: de::Error>(field: &str, problem: &str) -> E {
    E::custom(format_args!("invalid `{field}`: {problem}"))
}
