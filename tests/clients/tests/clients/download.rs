//! The download example's client, against servers that cut the first connection.

#[path = "../../../../examples/resume/mod.rs"]
mod resume;

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc;

use futures::TryStreamExt;
use retry_core::{Class, Profile, test};

static PROFILE: Profile = Profile::new().on(&[Class::Transient]);

const FIRST: &str = "200 OK\r\nETag: \"1\"";

/// A response that promises ten bytes and is cut after `body`.
fn cut(head: &str, body: &str) -> String {
    format!("HTTP/1.1 {head}\r\nContent-Length: 10\r\n\r\n{body}")
}

fn whole(head: &str, body: &str) -> String {
    let length = body.len();
    format!("HTTP/1.1 {head}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}")
}

fn part(etag: &str, range: &str, body: &str) -> String {
    whole(&format!("206 Partial Content\r\nETag: {etag}\r\nContent-Range: bytes {range}"), body)
}

/// The file or the error's text, and the heads of the requests that got these responses.
async fn download<const N: usize>(responses: [String; N]) -> (Result<String, String>, Vec<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (record, requests) = mpsc::channel();
    std::thread::spawn(move || {
        for response in responses {
            let (mut stream, _) = listener.accept().unwrap();
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            record.send(head.join("\n")).unwrap();
            stream.write_all(response.as_bytes()).unwrap();
        }
    });

    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let file = resume::download(&PROFILE, client, url)
        .try_fold(String::new(), async |file, chunk| {
            Ok(file + std::str::from_utf8(chunk.as_ref())?)
        });
    let (file, _) = test::record_async(file).await;
    (file.map_err(|error| error.to_string()), requests.try_iter().collect())
}

#[tokio::test]
async fn an_unchanged_file_is_resumed_with_if_range() {
    let busy = whole("503 Service Unavailable", "");
    let (file, requests) =
        download([cut(FIRST, "hello"), busy, part("\"1\"", "5-9/10", "world")]).await;
    assert_eq!(file.unwrap(), "helloworld");
    assert!(!requests[0].contains("range"), "{requests:?}");
    assert!(requests[2].contains("\nrange: bytes=5-\nif-range: \"1\""), "{requests:?}");
}

#[tokio::test]
async fn a_file_that_changes_is_an_error_whether_or_not_the_server_obeys_if_range() {
    for second in [whole("200 OK\r\nETag: \"2\"", "HELLOWORLD"), part("\"2\"", "5-9/10", "WORLD")] {
        let (file, _) = download([cut(FIRST, "hello"), second]).await;
        assert_eq!(file.unwrap_err(), "the file has changed");
    }
}

#[tokio::test]
async fn a_file_that_changes_before_its_first_byte_arrives_is_the_new_one() {
    let (file, _) = download([cut(FIRST, ""), whole("200 OK\r\nETag: \"2\"", "HELLOWORLD")]).await;
    assert_eq!(file.unwrap(), "HELLOWORLD");
}

#[tokio::test]
async fn a_file_with_no_strong_etag_is_downloaded_but_not_resumed() {
    for head in ["200 OK", "200 OK\r\nETag: W/\"1\""] {
        assert_eq!(download([whole(head, "helloworld")]).await.0.unwrap(), "helloworld");

        let (file, requests) =
            download([cut(head, "hello"), part("W/\"1\"", "5-9/10", "world")]).await;
        assert_eq!(file.unwrap_err(), "cannot resume a file that has no strong ETag");
        assert_eq!(requests.len(), 1);
    }
}

#[tokio::test]
async fn anything_but_the_rest_of_the_file_is_an_error() {
    let (file, _) = download([cut(FIRST, "hello"), whole(FIRST, "helloworld")]).await;
    assert_eq!(file.unwrap_err(), "the server cannot resume");

    for (range, body) in [("0-9/10", "helloworld"), ("5-7/10", "wor"), ("5-7/*", "wor"), ("", "")] {
        let (file, _) = download([cut(FIRST, "hello"), part("\"1\"", range, body)]).await;
        assert_eq!(file.unwrap_err(), "the server did not send the rest from byte 5", "{range}");
    }
}
