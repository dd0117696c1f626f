//! A download that resumes by offset each time its connection is cut, and fails if the file changes
//! meanwhile. The client's part is in `resume/mod.rs`.
//!
//! Run it with `cargo run -F full --example download`. It starts its own server on loopback.

mod resume;

use std::sync::LazyLock;
use std::time::Duration;

use anyhow::ensure;
use axum::body::Body;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, TryStreamExt, stream};
use retry_core::{Class, Profile};
use sha2::{Digest, Sha256};

/// Three tries are enough for any number of cuts, as each chunk starts the count afresh.
static DOWNLOADS: Profile = Profile::new().on(&[Class::Transient]).timeout(Duration::from_secs(10));

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/file", listener.local_addr()?);
    let routes = axum::Router::new().route("/file", axum::routing::get(serve_a_part));
    tokio::spawn(axum::serve(listener, routes).into_future());
    let client = reqwest::Client::builder().no_proxy().build()?;

    let chunks = resume::download(&DOWNLOADS, client, url);
    let checksum =
        chunks.try_fold(Sha256::new(), async |sum, chunk| Ok(sum.chain_update(chunk))).await?;

    ensure!(checksum.finalize() == Sha256::digest(&*FILE), "the checksum is wrong");
    println!("got {} bytes, and the checksum matches", FILE.len());
    Ok(())
}

static FILE: LazyLock<Vec<u8>> =
    LazyLock::new(|| std::iter::repeat_with(|| fastrand::u8(..)).take(5_000_000).collect());

const ETAG: &str = "\"first\"";

/// Cuts every connection after 900 kB.
async fn serve_a_part(headers: HeaderMap) -> Response {
    let is_same_file = headers.get(header::IF_RANGE).is_some_and(|etag| etag == ETAG);
    let range = headers.get(header::RANGE).and_then(|range| range.to_str().ok());
    let offset: Option<usize> = range
        .filter(|_| is_same_file)
        .and_then(|range| range.strip_prefix("bytes=")?.strip_suffix('-')?.parse().ok());
    let start = offset.unwrap_or(0);
    println!("asked from byte {start}");
    let Some(rest) = FILE.get(start..).filter(|rest| !rest.is_empty()) else {
        return StatusCode::RANGE_NOT_SATISFIABLE.into_response();
    };

    let cut = stream::iter((rest.len() > 900_000).then_some(())).then(async |()| {
        tokio::time::sleep(Duration::from_millis(50)).await;
        Err(std::io::Error::other("cut"))
    });
    let part = stream::iter([Ok(&rest[..rest.len().min(900_000)])]).chain(cut);
    let response = ([(header::ETAG, ETAG)], Body::from_stream(part));
    if offset.is_none() {
        return response.into_response();
    }
    let range = format!("bytes {start}-{}/{}", FILE.len() - 1, FILE.len());
    (StatusCode::PARTIAL_CONTENT, [(header::CONTENT_RANGE, range)], response).into_response()
}
