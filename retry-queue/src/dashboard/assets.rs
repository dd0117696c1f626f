//! The style sheet, the script and the icon.

use std::hash::Hasher;
use std::sync::LazyLock;

use axum::Router;
use axum::http::header;
use axum::routing::get;

use super::App;

const ASSETS: [(&str, &str, &str); 3] = [
    ("style.css", "text/css; charset=utf-8", include_str!("assets/style.css")),
    ("live.js", "text/javascript; charset=utf-8", include_str!("assets/live.js")),
    ("icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];

pub(super) fn routes() -> Router<App> {
    ASSETS.into_iter().fold(Router::new(), |routes, (name, media_type, text)| {
        let headers = [
            (header::CONTENT_TYPE, media_type),
            (header::CACHE_CONTROL, "max-age=86400"),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        ];
        routes.route(&format!("/assets/{name}"), get(async move || (headers, text)))
    })
}

/// An asset's path. Its query is a hash of the assets, so that no browser uses cached ones from an
/// earlier release.
pub(super) fn path(name: &str) -> String {
    static VERSION: LazyLock<u64> = LazyLock::new(|| {
        let mut hasher = fnv::FnvHasher::default();
        for (_, _, text) in ASSETS {
            hasher.write(text.as_bytes());
        }
        hasher.finish()
    });
    format!("assets/{name}?{:x}", *VERSION)
}
