//! `retryctl migrate`.

use std::sync::Arc;

use anyhow::Result;
use retry_queue::__operator::migrate::{self, Migration, Outcome};
use serde_json::json;

use crate::output::{Output, spinner};
use crate::store::Store;

pub async fn migrate(
    store: &Store,
    only_script: bool,
    force: bool,
    output: &mut Output,
) -> Result<()> {
    let progress = spinner("Opening the store");
    let report = move |step: &str| {
        // A log shows no spinner, and gets a line for each step.
        if progress.is_hidden() {
            eprintln!("{step}…");
        } else {
            progress.set_message(step.to_owned());
        }
    };
    let migration =
        Migration { force, only_script, progress: Some(Arc::new(report)), ..Migration::default() };
    let outcome = migrate::migrate(&store.0, migration).await?;
    let text = match &outcome {
        Outcome::Script(script) => {
            return output.print(&json!({ "sql": script }), || script.clone());
        }
        Outcome::UpToDate if only_script => {
            return output
                .print(&json!({ "sql": null }), || "-- The store is up to date.".to_owned());
        }
        Outcome::UpToDate => "The store is up to date.",
        Outcome::Created => "The tables were created.",
        Outcome::Upgraded => "The store was upgraded.",
    };
    let summary =
        json!({ "upgraded": outcome == Outcome::Upgraded, "created": outcome == Outcome::Created });
    output.print(&summary, || text.to_owned())
}
