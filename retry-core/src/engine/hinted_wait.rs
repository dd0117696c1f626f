//! Turns a server's hint, such as `Retry-After`, into a wait.

use core::time::Duration;

use crate::StopReason;
use crate::classify::hint::Hint;
use crate::decision::Verdict;
use crate::random::between;
use crate::rules::Rules;
use crate::time::nanos;

/// The shortest wait that respects `hint`, with up to 10% of jitter if the back-off is random. An
/// error if the call cannot wait that long.
pub(super) fn hinted_wait(rules: &Rules, hint: Hint, elapsed: Duration) -> Verdict {
    let (limit, may_clamp) =
        (rules.longest_hint(), rules.clamps_long_hints || rules.limit().is_none());
    let least = match hint {
        Hint::Never => return Err(StopReason::HintTooLong),
        Hint::Wait(wait) => match rules.within_deadline(wait, elapsed)? {
            wait if wait > limit && !may_clamp => return Err(StopReason::HintTooLong),
            wait => wait.min(limit),
        },
        // If the rate limit resets after the deadline, try a capped wait, so as to still wait
        // longer than the back-off.
        Hint::Advice(wait) => [limit, rules.longest_throttle_wait()]
            .into_iter()
            .map(|longest| wait.min(longest).min(limit))
            .find(|wait| rules.remaining(elapsed).is_none_or(|left| *wait < left))
            .unwrap_or_default(),
    };
    let least = nanos(least);
    if !rules.backoff.is_random() {
        return Ok(Duration::from_nanos(least));
    }
    // Jitter must not push the wait past the deadline.
    let room = rules.remaining(elapsed).map_or(u64::MAX, nanos);
    Ok(Duration::from_nanos(between(least, least.saturating_add(least / 10).min(room))))
}
