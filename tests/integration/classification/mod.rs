mod classes;
mod contexts;
mod derive;
mod functions;
mod patterns;
mod system;

/// Whether a function with these filters retries this error.
macro_rules! retries {
    ($error:expr => $type:ty $(, $($filters:tt)*)?) => {{
        #[retry_core::retry(tries = 2, backoff = "none", $($($filters)*)?)]
        fn fail(calls: &mut u32, error: &dyn Fn() -> $type) -> Result<(), $type> {
            *calls += 1;
            Err(error())
        }
        let mut calls = 0;
        assert!(retry_core::test::record(|| fail(&mut calls, &|| $error)).0.is_err());
        calls == 2
    }};
}
use retries;
