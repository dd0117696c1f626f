//! A download that resumes by offset each time its connection is cut.
//!
//! Run it with `cargo run -F full --example download`. It starts its own server on loopback.

use std::sync::LazyLock;
use std::time::Duration;

use anyhow::ensure;
use axum::body::Body;
use axum::http::{HeaderMap, StatusCode, header};
use futures::{StreamExt, TryStreamExt, stream};
use retry_core::http::CheckStatus;
use retry_core::{Class, Profile, RetryStream};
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

    let open = async |offset: usize| {
        println!("asking from byte {offset}");
        let request = client.get(&url).header(header::RANGE, format!("bytes={offset}-"));
        let response = request.send().await?.check_status()?;
        ensure!(response.status() == StatusCode::PARTIAL_CONTENT, "the server cannot resume");
        Ok(response.bytes_stream().map_err(anyhow::Error::from))
    };
    let chunks = RetryStream::new(&DOWNLOADS, 0, open, |offset, chunk| *offset += chunk.len());
    let checksum =
        chunks.try_fold(Sha256::new(), async |sum, chunk| Ok(sum.chain_update(chunk))).await?;

    ensure!(checksum.finalize() == Sha256::digest(&*FILE), "the checksum is wrong");
    println!("got {} bytes, and the checksum matches", FILE.len());
    Ok(())
}

static FILE: LazyLock<Vec<u8>> =
    LazyLock::new(|| std::iter::repeat_with(|| fastrand::u8(..)).take(5_000_000).collect());

/// Cuts every connection after 900 kB.
async fn serve_a_part(headers: HeaderMap) -> Result<(StatusCode, Body), StatusCode> {
    let range = headers.get(header::RANGE).and_then(|range| range.to_str().ok());
    let offset =
        range.and_then(|range| range.strip_prefix("bytes=")?.strip_suffix('-')?.parse().ok());
    let rest = offset
        .and_then(|offset: usize| FILE.get(offset..))
        .ok_or(StatusCode::RANGE_NOT_SATISFIABLE)?;
    let cut = stream::iter((rest.len() > 900_000).then_some(())).then(async |()| {
        tokio::time::sleep(Duration::from_millis(50)).await;
        Err(std::io::Error::other("cut"))
    });
    let part = stream::iter([Ok(&rest[..rest.len().min(900_000)])]).chain(cut);
    Ok((StatusCode::PARTIAL_CONTENT, Body::from_stream(part)))
}
