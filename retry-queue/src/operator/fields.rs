//! The conditions of a filter. The command line, the API and the dashboard's form are all made from this table.

use super::input::{parse_age, parse_group, parse_id, parse_number, parse_state};
use crate::Filter;

pub struct Field {
    /// The parameter's name. The command-line option has `-` for `_`.
    pub name: &'static str,
    pub short: Option<char>,
    /// What stands for the value in `--help`.
    pub value_name: &'static str,
    pub help: &'static str,
    /// The field's label in the dashboard's form.
    pub label: &'static str,
    pub placeholder: &'static str,
    pub arity: Arity,
    add: fn(Filter, &str) -> Result<Filter, String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arity {
    One,
    /// It may be repeated, and each value is taken as exact text.
    Repeated,
    /// It may be repeated, and a value may hold several, with commas or spaces between them.
    List,
}

/// The form shows the first four, and has the others under "More filters".
pub static FIELDS: [Field; 12] = [
    Field {
        name: "error",
        short: None,
        value_name: "TEXT",
        help: "Only failing jobs whose latest error has this text, in any case; repeat it for all of several",
        label: "Error has",
        placeholder: "any text",
        arity: Arity::Repeated,
        add: |filter, text| Ok(filter.error(text)),
    },
    Field {
        name: "kind",
        short: Some('k'),
        value_name: "KIND",
        help: "Only jobs of this kind; repeat it for any of several",
        label: "Kind",
        placeholder: "any",
        arity: Arity::Repeated,
        add: |filter, text| Ok(filter.kind(text)),
    },
    Field {
        name: "tag",
        short: Some('t'),
        value_name: "TAG",
        help: "Only jobs with this tag; repeat it for all of several",
        label: "Tag",
        placeholder: "any",
        arity: Arity::Repeated,
        add: |filter, text| Ok(filter.tag(text)),
    },
    Field {
        name: "since",
        short: None,
        value_name: "AGE",
        help: "Only jobs that finished, or if unfinished were last tried or pushed, within this time: 2h",
        label: "Within the last",
        placeholder: "such as 2h",
        arity: Arity::One,
        add: |filter, text| Ok(filter.since(parse_age(text)?)),
    },
    Field {
        name: "id",
        short: None,
        value_name: "ID",
        help: "Only these jobs",
        label: "Ids",
        placeholder: "such as 17, 18",
        arity: Arity::List,
        add: |filter, text| Ok(filter.id(parse_id(text)?)),
    },
    Field {
        name: "state",
        short: Some('s'),
        value_name: "STATE",
        help: "Only jobs in one of these states",
        label: "State",
        placeholder: "any",
        arity: Arity::List,
        add: |filter, text| Ok(filter.state(parse_state(text)?)),
    },
    Field {
        name: "key",
        short: None,
        value_name: "KEY",
        help: "Only jobs with this key; repeat it for any of several",
        label: "Key",
        placeholder: "any",
        arity: Arity::Repeated,
        add: |filter, text| Ok(filter.key(text)),
    },
    Field {
        name: "priority",
        short: None,
        value_name: "N",
        help: "Only jobs with one of these priorities",
        label: "Priority",
        placeholder: "any",
        arity: Arity::List,
        add: |filter, text| Ok(filter.priority(parse_number(text, i16::MIN..=i16::MAX)?)),
    },
    Field {
        name: "cause",
        short: None,
        value_name: "GROUP",
        help: "Only the jobs of a group that `errors` lists; repeat it for any of several",
        label: "Error group",
        placeholder: "any",
        arity: Arity::List,
        add: |filter, text| Ok(filter.cause(parse_group(text)?)),
    },
    Field {
        name: "min_tries",
        short: None,
        value_name: "N",
        help: "Only jobs that have had at least this many tries",
        label: "Tries, at least",
        placeholder: "any",
        arity: Arity::One,
        add: |filter, text| Ok(filter.min_tries(parse_number(text, 0..=u32::MAX)?)),
    },
    Field {
        name: "older_than",
        short: None,
        value_name: "AGE",
        help: "Only jobs that finished, or if unfinished were pushed, at least this long ago: 90m, '7 days'",
        label: "Older than",
        placeholder: "such as 30d",
        arity: Arity::One,
        add: |filter, text| Ok(filter.older_than(parse_age(text)?)),
    },
    Field {
        name: "up_to",
        short: None,
        value_name: "ID",
        help: "Only jobs with this id or a lower one",
        label: "Highest id",
        placeholder: "any",
        arity: Arity::One,
        add: |filter, text| Ok(filter.up_to(parse_id(text)?)),
    },
];

impl Field {
    pub fn named(name: &str) -> Option<&'static Self> {
        FIELDS.iter().find(|field| field.name == name)
    }

    /// The values that one text holds.
    pub fn split<'a>(&self, text: &'a str) -> Vec<&'a str> {
        let is_separator = |c: char| self.arity == Arity::List && (c == ',' || c.is_whitespace());
        text.split(is_separator).filter(|value| !value.is_empty()).collect()
    }

    /// Adds this condition to the filter, or says in plain words what is wrong with the text.
    pub fn narrow(&self, filter: Filter, text: &str) -> Result<Filter, String> {
        let values = self.split(text);
        // An empty value may be a script's unset variable, and ignoring the condition would widen
        // the filter.
        if values.is_empty() {
            return Err("it is empty".to_owned());
        }
        values.into_iter().try_fold(filter, self.add)
    }
}
