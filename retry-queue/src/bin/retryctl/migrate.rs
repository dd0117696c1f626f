//! `retryctl migrate`.

use anyhow::Result;
use retry_queue::__operator::upgrade_script;
use serde_json::json;

use crate::output::Output;
use crate::store::Store;

pub async fn migrate(store: &Store, only_prints: bool, output: &mut Output) -> Result<()> {
    let script = upgrade_script(&store.read().await?);
    if only_prints {
        let text = script.as_deref().unwrap_or("-- The store is up to date.");
        return output.print(&json!({ "sql": script }), || text.to_owned());
    }
    store.write(false).await?;
    let text =
        if script.is_some() { "The store was upgraded." } else { "The store is up to date." };
    output.print(&json!({ "upgraded": script.is_some() }), || text.to_owned())
}
