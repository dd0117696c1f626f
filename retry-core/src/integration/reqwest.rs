use http::{HeaderMap, StatusCode};

use crate::classify::cause::Link;
use crate::classify::classify_by_link;
use crate::http::sealed::Head;
use crate::http::{CheckStatus, status_classes};
use crate::{Class, Classes};

classify_by_link!(reqwest::Error, link);

fn link(error: &reqwest::Error) -> Link<'_> {
    let mut classes =
        error.status().map_or(Classes::NONE, |status| status_classes(status.as_u16()));
    // The type of reqwest's own timeout is private, so the walk would not know it.
    if error.is_timeout() {
        classes |= Class::Timeout;
    }
    // In a browser, reqwest has neither this method nor a blocking client.
    #[cfg(not(all(target_arch = "wasm32", any(target_os = "unknown", target_os = "none"))))]
    if error.is_connect() {
        classes |= Class::Connect;
    }
    Link::own(classes, None).inheriting(None)
}

macro_rules! check_status_of {
    ($response:ty) => {
        impl CheckStatus for $response {}

        impl Head for $response {
            fn head(&self) -> (StatusCode, &HeaderMap) {
                (self.status(), self.headers())
            }
        }
    };
}

check_status_of!(reqwest::Response);
#[cfg(not(all(target_arch = "wasm32", any(target_os = "unknown", target_os = "none"))))]
check_status_of!(reqwest::blocking::Response);
