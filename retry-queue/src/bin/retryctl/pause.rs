//! `retryctl pause` and `resume`.

use anyhow::Result;
use retry_queue::__operator::paused_kinds;
use serde_json::json;

use crate::arguments::OneKind;
use crate::output::{Output, printable};
use crate::store::{Store, note_unknown_kinds};

pub async fn set_paused(
    store: &Store,
    OneKind { kind, dry_run }: &OneKind,
    paused: bool,
    output: &mut Output,
) -> Result<()> {
    let queue = store.change(*dry_run).await?;
    let changed = match (dry_run, paused) {
        (true, _) => paused != paused_kinds(&queue).await?.contains(kind),
        (false, true) => queue.pause(kind).await?,
        (false, false) => queue.resume(kind).await?,
    };
    let outcome = match (changed, paused, dry_run) {
        (false, true, _) => "was paused already",
        (false, false, _) => "was not paused",
        (true, true, true) => "would be paused",
        (true, false, true) => "would be resumed",
        (true, true, false) => "is paused. Running jobs finish, and pushes go on",
        (true, false, false) => "is resumed",
    };
    let mut summary = json!({ "kind": kind, "paused": paused, "changed": changed });
    if *dry_run {
        summary["dry_run"] = true.into();
    }
    output.print(&summary, || format!("`{}` {outcome}.", printable(kind)))?;
    note_unknown_kinds(&queue, std::slice::from_ref(kind), output).await
}
