use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::__private::{Contexts, Ending, FollowUp, Labels, Try};

/// The stored arguments of a call to a [`#[job]`](macro@crate::job) function.
///
/// The attribute implements this trait. It cannot be implemented by hand.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a job",
    note = "put `#[retry_queue::job]` on a function: `fn send_mail` gains the type `SendMailJob`"
)]
pub trait Job: Serialize + DeserializeOwned + Send + 'static {
    /// The kind under which these jobs are stored.
    const NAME: &'static str;

    #[doc(hidden)]
    const __BLOCKING: bool;

    /// The least time between two starts.
    #[doc(hidden)]
    const __INTERVAL: Option<std::time::Duration> = None;

    /// The least time between two starts of jobs that have the same key.
    #[doc(hidden)]
    const __KEY_INTERVAL: Option<std::time::Duration> = None;

    #[doc(hidden)]
    const __CONCURRENCY: Option<u32> = None;

    #[doc(hidden)]
    const __ORDERED: bool = false;

    /// The stored names of the `#[secret]` arguments.
    #[doc(hidden)]
    const __SECRETS: &'static [&'static str] = &[];

    /// Stored fields that may be ignored.
    #[doc(hidden)]
    const __RETIRED: &'static [&'static str] = &[];

    /// The deadline, if it is known without the arguments.
    #[doc(hidden)]
    const __DEADLINE: Option<std::time::Duration> = None;

    /// Builds the job to push when this one dies, if the job has the `on_dead` option.
    #[doc(hidden)]
    fn __on_dead(_: &Try<'_>, _: &Contexts) -> Option<FollowUp> {
        None
    }

    #[doc(hidden)]
    fn __labels(self) -> Labels;

    /// The name of a type that the job needs and `contexts` lacks.
    #[doc(hidden)]
    fn __missing_context(contexts: &Contexts) -> Option<&'static str>;

    /// Never suspends if the job is blocking.
    #[doc(hidden)]
    fn __run(self, this: &mut Try<'_>, contexts: &Contexts) -> impl Future<Output = Ending> + Send;
}
