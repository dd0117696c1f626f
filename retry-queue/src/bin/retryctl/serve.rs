//! `retryctl serve`.

use std::env::{self, VarError};
use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context, Result};
use retry_queue::__Tokens as Tokens;
use serde_json::json;
use tokio::net::TcpListener;

use crate::output::Output;
use crate::store::Store;
use crate::usage;

pub async fn serve(
    store: &Store,
    listen: &str,
    read_only: bool,
    output: &mut Output,
) -> Result<()> {
    let listener = TcpListener::bind(listen.trim()).await;
    let listener = listener
        .with_context(|| format!("cannot listen on {listen} (--listen names another address)"))?;
    let address = listener.local_addr()?;
    let (given, for_reading) = (token_in("RETRYCTL_TOKEN")?, token_in("RETRYCTL_READ_TOKEN")?);
    if given.is_some() && given == for_reading {
        return usage("RETRYCTL_READ_TOKEN must differ from RETRYCTL_TOKEN");
    }
    // A token that was given is never printed, since the output may go to a log.
    let (main, query) = match given {
        Some(token) => (token, String::new()),
        None => {
            let token = Tokens::random()?;
            (token.clone(), format!("?token={token}"))
        }
    };
    let queue = store.change(read_only).await?;

    let local = SocketAddr::new(Ipv4Addr::LOCALHOST.into(), address.port());
    let url =
        format!("http://{}/{query}", if address.ip().is_unspecified() { local } else { address });
    output.print(&json!({ "url": url }), || url.clone())?;
    output.flush()?;
    if query.is_empty() {
        output.note("In a browser, add `?token=` and the value of RETRYCTL_TOKEN.")?;
    }
    if !address.ip().is_loopback() {
        output.note("This is plain HTTP, in which the token can be read. Put a proxy with TLS in front of it.")?;
    }

    let tokens = Tokens { main, for_reading, read_only, port: address.port() };
    Ok(axum::serve(listener, tokens.guard(&queue)).await?)
}

fn token_in(variable: &str) -> Result<Option<String>> {
    let is_token =
        |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic());
    match env::var(variable) {
        Err(VarError::NotPresent) => Ok(None),
        Ok(text) if is_token(text.trim()) => Ok(Some(text.trim().to_owned())),
        _ => usage(format!(
            "{variable} must be ASCII letters, digits or signs, with no spaces, and not empty"
        )),
    }
}
