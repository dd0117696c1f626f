//! Why a request was not served. `guard` writes it out, as a page or as problem details (RFC 9457).

use axum::Extension;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::json;

use crate::{Error, ErrorKind};

pub(super) type Result<T> = std::result::Result<T, Problem>;

#[derive(Clone, Debug)]
pub(super) struct Problem {
    pub(super) status: StatusCode,
    pub(super) detail: String,
}

impl Problem {
    pub(super) fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        Self { status, detail: detail.into() }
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
            // Not a 503, which a client would repeat.
            ErrorKind::OutcomeUnknown => StatusCode::INTERNAL_SERVER_ERROR,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, error.to_string())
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
