//! A notice says what a form did. The form redirects, so that a reload does not send it again, and
//! a cookie carries the notice to the next page.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use axum::http::HeaderMap;
use axum_extra::extract::cookie::{Cookie, CookieJar, SameSite};
use moka::future::Cache;

use super::problem::Result;
use crate::{failure, time};

const COOKIE: &str = "retry-notice";
/// A cookie holds 4 KiB, and percent-encoding may triple each byte.
const MAX_BYTES: usize = 1000;

/// A notice that no page has shown within this time is dropped.
const LIFE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(super) struct Notice {
    pub(super) text: String,
    pub(super) is_failure: bool,
    pub(super) at: SystemTime,
}

impl Notice {
    pub(super) fn success(text: impl Into<String>) -> Self {
        Self { text: text.into(), is_failure: false, at: SystemTime::now() }
    }

    pub(super) fn failure(text: impl Into<String>) -> Self {
        Self { is_failure: true, ..Self::success(text) }
    }

    pub(super) fn to_cookie(&self) -> CookieJar {
        let (text, at) = (failure::storable(&self.text, MAX_BYTES), time::from_system(self.at));
        CookieJar::new().add(cookie(format!("{}:{at}:{text}", self.is_failure)))
    }
}

pub(super) fn read(headers: &HeaderMap) -> Option<Notice> {
    let cookies = CookieJar::from_headers(headers);
    let mut parts = cookies.get(COOKIE)?.value().splitn(3, ':');
    let (is_failure, at) =
        (parts.next()?.parse().ok()?, time::to_system(parts.next()?.parse().ok()?));
    let notice = Notice { text: parts.next()?.to_owned(), is_failure, at };
    (at.elapsed().unwrap_or_default() < LIFE).then_some(notice)
}

pub(super) fn removal() -> CookieJar {
    let mut cookie = cookie(String::new());
    cookie.make_removal();
    CookieJar::new().add(cookie)
}

fn cookie(value: String) -> Cookie<'static> {
    Cookie::build((COOKIE, value)).path("/").http_only(true).same_site(SameSite::Lax).build()
}

/// Recently submitted forms, keyed by their contents. Each rendering of a form includes a random
/// number, so only a repeated submission has the same key.
pub(super) struct Submissions(Cache<String, Notice>);

impl Submissions {
    pub(super) fn new() -> Self {
        let lru = moka::policy::EvictionPolicy::lru();
        let forms = Cache::builder().max_capacity(256).eviction_policy(lru);
        Self(forms.time_to_live(Duration::from_secs(3600)).build())
    }

    /// Makes a form idempotent: `work` runs once, however often the form is sent. If it fails, the
    /// form may be sent again.
    pub(super) async fn once(
        &self,
        form: Option<String>,
        work: impl Future<Output = Result<Notice>>,
    ) -> Notice {
        let work = Box::pin(work);
        let done = match form {
            None => work.await,
            Some(form) => match self.0.entry(form).or_try_insert_with(work).await {
                Ok(done) if done.is_fresh() => Ok(done.into_value()),
                Ok(done) => {
                    let first = done.into_value();
                    let text =
                        format!("{} The form was sent twice, and acted on once.", first.text);
                    Ok(Notice { text, at: SystemTime::now(), ..first })
                }
                Err(problem) => Err(Arc::unwrap_or_clone(problem)),
            },
        };
        done.unwrap_or_else(|problem| Notice::failure(problem.detail))
    }
}
