//! The form of filters above the jobs and the errors.

use axum::response::Html;
use maud::{Markup, html};

use super::layout::{Frame, Visit};
use super::parts::prose;
use crate::__operator::{FIELDS, Field};
use crate::dashboard::parameters::Parameters;
use crate::dashboard::selection::{self, FILTERS};

const ALWAYS_SHOWN: usize = 4;

pub(super) fn form(visit: &Visit, page: &str, parameters: &Parameters) -> Markup {
    // The list of jobs has tabs for the state, so its field is hidden unless its value is invalid
    // and must be corrected.
    let has_tabs = page == "jobs" && selection::filter(&parameters.only(&["state"])).is_ok();
    let hidden: &[&str] = if has_tabs { &["state", "limit"] } else { &["limit"] };
    let common: Vec<&Field> = FIELDS[..ALWAYS_SHOWN].iter().collect();
    let others: Vec<&Field> =
        FIELDS[ALWAYS_SHOWN..].iter().filter(|it| !hidden.contains(&it.name)).collect();
    let fields = |fields: &[&Field]| {
        html! {
            @for Field { name, label, placeholder, .. } in fields {
                @for value in parameters.all(name).chain((!parameters.has(name)).then_some("")) {
                    label { (label) input name=(name) value=(value) placeholder=(placeholder) autocapitalize="off" spellcheck="false"; }
                }
            }
        }
    };
    html! {
        // Without `autocomplete="off"`, Back would fill in a filter that the list does not have.
        form #filters .card role="search" autocomplete="off" action=(visit.url(page)) {
            @for (name, value) in parameters.only(hidden).pairs() {
                input type="hidden" name=(name) value=(value);
            }
            div.fields {
                (fields(&common))
                div.buttons {
                    button { "Filter" }
                    @if !parameters.only(&FILTERS).pairs().is_empty() { a href=(visit.url(page)) { "Clear" } }
                }
            }
            details open[others.iter().any(|field| parameters.has(field.name))] {
                summary { "More filters" }
                div.fields { (fields(&others)) }
            }
        }
    }
}

/// If the filter is invalid, a page with the form as it was typed and the error.
pub(super) fn error_page(
    visit: &Visit,
    frame: &Frame<'_>,
    parameters: &Parameters,
) -> Option<Html<String>> {
    let (field, why) = selection::read_filter(parameters).err()?;
    let content = html! {
        div.heading { h1 { (frame.title) } }
        (form(visit, frame.section, parameters))
        p #invalid .failure role="alert" { (field.label) ": " (prose(&why)) "." }
    };
    Some(visit.page(&Frame { refresh: None, ..*frame }, &content))
}
