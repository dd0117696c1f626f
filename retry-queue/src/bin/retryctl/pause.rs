//! `retryctl pause` and `resume`.

use anyhow::Result;
use retry_queue::__operator;

use crate::arguments::OneKind;
use crate::output::Output;
use crate::store::{Store, note_unknown_kinds};

pub async fn set_paused(
    store: &Store,
    OneKind { kind, dry_run }: &OneKind,
    paused: bool,
    output: &mut Output,
) -> Result<()> {
    let queue = store.change(*dry_run).await?;
    let report = __operator::set_paused(&queue, kind, paused, *dry_run).await?;
    output.print(&report, || report.to_string())?;
    note_unknown_kinds(&queue, std::slice::from_ref(kind), output).await
}
