//! The login of `retryctl serve`.

use std::env::{self, VarError};
use std::sync::Arc;

use anyhow::Result;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, Method, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use axum_extra::extract::cookie::{Cookie, CookieJar, SameSite};
use axum_extra::headers::authorization::Bearer;
use axum_extra::headers::{Authorization, HeaderMapExt, Host};
use retry_queue::DashboardUser;
use subtle::ConstantTimeEq;

use crate::usage;

/// What the jobs' records call whoever has the token.
const USER: &str = "dashboard";

pub struct Tokens {
    main: String,
    is_random: bool,
    for_reading: Option<String>,
    read_only: bool,
    port: u16,
}

impl Tokens {
    pub fn from_environment(read_only: bool, port: u16) -> Result<Self> {
        let (given, for_reading) = (variable("RETRYCTL_TOKEN")?, variable("RETRYCTL_READ_TOKEN")?);
        if given.is_some() && given == for_reading {
            return usage("RETRYCTL_READ_TOKEN must differ from RETRYCTL_TOKEN");
        }
        let is_random = given.is_none();
        let main = match given {
            Some(token) => token,
            None => format!("{:016x}{:016x}", getrandom::u64()?, getrandom::u64()?),
        };
        Ok(Self { main, is_random, for_reading, read_only, port })
    }

    /// A token that was given is never printed, since the output may go to a log.
    pub fn random(&self) -> Option<&str> {
        self.is_random.then_some(&self.main)
    }

    pub fn find_user(&self, headers: &HeaderMap) -> Option<DashboardUser> {
        match headers.typed_get::<Authorization<Bearer>>() {
            Some(bearer) => self.user_of(bearer.token()),
            None => self
                .user_of(CookieJar::from_headers(headers).get(&self.cookie_name(headers))?.value()),
        }
    }

    fn user_of(&self, token: &str) -> Option<DashboardUser> {
        let is = |known: &String| bool::from(known.as_bytes().ct_eq(token.trim().as_bytes()));
        if is(&self.main) && !self.read_only {
            return Some(DashboardUser::operator(USER));
        }
        self.for_reading.iter().chain([&self.main]).any(is).then(|| DashboardUser::reader(USER))
    }

    /// A browser shares cookies between the ports of a host. Through a tunnel, its port is not ours.
    fn cookie_name(&self, headers: &HeaderMap) -> String {
        format!(
            "retryctl-{}",
            headers.typed_get::<Host>().and_then(|host| host.port()).unwrap_or(self.port)
        )
    }
}

fn variable(name: &str) -> Result<Option<String>> {
    let is_token =
        |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic());
    match env::var(name) {
        Err(VarError::NotPresent) => Ok(None),
        Ok(text) if is_token(text.trim()) => Ok(Some(text.trim().to_owned())),
        _ => usage(format!(
            "{name} must be ASCII letters, digits or signs, with no spaces, and not empty"
        )),
    }
}

/// Moves a token from the URL into a cookie, so that it is in no link that is copied later.
pub async fn trade_for_cookie(
    State(tokens): State<Arc<Tokens>>,
    request: Request,
    next: Next,
) -> Response {
    let pairs = request.uri().query().unwrap_or_default().split('&');
    let (given, others): (Vec<&str>, Vec<&str>) =
        pairs.partition(|pair| pair.starts_with("token="));
    // A token has no spaces, so a `+` in it was typed as it is.
    let given = given.first().map(|pair| pair.replace('+', "%2B"));
    let token =
        given.and_then(|pair| Some(form_urlencoded::parse(pair.as_bytes()).next()?.1.into_owned()));
    let Some(token) =
        token.filter(|it| request.method() == Method::GET && tokens.user_of(it).is_some())
    else {
        return next.run(request).await;
    };
    let is_https =
        request.headers().get("x-forwarded-proto").is_some_and(|scheme| scheme == "https");
    let cookie = Cookie::build((tokens.cookie_name(request.headers()), token));
    // `Strict` would keep it from a link that is opened from another site, such as a chat.
    let cookie = cookie.path("/").http_only(true).same_site(SameSite::Lax).secure(is_https);
    let page = request.uri().path().rsplit('/').next().unwrap_or_default();
    let target =
        format!("./{page}{}{}", if others.is_empty() { "" } else { "?" }, others.join("&"));
    ([(header::CACHE_CONTROL, "no-store")], CookieJar::new().add(cookie), Redirect::to(&target))
        .into_response()
}
