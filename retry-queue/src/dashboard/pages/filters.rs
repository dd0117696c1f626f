//! The form of filters above the jobs and the errors.

use axum::response::Html;
use maud::{Markup, html};

use super::layout::{Frame, Visit};
use super::parts::stored;
use crate::dashboard::parameters::Parameters;
use crate::dashboard::selection::{self, FILTERS};

/// The name, the label and an example of each.
type Field = (&'static str, &'static str, &'static str);

const COMMON: [Field; 4] = [
    ("error", "Error has", "any text"),
    ("kind", "Kind", "any"),
    ("tag", "Tag", "any"),
    ("since", "Within the last", "such as 2h"),
];
const OTHERS: [Field; 7] = [
    ("id", "Ids", "such as 17, 18"),
    ("key", "Key", "any"),
    ("priority", "Priority", "any"),
    ("cause", "Error group", "any"),
    ("min_tries", "Tries, at least", "any"),
    ("older_than", "Older than", "such as 30d"),
    ("up_to", "Highest id", "any"),
];

pub(super) fn label(name: &str) -> &'static str {
    COMMON
        .iter()
        .chain(&OTHERS)
        .find(|(own, ..)| *own == name)
        .map_or("State", |(_, label, _)| label)
}

pub(super) fn form(visit: &Visit, page: &str, parameters: &Parameters) -> Markup {
    let fields = |fields: &[Field]| {
        html! {
            @for (name, label, example) in fields {
                @for value in parameters.all(name).chain((!parameters.has(name)).then_some("")) {
                    label { (label) input name=(name) value=(value) placeholder=(example) autocapitalize="off" spellcheck="false"; }
                }
            }
        }
    };
    html! {
        form #filters .card role="search" action=(visit.url(page)) {
            @for (name, value) in parameters.only(&["state", "limit"]).pairs() {
                input type="hidden" name=(name) value=(value);
            }
            div.fields {
                (fields(&COMMON))
                div.buttons {
                    button { "Filter" }
                    @if !parameters.only(FILTERS).pairs().is_empty() { a href=(visit.url(page)) { "Clear" } }
                }
            }
            details open[OTHERS.iter().any(|(name, ..)| parameters.has(name))] {
                summary { "More filters" }
                div.fields { (fields(&OTHERS)) }
            }
        }
    }
}

/// The form again with what was typed, if that is no filter.
pub(super) fn refusal(
    visit: &Visit,
    frame: &Frame<'_>,
    parameters: &Parameters,
) -> Option<Html<String>> {
    let problem = selection::filter(parameters).err()?;
    let content = html! {
        div.heading { h1 { (frame.title) } }
        (form(visit, frame.section, parameters))
        p #invalid .failure role="alert" { (stored(&problem.detail)) }
    };
    Some(visit.page(&Frame { refresh: None, ..*frame }, &content))
}
