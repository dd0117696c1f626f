//! The small things that several pages show.

use std::time::SystemTime;

use jsonformat::Indentation;
use maud::{Markup, html};
use thousands::Separable;

pub(super) use crate::__operator::jobs_with_commas as jobs;
use crate::__operator::{printable, relative_to, timestamp};
use crate::dashboard::counts::Age;
use crate::{Json, State};

const MAX_JSON_BYTES: usize = 64 << 10;

/// Renders stored text with its line breaks, and escapes the characters that would hide or reorder
/// others.
pub(super) fn stored(text: &str) -> Markup {
    let lines: Vec<String> =
        text.lines().map(|line| printable(&line.replace('\t', "    "))).collect();
    html! { bdi { (lines.join("\n")) } }
}

/// One of our own messages, in which backticks mark names and code.
pub(super) fn prose(text: &str) -> Markup {
    if text.matches('`').count() % 2 == 1 {
        return stored(text);
    }
    html! {
        @for (index, part) in text.split('`').enumerate() {
            @if index % 2 == 1 { code { (stored(part)) } } @else { (printable(part)) }
        }
    }
}

/// The start of stored text, on one line.
pub(super) fn line(text: &str) -> Markup {
    let start = text.char_indices().nth(300).map(|(end, _)| format!("{}…", &text[..end]));
    html! { bdi { (printable(start.as_deref().unwrap_or(text))) } }
}

pub(super) fn number(count: u64) -> String {
    count.separate_with_commas()
}

pub(super) fn capital(word: &str) -> String {
    word[..1].to_uppercase() + &word[1..]
}

/// A relative time, with the exact time as its tooltip.
pub(super) fn time(time: SystemTime) -> Markup {
    time_from(time, SystemTime::now())
}

/// As `time`, but relative to when the figures beside it were counted, so that it agrees with them.
pub(super) fn time_from(time: SystemTime, counted_at: SystemTime) -> Markup {
    let exact = timestamp(time);
    html! { time datetime=(exact) title=(exact) { (relative_to(time, counted_at)) } }
}

pub(super) fn time_in_full(moment: SystemTime) -> Markup {
    html! { (time(moment)) " " small.exact { (timestamp(moment)) } }
}

pub(super) fn time_of_day(time: SystemTime) -> String {
    jiff::Timestamp::try_from(time).unwrap_or_default().strftime("%H:%M:%S UTC").to_string()
}

/// When figures were counted, or jobs listed. The script turns the time into an age, and keeps that current.
pub(super) fn as_of(verb: &str, age: Age) -> Markup {
    html! {
        span.quiet.age { (verb) " " time data-age=(age.elapsed().as_millis()) title=(timestamp(age.at)) { "at " (time_of_day(age.at)) } }
    }
}

pub(super) fn badge(state: State) -> Markup {
    html! { span.badge.(state) { (state) } }
}

/// Indents JSON without parsing it, so that numbers and the order of fields stay as they were
/// stored.
pub(super) fn json(json: &Json) -> Markup {
    let mut text = std::io::Cursor::new(vec![0; MAX_JSON_BYTES].into_boxed_slice());
    let is_whole = jsonformat::format_reader_writer(
        json.as_str().as_bytes(),
        &mut text,
        Indentation::TwoSpace,
    )
    .is_ok();
    let length = usize::try_from(text.position()).unwrap_or(MAX_JSON_BYTES);
    html! {
        pre tabindex="0" { (stored(&String::from_utf8_lossy(&text.get_ref()[..length]))) }
        @if !is_whole { p.quiet { "Cut at 64 KiB. The download has all of it." } }
    }
}

pub(super) fn empty(heading: &str, advice: &Markup) -> Markup {
    html! { section #empty .card.empty { h2 { (heading) } p { (advice) } } }
}
