//! Resumes a download only where the server shows that the file is still the same.

use anyhow::{Context, ensure};
use futures::{Stream, TryStreamExt};
use reqwest::header::{ACCEPT_ENCODING, CONTENT_RANGE, ETAG, HeaderValue, IF_RANGE, RANGE};
use reqwest::{Client, Response, StatusCode};
use retry_core::http::CheckStatus;
use retry_core::{Profile, RetryStream};

/// How many bytes have arrived, and the version of the file that they belong to.
#[derive(Clone, Default)]
struct Position {
    offset: usize,
    etag: Option<HeaderValue>,
}

/// The chunks of one version of the file, or else an error. The errors made here have no class, so a
/// profile that retries only `Transient` stops at them.
pub fn download(
    profile: &'static Profile,
    client: Client,
    url: String,
) -> impl Stream<Item = anyhow::Result<impl AsRef<[u8]>>> {
    let open = move |position| {
        let (client, url) = (client.clone(), url.clone());
        async move {
            let response = request(&client, &url, position).await?;
            // A weak ETag does not promise the same bytes.
            let etag = response.headers().get(ETAG).filter(|tag| tag.as_bytes().starts_with(b"\""));
            let etag = etag.cloned();
            let chunks = response.bytes_stream().map_err(anyhow::Error::from);
            anyhow::Ok(chunks.map_ok(move |chunk| (chunk, etag.clone())))
        }
    };
    let chunks = RetryStream::new(profile, Position::default(), open, |position, (chunk, etag)| {
        position.offset += chunk.len();
        position.etag.clone_from(etag);
    });
    chunks.map_ok(|(chunk, _)| chunk)
}

async fn request(client: &Client, url: &str, position: Position) -> anyhow::Result<Response> {
    let Position { offset, etag } = position;
    // A range counts the bytes as they are sent, so they must not be compressed on the way.
    let request = client.get(url).header(ACCEPT_ENCODING, "identity");
    if offset == 0 {
        let response = request.send().await?.check_status()?;
        ensure!(response.status() == StatusCode::OK, "the server did not send the file");
        return Ok(response);
    }

    let etag = etag.context("cannot resume a file that has no strong ETag")?;
    let request = request.header(RANGE, format!("bytes={offset}-")).header(IF_RANGE, &etag);
    let response = request.send().await?.check_status()?;
    // Some servers ignore `If-Range`, so the status alone does not show this.
    ensure!(response.headers().get(ETAG) == Some(&etag), "the file has changed");
    ensure!(response.status() == StatusCode::PARTIAL_CONTENT, "the server cannot resume");
    ensure!(is_rest(&response, offset), "the server did not send the rest from byte {offset}");
    Ok(response)
}

/// Whether `Content-Range` runs from `offset` to the end of the file.
fn is_rest(response: &Response, offset: usize) -> bool {
    let range = response.headers().get(CONTENT_RANGE).and_then(|range| range.to_str().ok());
    let length = range.and_then(|range| range.rsplit_once('/')?.1.parse::<usize>().ok());
    length.is_some_and(|length| {
        length > offset && range == Some(&format!("bytes {offset}-{}/{length}", length - 1))
    })
}
