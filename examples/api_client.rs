//! A client of several methods that share one profile, read from TOML. Its token is refreshed when it
//! expires, and its errors come from a crate that retry-core knows nothing of.
//!
//! Run it with `cargo run -F full --example api_client`.

use retry_core::{Class, Classification, Profile, retry};

const SETTINGS: &str = r#"
    name = "shop"
    tries = 4
    backoff = "exp(50ms, max = 1s, jitter = equal)"
    timeout = "300ms"
    on = "transient"
    breaker = { min_calls = 20 }
"#;

/// Says once what the vendor's errors mean. `register!` would teach anyhow the same.
fn classes(error: &vendor::Error) -> Classification {
    match error {
        vendor::Error::Refused => Class::Connect.into(),
        vendor::Error::Reset => Class::Disconnected.into(),
        vendor::Error::Quota(wait) => (Class::Throttled, Some(*wait)).into(),
        vendor::Error::Expired | vendor::Error::Other(_) => None.into(),
    }
}

struct Shop {
    profile: Profile,
    sdk: vendor::Sdk,
    token: String,
}

#[retry(
    profile = self.profile,
    classify = classes,
    on = [Transient, vendor::Error::Expired],
    aborted = |aborted| vendor::Error::Other(aborted.to_string()),
    before_retry = async |error| self.refresh_token_after(error).await,
    on_retry = |event| event.error().into_iter().for_each(|error| println!("  {error}; trying again")),
)]
impl Shop {
    #[retry]
    async fn item(&mut self, id: u32) -> Result<String, vendor::Error> {
        self.sdk.send(&self.token, &format!("item {id}")).await
    }

    #[retry]
    async fn search(&mut self, words: &str) -> Result<String, vendor::Error> {
        self.sdk.send(&self.token, &format!("search {words}")).await
    }

    /// An order must not be placed twice, so it is repeated only if it was turned away.
    #[retry(on = [Connect, Throttled, vendor::Error::Expired])]
    async fn order(&mut self, id: u32) -> Result<String, vendor::Error> {
        self.sdk.send(&self.token, &format!("order {id}")).await
    }

    async fn refresh_token_after(&mut self, error: &vendor::Error) -> Result<(), vendor::Error> {
        if let vendor::Error::Expired = error {
            self.token = self.sdk.log_in().await?;
        }
        Ok(())
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let mut shop = Shop {
        profile: toml::from_str(SETTINGS)?,
        sdk: vendor::Sdk::default(),
        token: "old".into(),
    };

    println!("item 7");
    println!("  {}", shop.item(7).await?);
    println!("search");
    println!("  {}", shop.search("tea").await?);
    println!("order 7");
    let error = shop.order(7).await.unwrap_err();
    println!("  {error}; it may have been placed, so it is not sent again");
    assert!(matches!(error, vendor::Error::Reset));
    Ok(())
}

/// Stands for another crate, whose service is having a bad day.
mod vendor {
    use std::time::Duration;

    #[derive(Debug, thiserror::Error)]
    pub enum Error {
        #[error("the token has expired")]
        Expired,
        #[error("connection refused")]
        Refused,
        #[error("connection reset")]
        Reset,
        #[error("over quota for {0:?}")]
        Quota(Duration),
        #[error("{0}")]
        Other(String),
    }

    #[derive(Default)]
    pub struct Sdk {
        requests: u32,
    }

    impl Sdk {
        pub async fn log_in(&self) -> Result<String, Error> {
            tokio::time::sleep(Duration::from_millis(10)).await;
            Ok("fresh".into())
        }

        pub async fn send(&mut self, token: &str, request: &str) -> Result<String, Error> {
            self.requests += 1;
            match self.requests {
                _ if token != "fresh" => Err(Error::Expired),
                2 | 8 => Err(Error::Reset),
                4 => std::future::pending().await,
                5 => Err(Error::Quota(Duration::from_millis(400))),
                7 => Err(Error::Refused),
                _ => Ok(format!("the answer to `{request}`")),
            }
        }
    }
}
