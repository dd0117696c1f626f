//! What every request passes through: the login, the check of its origin, and the headers of its answer.

use axum::extract::{OriginalUri, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderName, HeaderValue, StatusCode, Uri, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::pages::{self, Visit};
use super::problem::{Problem, Result};
use super::{App, DashboardUser, notice};

const HEADERS: [(HeaderName, &str); 5] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::X_FRAME_OPTIONS, "DENY"),
    // Under `no-referrer`, a browser sends our own forms with `Origin: null`.
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

const NO_USER: &str = "You are not logged in. Log in to the application that serves this.";

/// What to tell the sender of this request if there is no user, in place of [`NO_USER`].
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "cli"), allow(dead_code))]
pub(super) struct LoginAdvice(pub(super) &'static str);

pub(super) async fn guard(State(app): State<App>, request: Request, next: Next) -> Response {
    let (mut request, body) = request.into_parts();
    let path = request.uri.path();
    let is_for_programs = path.starts_with("/api/") || path == "/metrics";
    let is_read = request.method.is_safe();
    // A background refresh must not consume the notice, which is meant for the page that the user
    // is loading.
    let is_page_load = is_read && !is_for_programs && !request.headers.contains_key("x-refresh");
    let visit = Visit {
        user: (app.find_user)(&request),
        root: root(&request),
        notice: notice::read(&request.headers).filter(|_| is_page_load),
        store: app.queue.name().to_owned(),
    };
    let mut response = match admit(&request, visit.user.as_ref()) {
        Ok(user) => {
            request.extensions.insert(user);
            request.extensions.insert(visit.clone());
            next.run(Request::from_parts(request, body)).await
        }
        Err(problem) => problem.into_response(),
    };
    if let Some(problem) = response.extensions_mut().remove::<Problem>() {
        let (media_type, text) = if is_for_programs {
            ("application/problem+json", problem.to_json())
        } else {
            ("text/html; charset=utf-8", pages::problem(&visit, &problem, is_read).into_string())
        };
        *response.body_mut() = text.into();
        response.headers_mut().remove(header::CONTENT_LENGTH);
        response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(media_type));
    }
    let challenge = (response.status() == StatusCode::UNAUTHORIZED)
        .then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
    (HEADERS, challenge, visit.notice.map(|_| notice::removal()), response).into_response()
}

fn admit(request: &Parts, user: Option<&DashboardUser>) -> Result<DashboardUser> {
    let refuse = |why| Err(Problem::new(StatusCode::FORBIDDEN, why));
    match user {
        None => {
            let advice = request.extensions.get().map_or(NO_USER, |LoginAdvice(advice)| advice);
            Err(Problem::new(StatusCode::UNAUTHORIZED, advice))
        }
        Some(user) if request.method.is_safe() => Ok(user.clone()),
        Some(_) if is_from_another_origin(request) => {
            refuse("A change from another origin is refused. Nothing was changed.")
        }
        Some(user) if user.may_change => Ok(user.clone()),
        Some(_) => refuse("You may read, but not change. Nothing was changed."),
    }
}

/// A browser sends `Sec-Fetch-Site` to HTTPS and loopback, and `Origin` everywhere. A script sends neither.
fn is_from_another_origin(request: &Parts) -> bool {
    if let Some(site) = request.headers.get("sec-fetch-site") {
        return site != "same-origin" && site != "none";
    }
    let Some(origin) = request.headers.get(header::ORIGIN) else { return false };
    let origin = Uri::try_from(origin.as_bytes()).ok().and_then(|uri| uri.into_parts().authority);
    let host = request.headers.get(header::HOST).and_then(|host| host.as_bytes().try_into().ok());
    origin.is_none() || origin != host.or_else(|| request.uri.authority().cloned())
}

/// The relative path from this request's URL to the dashboard's root. Relative links work wherever
/// the dashboard is mounted, and behind a proxy that changes the path.
fn root(request: &Parts) -> String {
    let original = request.extensions.get().map_or(&request.uri, |OriginalUri(uri)| uri);
    let last_segment = original.path().rsplit('/').next().unwrap_or_default();
    match request.uri.path() {
        "/" if !last_segment.is_empty() => format!("./{last_segment}/"),
        path => format!("./{}", "../".repeat(path.matches('/').count().saturating_sub(1))),
    }
}
