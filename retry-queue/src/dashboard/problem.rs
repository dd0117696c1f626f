//! Why a request was not served. `guard` writes it out, as a page or as problem details (RFC 9457).

use axum::Extension;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::json;

use crate::error::FileReplaced;
use crate::{Error, ErrorKind};

pub(super) type Result<T> = std::result::Result<T, Problem>;

#[derive(Clone, Debug)]
pub(super) struct Problem {
    pub(super) status: StatusCode,
    pub(super) detail: String,
    /// The store will not answer again until the server is restarted.
    pub(super) needs_restart: bool,
}

impl Problem {
    pub(super) fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        Self { status, detail: detail.into(), needs_restart: false }
    }

    pub(super) fn bad_request(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    pub(super) fn to_json(&self) -> String {
        let (status, title) = (self.status.as_u16(), self.status.canonical_reason());
        json!({ "type": "about:blank", "title": title, "status": status, "detail": self.detail })
            .to_string()
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let status = match error.kind() {
            ErrorKind::NotFound(id) => {
                let detail = format!("There is no job {id}. It may have been purged or pruned.");
                return Self::new(StatusCode::NOT_FOUND, detail);
            }
            ErrorKind::InvalidJob => StatusCode::BAD_REQUEST,
            // Not a 503, which would make a client retry a change that may have been made.
            ErrorKind::OutcomeUnknown => StatusCode::INTERNAL_SERVER_ERROR,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        let needs_restart = std::error::Error::source(&error)
            .is_some_and(<dyn std::error::Error>::is::<FileReplaced>);
        let advice =
            if needs_restart { " Restart the program that serves this dashboard." } else { "" };
        let mut text = error.to_string();
        // The queue's messages start in lower case. Capitalise them, unless they start with a path
        // or a name.
        if ["no ", "it ", "only ", "the ", "this ", "those ", "cannot ", "another "]
            .iter()
            .any(|word| text.starts_with(word))
        {
            text[..1].make_ascii_uppercase();
        }
        Self { status, detail: format!("{}.{advice}", text.trim_end_matches('.')), needs_restart }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, Extension(self)).into_response()
    }
}

pub(super) async fn wrong_method(method: Method) -> Problem {
    Problem::new(
        StatusCode::METHOD_NOT_ALLOWED,
        format!("This route does not take {method}. GET reads, and POST changes."),
    )
}
