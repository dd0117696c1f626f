use core::time::Duration;
use core::{fmt, mem};

use crate::classify::ClassFilter;
use crate::engine::{Guards, Scope};
use crate::rules::{Rules, checked};
use crate::time::{Clock, OptionalDuration};
use crate::{Backoff, Breaker, Budget, Class, Policy, Throttle};

/// How to call one service: a policy, a timeout, the classes to retry, and the guards that all its
/// callers share.
///
/// It owns the guards, and so is not `Clone`: keep it in a `static`, a field or an `Arc`.
///
/// ```
/// # #[cfg(all(feature = "macros", feature = "tokio"))] {
/// use retry_core::{Breaker, Budget, Class, Policy, Profile, retry};
/// use std::time::Duration;
///
/// static PAYMENTS: Profile = Profile::new()
///     .name("payments")
///     .policy(Policy::new().tries(4))
///     .timeout(Duration::from_secs(2))
///     .on(&[Class::Transient])
///     .budget(Budget::new(10, 0.1))
///     .breaker(Breaker::new());
///
/// #[retry(profile = PAYMENTS)]
/// async fn balance(account: u64) -> anyhow::Result<i64> {
///     Ok(0)
/// }
///
/// // A charge that timed out may have been made, so it is repeated only if nothing was sent.
/// #[retry(profile = PAYMENTS, on = [Connect])]
/// async fn charge(account: u64, cents: u64) -> anyhow::Result<()> {
///     Ok(())
/// }
/// # }
/// ```
///
/// | To retry | Use |
/// |---|---|
/// | A function, or the methods of an `impl` block | [`profile = …`](macro@crate::retry#profile) |
/// | A closure | [`retry`](Self::retry), [`retry_async`](Self::retry_async) |
/// | A loop of your own | [`Retries::new`](crate::Retries::new) |
/// | A stream, a tower service, a reqwest client | `RetryStream`, `RetryLayer`, `RetryMiddleware`, under [their features](crate#features) |
///
/// # From configuration
///
/// With feature `serde` it is read from one flat table. Every field is optional, and others are refused.
///
/// ```toml
/// name = "payments"
/// tries = 4
/// backoff = "exp(200ms, max = 5s, jitter = full)"
/// deadline = "30s"
/// last_try = "2s"
/// timeout = "2s"
/// max_retry_after = "1m"
/// reset_after = "5m"
/// on = ["transient"]
/// except = "contention"
/// budget = { max_tokens = 10, ratio = 0.1 }
/// breaker = { failure_ratio = 0.5, min_calls = 10, window = "30s", open_for = "10s" }  # or true
/// throttle = true
/// redact = true
/// ```
#[must_use]
pub struct Profile {
    /// Stored with the async clock and no site. Each way to retry copies them and sets its own
    /// site.
    pub(crate) rules: Rules<Backoff>,
    budget: Option<Budget>,
    breaker: Option<Breaker>,
    throttle: Option<Throttle>,
}

impl Profile {
    /// The default [`Policy`], for every error, with no timeout and no guards.
    pub const fn new() -> Self {
        let rules = Rules::new("", Clock::Async, Policy::new());
        Self { rules, budget: None, breaker: None, throttle: None }
    }

    /// The name in logs and metrics.
    ///
    /// # Panics
    /// If it is empty.
    pub const fn name(mut self, name: &'static str) -> Self {
        self.rules.name = Some(checked::name(name));
        self
    }

    /// The tries, the back-off and the deadline.
    pub const fn policy(mut self, policy: Policy) -> Self {
        self.rules = self.rules.policy(policy);
        self
    }

    /// Drops an async attempt that runs longer than `limit`. A blocking attempt cannot be
    /// interrupted, but can read the limit from
    /// [`Attempt::time_limit`](crate::Attempt::time_limit).
    ///
    /// # Panics
    /// If it is zero.
    pub const fn timeout(mut self, limit: Duration) -> Self {
        self.rules.timeout = OptionalDuration::of(checked::timeout(limit));
        self
    }

    /// The longest wait that a server's hint, such as `Retry-After`, may ask for. The default is
    /// the deadline if there is one. Otherwise it is an hour if the tries are unlimited, and 60 s
    /// if they are limited.
    pub const fn max_retry_after(mut self, limit: Duration) -> Self {
        self.rules.max_retry_after = OptionalDuration::of(limit);
        self
    }

    /// An attempt that ran this long before failing counts as the first failure again.
    ///
    /// # Panics
    /// If it is zero.
    pub const fn reset_after(mut self, healthy: Duration) -> Self {
        self.rules.reset_after = OptionalDuration::of(checked::reset_after(healthy));
        self
    }

    /// Retries only failures of one of these classes.
    ///
    /// # Panics
    /// If `classes` is empty or contains `Cancelled`, which is never retried.
    pub const fn on(mut self, classes: &[Class]) -> Self {
        self.rules.on = Some(checked::on(ClassFilter::NONE.with(classes)));
        self
    }

    /// Never retries failures of these classes. A further call adds to them.
    pub const fn except(mut self, classes: &[Class]) -> Self {
        self.rules = self.rules.except(classes);
        self
    }

    /// With `true`, events leave out the error's text. With `false`, they show it as it is. By default
    /// they show it with its passwords, tokens and URL queries masked.
    pub const fn redact(mut self, hides_all: bool) -> Self {
        self.rules = self.rules.redact(hides_all);
        self
    }

    /// Retries only while this budget allows.
    pub const fn budget(mut self, budget: Budget) -> Self {
        self.budget = Some(budget);
        self
    }

    /// Makes attempts only while this breaker allows.
    pub const fn breaker(mut self, breaker: Breaker) -> Self {
        // A `const fn` cannot run a destructor, so the replaced breaker is forgotten.
        mem::forget(self.breaker.replace(breaker));
        self
    }

    /// Paces attempts by this throttle.
    pub const fn throttle(mut self, throttle: Throttle) -> Self {
        mem::forget(self.throttle.replace(throttle));
        self
    }

    /// The name, if it was given one.
    #[must_use]
    pub const fn get_name(&self) -> Option<&'static str> {
        self.rules.name
    }

    /// The tries, the back-off and the deadline.
    pub const fn get_policy(&self) -> Policy {
        self.rules.get_policy()
    }

    /// The limit on one attempt.
    #[must_use]
    pub const fn get_timeout(&self) -> Option<Duration> {
        self.rules.timeout.get()
    }

    /// The longest hint that is obeyed.
    #[must_use]
    pub const fn get_max_retry_after(&self) -> Duration {
        self.rules.longest_hint()
    }

    /// How long an attempt must run to count as the first again.
    #[must_use]
    pub const fn get_reset_after(&self) -> Option<Duration> {
        self.rules.reset_after.get()
    }

    /// The classes to retry. With none, every error is retried.
    pub fn get_on(&self) -> impl Iterator<Item = Class> + use<> {
        self.rules.on.unwrap_or_default().iter()
    }

    /// The classes never to retry.
    pub fn get_except(&self) -> impl Iterator<Item = Class> + use<> {
        self.rules.except.iter()
    }

    /// The budget, for metrics.
    #[must_use]
    pub const fn get_budget(&self) -> Option<&Budget> {
        self.budget.as_ref()
    }

    /// The breaker, for health checks.
    #[must_use]
    pub const fn get_breaker(&self) -> Option<&Breaker> {
        self.breaker.as_ref()
    }

    /// The throttle, for metrics.
    #[must_use]
    pub const fn get_throttle(&self) -> Option<&Throttle> {
        self.throttle.as_ref()
    }

    #[inline]
    pub(crate) const fn guards(&self) -> Guards<'_> {
        Guards {
            budget: self.get_budget(),
            breaker: self.get_breaker(),
            throttle: self.get_throttle(),
            lifetime: core::marker::PhantomData,
        }
    }
}

impl Rules<Backoff> {
    /// Copies the profile's rules, but keeps this site, clock and policy.
    #[inline]
    pub fn like(self, profile: &Profile) -> Self {
        Self { site: self.site, clock: self.clock, ..profile.rules }.policy(self.get_policy())
    }
}

impl<'a> Scope<'a> {
    /// Replaces every guard with the profile's, so call it before `budget`, `breaker` or
    /// `throttle`.
    #[inline]
    pub fn profile(self, profile: &'a Profile) -> Self {
        Self { guards: profile.guards(), ..self }
    }
}

impl Default for Profile {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Rules { name, timeout, reset_after, on, except, redaction, .. } = &self.rules;
        f.debug_struct("Profile")
            .field("name", name)
            .field("policy", &self.get_policy())
            .field("timeout", &timeout.get())
            .field("max_retry_after", &self.get_max_retry_after())
            .field("reset_after", &reset_after.get())
            .field("on", on)
            .field("except", except)
            .field("redaction", redaction)
            .field("budget", &self.budget)
            .field("breaker", &self.breaker)
            .field("throttle", &self.throttle)
            .finish()
    }
}
