//! Lets a test's recording count, fail and disturb the driver's attempts.

use core::time::Duration;

use super::Driver;
use super::hooks::{Hook, Hooks};
use super::setup::Settings;
use crate::decision::Obstacle;
use crate::engine::Scope;
pub use crate::recording::inject::Injection;
use crate::watch::Ended;
pub use crate::watch::{Watch, Watched};

impl<S: Settings + Hooks<T, E, Q>, T, E, Q, M> Driver<S, T, E, Q, M> {
    /// Called for each attempt that has been admitted. `obstacle` is why the request could not be
    /// sent again after a timeout.
    pub(crate) fn watch(&self, obstacle: Option<Obstacle>, is_hedge: bool) -> Watch {
        Watch::begin(&self.call, scope!(self), obstacle, is_hedge)
    }

    pub(crate) fn injected(&mut self, injection: Injection) -> E {
        injection.make(|given| {
            let mut error = None;
            self.setup.run(&mut Hook::Downcast(given, &mut error));
            error
        })
    }

    /// Called for each attempt that has ended. If `explore` simulated a fault in it, returns the
    /// wait before the next attempt.
    pub(crate) fn after_fault(&mut self, has_succeeded: bool) -> Option<Duration> {
        let mut ended = Ended::take(&mut self.call, scope!(self));
        if has_succeeded {
            ended.lose_answer(&mut self.call, scope!(self));
        }
        let failed = ended.failed(&self.call)?;
        let event = self.call.retry_event(&failed, self.rules(), None);
        self.setup.run(&mut Hook::OnRetry(&event));
        ended.wait()
    }
}
