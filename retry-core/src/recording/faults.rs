use core::any::{Any, type_name};
use core::fmt;
use std::boxed::Box;
use std::string::String;
use std::sync::Arc;
use std::vec::Vec;

const DEFAULT_MAX_RUNS: usize = 1000;

/// What a test does to the retried calls in it.
///
/// ```
/// # #[cfg(feature = "macros")] {
/// use retry_core::{retry, test::Faults};
/// use std::io;
///
/// #[retry(tries = 2, fallback = |_| Ok(0))]
/// fn stock() -> io::Result<u32> {
///     Ok(7)
/// }
///
/// let outage = Faults::new().fail("stock", 2, || io::Error::other("down"));
/// let (result, log) = outage.record(stock);
/// assert_eq!((result.unwrap(), log.attempts("stock")), (0, 2));
/// # }
/// ```
///
/// # Names
///
/// A name is the end of a function's path, such as `charge` or `shop::charge`, or the `name` that
/// it or its profile has. A closure has the name of the function that contains it. Give a layer or
/// a middleware a `name`.
///
/// Methods with the same name in one module share a path. To tell them apart, give each a `name`.
///
/// If a name given here has matched no attempt by the end of a recording, the recording panics.
#[derive(Clone, Debug)]
#[must_use]
pub struct Faults {
    pub(crate) failures: Vec<Failures>,
    pub(crate) skipped: Vec<String>,
    pub(crate) included: Vec<String>,
    pub(crate) has_fresh_guards: bool,
    pub(crate) max_runs: usize,
}

/// One call of [`Faults::fail`].
#[derive(Clone)]
pub(crate) struct Failures {
    pub(crate) name: String,
    pub(crate) attempts: usize,
    pub(crate) error_type: &'static str,
    /// Gives an `Option` of the error, so that it can be taken through a `&mut dyn Any`.
    pub(crate) make: Arc<dyn Fn() -> Box<dyn Any> + Send + Sync>,
}

impl Faults {
    /// Injects no failures, and uses the program's own guards.
    pub fn new() -> Self {
        Self {
            failures: Vec::new(),
            skipped: Vec::new(),
            included: Vec::new(),
            has_fresh_guards: false,
            max_runs: DEFAULT_MAX_RUNS,
        }
    }

    /// Makes the first `attempts` of `name` end with `error()`, without running the body. A further
    /// `fail` for the same name applies to the attempts that follow those.
    ///
    /// The error has the function's own error type, which is built in, anyhow's, eyre's, a boxed `dyn Error`,
    /// a string, or a derived type that is not generic. With any other, that attempt panics.
    pub fn fail<E: 'static>(
        mut self,
        name: impl Into<String>,
        attempts: usize,
        error: impl Fn() -> E + Send + Sync + 'static,
    ) -> Self {
        let make = Arc::new(move || Box::new(Some(error())) as _);
        self.failures.push(Failures {
            name: name.into(),
            attempts,
            error_type: type_name::<E>(),
            make,
        });
        self
    }

    /// Makes [`explore`](Self::explore) simulate no faults in `name`.
    pub fn skip(mut self, name: impl Into<String>) -> Self {
        self.skipped.push(name.into());
        self
    }

    /// Makes [`explore`](Self::explore) simulate faults in `name` although it has patterns, `when`,
    /// `decide`, `before_retry` or `amend_request`. Those do not run for a simulated fault, so use
    /// this only if they would retry a timeout and change nothing.
    pub fn include(mut self, name: impl Into<String>) -> Self {
        self.included.push(name.into());
        self
    }

    /// Gives each recording its own state of every breaker, budget and throttle, so that its outage does not
    /// open a `static` breaker for another test. To see that state, ask the guard inside the recording.
    pub fn fresh_guards(mut self) -> Self {
        self.has_fresh_guards = true;
        self
    }

    /// How many runs [`explore`](Self::explore) may need before it refuses to start them. The default is 1,000.
    pub fn max_runs(mut self, runs: usize) -> Self {
        self.max_runs = runs;
        self
    }
}

impl Default for Faults {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Failures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} attempts of `{}` with {}", self.attempts, self.name, self.error_type)
    }
}
