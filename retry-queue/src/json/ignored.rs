//! Finds a stored field that decoding into the job's type would silently drop.
//!
//! serde cannot report such a field inside a flattened struct or a tagged enum. So the decoded job
//! is serialized again, and each stored field that is missing from the output is probed: its value
//! is replaced with nonsense, and if the job still decodes the same, the field is ignored. The
//! probe tells an ignored field from one that has an alias or is not written when empty.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

const PROBE: &str = "retry-queue probe";
/// As deep as `serde_json` decodes.
const MAX_DEPTH: usize = 128;

/// The path of the first such field that is neither `null` nor `retired`. `job` was decoded from `stored`.
pub(crate) fn find<J>(stored: &str, job: &J, retired: &[&str]) -> Option<String>
where
    J: Serialize + DeserializeOwned,
{
    let written = serde_json::to_string(job).ok().filter(|written| written != stored)?;
    let is_ignored = |value: &str| {
        let start = value.as_ptr().addr() - stored.as_ptr().addr();
        let (before, after) = (&stored[..start], &stored[start + value.len()..]);
        let probed = serde_json::from_str::<J>(&format!(r#"{before}{{"{PROBE}":[[]]}}{after}"#));
        // Compare lengths, as a map may be written in another order each time.
        probed
            .and_then(|job| serde_json::to_string(&job))
            .is_ok_and(|text| text.len() == written.len() && !text.contains(PROBE))
    };
    let mut search = Search { is_ignored, retired, path: Vec::new(), tested: HashSet::new() };
    search.finds_in(stored, &written, 0).then(|| search.path.join("."))
}

struct Search<'a, F> {
    is_ignored: F,
    retired: &'a [&'a str],
    path: Vec<String>,
    /// The depth and name of each field that has been probed. Each is probed once, or a long list
    /// would take quadratic time.
    tested: HashSet<(usize, String)>,
}

impl<F: Fn(&str) -> bool> Search<'_, F> {
    /// Whether `stored` has an ignored field, whose path is then left in `self.path`. `written` is
    /// the same part of the re-serialized job, or empty.
    fn finds_in(&mut self, stored: &str, written: &str, depth: usize) -> bool {
        if stored == written || depth == MAX_DEPTH {
            return false;
        }
        let items = |text| serde_json::from_str::<Vec<&RawValue>>(text).unwrap_or_default();
        let mut counterparts = items(written).into_iter().map(RawValue::get);
        for item in items(stored) {
            if self.finds_in(item.get(), counterparts.next().unwrap_or_default(), depth + 1) {
                return true;
            }
        }

        let fields =
            |text| serde_json::from_str::<BTreeMap<String, &RawValue>>(text).unwrap_or_default();
        let counterparts = fields(written);
        for (name, value) in fields(stored) {
            let (value, counterpart) = (value.get(), counterparts.get(&name).map(|it| it.get()));
            self.path.push(name.clone());
            if value != "null" && !self.is_retired() {
                let is_suspect = counterpart.is_none() && self.tested.insert((depth, name));
                if is_suspect && (self.is_ignored)(value)
                    || self.finds_in(value, counterpart.unwrap_or_default(), depth + 1)
                {
                    return true;
                }
            }
            self.path.pop();
        }
        false
    }

    fn is_retired(&self) -> bool {
        self.retired.iter().any(|retired| {
            retired.split('.').count() == self.path.len()
                && retired
                    .split('.')
                    .zip(&self.path)
                    .all(|(part, name)| part == "*" || part == name)
        })
    }
}
