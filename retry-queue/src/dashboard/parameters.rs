//! A request's parameters, from its query and its body alike, and from its path.

use std::fmt::{self, Display};

use axum::body::{HttpBody, to_bytes};
use axum::extract::{FromRequest, FromRequestParts, RawPathParams, Request};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use serde_json::{Map, Value};

use super::problem::{Problem, Result};
use crate::__operator::{Arity, Field, parse_id};

const MAX_QUERY_BYTES: usize = 16 << 10;
const MAX_BODY_BYTES: usize = 64 << 10;
const MAX_VALUES: usize = 200;

/// Names and values, in order. A name may be repeated. It is displayed as a query, with its `?`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Parameters(Vec<(String, String)>);

impl<S: Sync> FromRequest<S> for Parameters {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        let (request, body) = request.into_parts();
        let query = request.uri.query().unwrap_or_default();
        if query.len() > MAX_QUERY_BYTES {
            return Err(Problem::new(StatusCode::URI_TOO_LONG, "A query may have up to 16 KiB."));
        }
        let too_large =
            || Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "A body may have up to 64 KiB.");
        if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
            return Err(too_large());
        }
        let body = to_bytes(body, MAX_BODY_BYTES).await.map_err(|_| too_large())?;
        let media_type = request.headers.get(header::CONTENT_TYPE).and_then(|it| it.to_str().ok());
        let mut parameters = Self::parse(query.as_bytes());
        if media_type.is_some_and(|it| it.starts_with("application/json")) && !body.is_empty() {
            parameters.add_json(&body)?;
        } else {
            parameters.0.extend(Self::parse(body.trim_ascii_end()).0);
        }
        for (name, _) in &mut parameters.0 {
            // Accept names as `retryctl` spells them, with hyphens.
            *name = name.replace('-', "_");
        }
        Ok(parameters)
    }
}

impl Parameters {
    pub(super) fn parse(query: &[u8]) -> Self {
        Self(form_urlencoded::parse(query).into_owned().collect())
    }

    fn add_json(&mut self, body: &[u8]) -> Result<()> {
        let object: Map<String, Value> = serde_json::from_slice(body).map_err(|error| {
            Problem::bad_request(format!("The body is no JSON object: {error}."))
        })?;
        for (name, value) in object {
            let values = if let Value::Array(values) = value { values } else { vec![value] };
            // Refuse an empty condition, because ignoring it would widen the filter.
            if values.is_empty() || values.contains(&Value::Null) {
                return Err(empty(&name));
            }
            let text =
                |value: Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            self.0.extend(values.into_iter().map(|value| (name.clone(), text(value))));
        }
        Ok(())
    }

    /// Refuses any name that is not in `known`, and an empty value, which may be a script's unset variable.
    pub(super) fn check(self, known: &[&[&str]]) -> Result<Self> {
        let known = known.concat();
        for (name, value) in &self.0 {
            if !known.contains(&name.as_str()) {
                let advice = match retry_grammar::suggest(name, &known, &[("ids", "id")]) {
                    Some(guess) => format!("Did you mean `{guess}`?"),
                    None if known.is_empty() => "This route takes none.".to_owned(),
                    None => format!("This route takes: {}.", known.join(", ")),
                };
                return Err(Problem::bad_request(format!(
                    "There is no parameter `{name}`. {advice}"
                )));
            }
            if value.is_empty() {
                return Err(empty(name));
            }
        }
        known.iter().try_for_each(|name| {
            check_count(self.all(name).count()).map_err(|why| invalid(name, why))
        })?;
        Ok(self)
    }

    /// As `check`, for a form, which sends its blank fields too.
    pub(super) fn check_form(mut self, known: &[&[&str]]) -> Result<Self> {
        let is_exact =
            |name: &str| Field::named(name).is_some_and(|it| it.arity == Arity::Repeated);
        self.0
            .retain(|(name, value)| !if is_exact(name) { value } else { value.trim() }.is_empty());
        self.check(known)
    }

    pub(super) fn pairs(&self) -> &[(String, String)] {
        &self.0
    }

    pub(super) fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.all(name).next().is_some()
    }

    pub(super) fn one<T, E: Display>(
        &self,
        name: &str,
        parse: impl Fn(&str) -> std::result::Result<T, E>,
    ) -> Result<Option<T>> {
        let mut values = self.all(name);
        match (values.next(), values.next()) {
            (value, None) => {
                value.map(|text| parse(text.trim())).transpose().map_err(|why| invalid(name, why))
            }
            _ => Err(invalid(name, "it is given twice")),
        }
    }

    pub(super) fn flag(&self, name: &str) -> Result<bool> {
        let parse = |text: &str| match text.to_lowercase().as_str() {
            "true" | "1" => Ok(true),
            "false" | "0" => Ok(false),
            _ => Err("expected true or false"),
        };
        Ok(self.one(name, parse)?.unwrap_or(false))
    }

    pub(super) fn only(&self, names: &[&str]) -> Self {
        Self(self.0.iter().filter(|(name, _)| names.contains(&name.as_str())).cloned().collect())
    }

    pub(super) fn without(&self, names: &[&str]) -> Self {
        Self(self.0.iter().filter(|(name, _)| !names.contains(&name.as_str())).cloned().collect())
    }

    /// With this value in place of any others of its name.
    pub(super) fn with(&self, name: &str, value: impl Display) -> Self {
        let mut parameters = self.without(&[name]);
        parameters.0.push((name.to_owned(), value.to_string()));
        parameters
    }
}

impl Display for Parameters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return Ok(());
        }
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.0).finish();
        write!(f, "?{query}")
    }
}

pub(super) fn invalid(name: &str, why: impl Display) -> Problem {
    Problem::bad_request(format!("`{name}` is invalid: {why}."))
}

fn empty(name: &str) -> Problem {
    invalid(name, "it is empty")
}

pub(super) fn check_count(count: usize) -> std::result::Result<(), String> {
    if count > MAX_VALUES {
        return Err(format!("it may have up to {MAX_VALUES} values"));
    }
    Ok(())
}

/// The last variable of a route's path. The path at which the dashboard is mounted may have
/// variables of its own before it.
pub(super) struct Segment(pub(super) String);

impl<S: Send + Sync> FromRequestParts<S> for Segment {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self> {
        let segments = RawPathParams::from_request_parts(request, state).await;
        let segments = segments.map_err(|error| Problem::bad_request(error.body_text()))?;
        Ok(Self(segments.iter().last().map(|(_, text)| text.to_owned()).unwrap_or_default()))
    }
}

impl Segment {
    pub(super) fn job_id(&self) -> Result<crate::JobId> {
        parse_id(&self.0).map_err(|why| Problem::bad_request(why + "."))
    }
}
