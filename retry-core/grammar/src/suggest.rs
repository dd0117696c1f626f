//! Finds the word that a misspelling, or another library's term, stands for.

const LONGEST_NAME: usize = 32;

/// What other retry libraries call our options.
pub const OPTION_SYNONYMS: &[(&str, &str)] = &[
    ("retries", "tries"),
    ("max_retries", "tries"),
    ("attempts", "tries"),
    ("max_attempts", "tries"),
    ("max_tries", "tries"),
    ("times", "tries"),
    ("max_times", "tries"),
    ("count", "tries"),
    ("stop_after_attempt", "tries"),
    ("delay", "backoff"),
    ("min_delay", "backoff"),
    ("max_delay", "backoff"),
    ("wait", "backoff"),
    ("interval", "backoff"),
    ("strategy", "backoff"),
    ("exponential", "backoff"),
    ("jitter", "backoff"),
    ("factor", "backoff"),
    ("max_elapsed_time", "deadline"),
    ("max_time", "deadline"),
    ("total_delay", "deadline"),
    ("total_timeout", "deadline"),
    ("stop_after_delay", "deadline"),
    ("retry_on", "on"),
    ("errors", "on"),
    ("exceptions", "on"),
    ("retry_if", "when"),
    ("if", "when"),
    ("condition", "when"),
    ("predicate", "when"),
    ("unless", "except"),
    ("ignore", "except"),
    ("abort_on", "except"),
    ("notify", "on_retry"),
    ("before_sleep", "on_retry"),
    ("on_backoff", "on_retry"),
    ("on_failure", "on_give_up"),
    ("recover", "fallback"),
    ("adjust", "decide"),
    ("circuit_breaker", "breaker"),
    ("cancellation_token", "cancel"),
    ("sleeper", "sleep"),
    ("rate_limit", "throttle"),
    ("level", "log"),
    ("log_level", "log"),
    ("hedging", "hedge"),
];

/// The one of `names` that `word` most likely means, if any is close.
#[must_use]
pub fn suggest<'n>(word: &str, names: &[&'n str], synonyms: &[(&str, &'n str)]) -> Option<&'n str> {
    let own = names.iter().map(|&name| (name, name));
    let foreign = synonyms.iter().copied().filter(|(_, name)| names.contains(name));
    own.chain(foreign)
        .filter_map(|(spelling, name)| Some((distance(word, spelling)?, name)))
        .filter(|&(distance, _)| distance <= word.len().div_ceil(3).min(3))
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, name)| name)
}

/// The edit distance between two words, ignoring case. Swapping neighbours is one edit.
fn distance(a: &str, b: &str) -> Option<usize> {
    if a.is_empty() || a.len() > LONGEST_NAME || b.len() > LONGEST_NAME {
        return None;
    }
    let (a, b) = (a.as_bytes(), b.as_bytes());
    let same = |i: usize, j: usize| a[i].eq_ignore_ascii_case(&b[j]);
    let mut above: [usize; LONGEST_NAME + 1] = core::array::from_fn(|j| j);
    let mut two_above = above;
    for i in 0..a.len() {
        let mut row = [i + 1; LONGEST_NAME + 1];
        for j in 0..b.len() {
            row[j + 1] =
                (above[j] + usize::from(!same(i, j))).min(above[j + 1] + 1).min(row[j] + 1);
            if i > 0 && j > 0 && same(i, j - 1) && same(i - 1, j) {
                row[j + 1] = row[j + 1].min(two_above[j - 1] + 1);
            }
        }
        (two_above, above) = (above, row);
    }
    Some(above[b.len()])
}
