use core::ops::RangeInclusive;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// Tokens are counted in thousandths.
const TOKEN: u32 = 1000;

/// A limit on retries that many calls share, so that an outage does not multiply the load.
///
/// It follows gRPC's throttling rule. The budget starts full; a retryable failure takes one token
/// and a success adds `ratio`; no retry starts while half the tokens or fewer are left. First
/// attempts always run, and a full budget allows one retry however small it is. In the long run that
/// allows about `ratio` retries per success.
///
/// ```
/// # #[cfg(all(feature = "macros", feature = "std"))] {
/// use retry_core::{Budget, retry};
///
/// static SEARCH: Budget = Budget::new(10, 0.1);
///
/// #[retry(tries = 100, backoff = "none", budget = SEARCH)]
/// fn search(calls: &mut u32) -> Result<(), &'static str> {
///     *calls += 1;
///     Err("down")
/// }
///
/// let mut calls = 0;
/// assert!(search(&mut calls).is_err());
/// assert_eq!(calls, 5);
/// # }
/// ```
#[derive(Debug)]
pub struct Budget {
    tokens: AtomicU32,
    max: u32,
    refill: u32,
    #[cfg(feature = "test-util")]
    id: crate::recording::fresh_guards::GuardId,
}

impl Budget {
    pub(crate) const SIZES: RangeInclusive<u32> = 1..=1_000_000;
    pub(crate) const RATIOS: RangeInclusive<f64> = 0.001..=1000.0;

    /// A full budget of `max_tokens`, to which each success adds `ratio` of a token.
    ///
    /// # Panics
    /// If `max_tokens` is not between 1 and 1,000,000, or `ratio` not between 0.001 and 1,000.
    #[must_use]
    #[expect(
        clippy::cast_possible_truncation,
        clippy::cast_sign_loss,
        reason = "the range is checked"
    )]
    pub const fn new(max_tokens: u32, ratio: f64) -> Self {
        assert!(
            max_tokens >= *Self::SIZES.start() && max_tokens <= *Self::SIZES.end(),
            "a budget holds 1 to 1,000,000 tokens"
        );
        assert!(
            ratio >= *Self::RATIOS.start() && ratio <= *Self::RATIOS.end(),
            "a budget's ratio must be 0.001 to 1,000"
        );
        let max = max_tokens * TOKEN;
        Self {
            tokens: AtomicU32::new(max),
            max,
            refill: (ratio * TOKEN as f64 + 0.5) as u32,
            #[cfg(feature = "test-util")]
            id: crate::recording::fresh_guards::GuardId::new(),
        }
    }

    /// The tokens that are left, for metrics.
    #[must_use]
    pub fn tokens(&self) -> f64 {
        forward_to_test_copy!(self.tokens());
        f64::from(self.tokens.load(Relaxed)) / f64::from(TOKEN)
    }

    #[inline]
    pub(crate) fn deposit(&self) {
        forward_to_test_copy!(self.deposit());
        // A full budget is only read, so healthy callers do not contend for it.
        let refilled =
            |tokens: u32| (tokens < self.max).then(|| (tokens + self.refill).min(self.max));
        let _already_full = self.tokens.fetch_update(Relaxed, Relaxed, refilled);
    }

    /// Takes a token only if the budget would allow a retry. A hedge uses this: it is not a
    /// failure, so a refused hedge must not drain the budget.
    #[cfg(feature = "std")]
    pub(crate) fn withdraw_if_spare(&self) -> bool {
        forward_to_test_copy!(self.withdraw_if_spare());
        let spend = |tokens: u32| self.allows_retry(tokens).then(|| tokens - TOKEN);
        self.tokens.fetch_update(Relaxed, Relaxed, spend).is_ok()
    }

    /// Whether a retry could start after one more failure.
    #[cfg(feature = "test-util")]
    pub(crate) fn would_allow_retry(&self) -> bool {
        forward_to_test_copy!(self.would_allow_retry());
        self.allows_retry(self.tokens.load(Relaxed))
    }

    /// Takes a token, and returns whether a retry may start.
    pub(crate) fn withdraw(&self) -> bool {
        forward_to_test_copy!(self.withdraw());
        let spend = |tokens: u32| tokens.saturating_sub(TOKEN);
        let (Ok(before) | Err(before)) =
            self.tokens.fetch_update(Relaxed, Relaxed, |tokens| Some(spend(tokens)));
        self.allows_retry(before)
    }

    /// Whether more than half is left after taking one of `tokens`. A full budget always allows a
    /// retry, since one of 1 or 2 tokens could never pass that test.
    fn allows_retry(&self, tokens: u32) -> bool {
        tokens.saturating_sub(TOKEN) > self.max / 2 || tokens == self.max
    }
}

#[cfg(feature = "test-util")]
impl crate::recording::fresh_guards::Guard for Budget {
    fn id(&self) -> &crate::recording::fresh_guards::GuardId {
        &self.id
    }

    fn unused(&self) -> Self {
        Self {
            tokens: AtomicU32::new(self.max),
            id: crate::recording::fresh_guards::GuardId::new(),
            ..*self
        }
    }
}
