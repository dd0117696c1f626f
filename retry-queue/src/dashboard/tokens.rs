//! The login of `retryctl serve`. A program sends a token with each request, and a browser trades it for a session.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Redirect, Response};
use axum_extra::extract::cookie::{Cookie, CookieJar, SameSite};
use axum_extra::headers::authorization::Bearer;
use axum_extra::headers::{Authorization, HeaderMapExt, Host};
use subtle::ConstantTimeEq;

use super::guard::LoginAdvice;
use super::notice::Notice;
use super::sessions::{self, Sessions};
use super::{Dashboard, DashboardUser};
use crate::Queue;

/// The name recorded in a job's actions for anyone who has the token.
const USER: &str = "dashboard";

const NO_TOKEN: &str = "You are not logged in. Open the URL that `retryctl serve` printed, or add `?token=` and \
    your token to this one. A program sends the token as `Authorization: Bearer`.";
const WRONG_TOKEN: &str = "You are not logged in, as that token is wrong or out of date. Unless `RETRYCTL_TOKEN` \
    is set, `retryctl serve` makes a new one each time it starts: open the URL that it printed last.";
const SESSION_ENDED: &str = "You are not logged in any more. A session ends after 12 hours, or when \
    `retryctl serve` stops. Open the URL with the token again.";
const TOKEN_IGNORED: &str =
    "The token in that link is wrong or out of date. You are still logged in as before.";
const RIGHTS_KEPT: &str = "That link is for reading only, and you may still make changes here. To see what a \
    reader sees, open it in a private window.";

#[allow(missing_docs)]
pub struct Tokens {
    pub main: String,
    pub for_reading: Option<String>,
    pub read_only: bool,
    pub port: u16,
}

struct Login {
    tokens: Tokens,
    sessions: Sessions,
}

#[allow(missing_docs, clippy::missing_errors_doc)]
impl Tokens {
    pub fn random() -> Result<String, getrandom::Error> {
        sessions::random_secret()
    }

    /// The dashboard, behind these tokens.
    pub fn guard(self, queue: &Queue) -> Router {
        let login = Arc::new(Login { tokens: self, sessions: Sessions::default() });
        Dashboard::new(queue, |request| request.extensions.get().cloned())
            .into_router()
            .fallback(async || (StatusCode::NOT_FOUND, "There is no such page.\n"))
            .layer(from_fn_with_state(login, log_in))
    }

    fn user_of(&self, token: &str) -> Option<DashboardUser> {
        let is = |known: &String| bool::from(known.as_bytes().ct_eq(token.trim().as_bytes()));
        if is(&self.main) && !self.read_only {
            return Some(DashboardUser::operator(USER));
        }
        self.for_reading.iter().chain([&self.main]).any(is).then(|| DashboardUser::reader(USER))
    }

    /// The name includes the port, because a browser shares cookies between the ports of a host.
    /// The port comes from the `Host` header, because through a tunnel it differs from the one that
    /// we listen on.
    fn cookie_name(&self, headers: &HeaderMap) -> String {
        let port = headers.typed_get::<Host>().and_then(|host| host.port());
        format!("retryctl-{}", port.unwrap_or(self.port))
    }
}

async fn log_in(State(login): State<Arc<Login>>, mut request: Request, next: Next) -> Response {
    let (headers, name) = (request.headers(), login.tokens.cookie_name(request.headers()));
    let bearer = headers.typed_get::<Authorization<Bearer>>();
    let (user, mut advice) = match (bearer, CookieJar::from_headers(headers).get(&name)) {
        (Some(bearer), _) => (login.tokens.user_of(bearer.token()), WRONG_TOKEN),
        (None, Some(session)) => (login.sessions.user_of(session.value()), SESSION_ENDED),
        (None, None) => (None, NO_TOKEN),
    };
    if let Some((token, rest_of_url)) = take_token(&request) {
        // Redirect to the URL without the token, so that the token is in no link that is copied
        // later.
        let redirect = |cookies: CookieJar| {
            ([(header::CACHE_CONTROL, "no-store")], cookies, Redirect::to(&rest_of_url))
                .into_response()
        };
        match (login.tokens.user_of(&token), &user) {
            (None, None) => advice = WRONG_TOKEN,
            (None, Some(_)) => return redirect(Notice::failure(TOKEN_IGNORED).to_cookie()),
            (Some(new), Some(old)) if old.may_change && !new.may_change => {
                return redirect(Notice::success(RIGHTS_KEPT).to_cookie());
            }
            (Some(new), _) => {
                return match login.sessions.start(new) {
                    Ok(session) => redirect(CookieJar::new().add(cookie(name, session, headers))),
                    Err(error) => {
                        (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response()
                    }
                };
            }
        }
    }
    if let Some(user) = user {
        request.extensions_mut().insert(user);
    }
    request.extensions_mut().insert(LoginAdvice(advice));
    next.run(request).await
}

/// The token in the query of a `GET`, and a relative URL without it.
fn take_token(request: &Request) -> Option<(String, String)> {
    let query = request.uri().query().filter(|_| request.method() == Method::GET)?;
    let (given, others): (Vec<&str>, Vec<&str>) =
        query.split('&').partition(|pair| pair.starts_with("token="));
    // A token has no spaces, so a `+` in it is literal and not an encoded space.
    let pair = given.first()?.replace('+', "%2B");
    let token = form_urlencoded::parse(pair.as_bytes()).next()?.1.into_owned();
    let page = request.uri().path().rsplit('/').next().unwrap_or_default();
    Some((
        token,
        format!("./{page}{}{}", if others.is_empty() { "" } else { "?" }, others.join("&")),
    ))
}

fn cookie(name: String, session: String, headers: &HeaderMap) -> Cookie<'static> {
    let is_https = headers.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https");
    // With `Strict`, the browser would not send the cookie for a link opened from another site,
    // such as a chat.
    Cookie::build((name, session))
        .path("/")
        .http_only(true)
        .same_site(SameSite::Lax)
        .secure(is_https)
        .build()
}
