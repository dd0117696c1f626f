//! Classes for reqwest's errors. A macro writes the same impls for each supported version.

use http::{HeaderMap, StatusCode};

use crate::classify::cause::Link;
use crate::classify::classify_by_link;
use crate::classify::http_status::status_classes;
use crate::http::CheckStatus;
use crate::http::sealed::Head;
use crate::{Class, Classes};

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

macro_rules! classify_version {
    ($reqwest:ident) => {
        classify_by_link!($reqwest::Error, |error: &$reqwest::Error| {
            // In a browser, reqwest has neither `is_connect` nor a blocking client.
            #[cfg(all(target_arch = "wasm32", any(target_os = "unknown", target_os = "none")))]
            let is_connect = false;
            #[cfg(not(all(
                target_arch = "wasm32",
                any(target_os = "unknown", target_os = "none")
            )))]
            let is_connect = error.is_connect();
            link(error.status(), error.is_timeout(), is_connect)
        });

        check_status_of!($reqwest::Response);
        #[cfg(not(all(target_arch = "wasm32", any(target_os = "unknown", target_os = "none"))))]
        check_status_of!($reqwest::blocking::Response);
    };
}

#[cfg(feature = "reqwest-012")]
classify_version!(reqwest_012);
#[cfg(feature = "reqwest-013")]
classify_version!(reqwest);

fn link(status: Option<StatusCode>, is_timeout: bool, is_connect: bool) -> Link<'static> {
    let mut classes = status.map_or(Classes::NONE, |status| status_classes(status.as_u16()));
    // The type of reqwest's own timeout is private, so the walk would not know it.
    if is_timeout {
        classes |= Class::Timeout;
    }
    if is_connect {
        classes |= Class::Connect;
    }
    Link::own(classes, None).inheriting(None)
}
