//! A request on its way to the store, and its answer on the way back.

use futures_util::FutureExt;
use retry_core::Class;

use super::super::Verdict;
use super::super::database::Fate;
use super::super::draw::Millis;
use super::{Event, Thread, World};
use crate::error::Error;
use crate::store::TimeLimits;
use crate::worker::request::{Answer, Request};

impl World<'_> {
    pub(super) fn send(
        &mut self,
        process: usize,
        thread: Thread,
        request: Request,
        limits: TimeLimits,
    ) {
        let gives_up_at = self.now + Millis::try_from(limits.connect.as_millis()).unwrap();
        let arrives = self.now + self.rng.u64(1..20);
        self.at(arrives, Event::Arrive { process, thread, request, gives_up_at });
    }

    pub(super) fn arrive(
        &mut self,
        process: usize,
        thread: Thread,
        request: Request,
        gives_up_at: Millis,
    ) -> Verdict {
        let timeout = || Error::storage("no answer", Class::Timeout.into());
        let is_cut_off = |world: &Self, time| {
            world.outages.until(time).or(world.processes[process].cut_off.until(time))
        };
        let answered = self.now + self.rng.u64(1..20);
        if let Some(end) = is_cut_off(self, self.now)
            .filter(|_| !(self.draw.is_file && matches!(request, Request::Peek(_))))
        {
            if self.draw.is_file {
                // The waiters get the lock in any order.
                let gets_the_lock = end + self.rng.u64(..200);
                self.at(gets_the_lock, Event::Arrive { process, thread, request, gives_up_at });
                return Ok(());
            }
            let answer = request.run(Fate::Fails(timeout())).now_or_never().unwrap();
            let fails = if self.rng.bool() { answered } else { gives_up_at };
            self.at(fails, Event::Answer { process, thread, answer });
            return Ok(());
        }
        let asked =
            if let Request::Exchange(asked) = &request { Some(asked.clone()) } else { None };
        let mut answer = self
            .tamper(request)
            .run(Fate::Runs(self.database, self.began()))
            .now_or_never()
            .unwrap();
        if let (Answer::Exchange(tampered, _), Some(asked)) = (&mut answer, asked) {
            *tampered = asked;
        }
        self.observe(process, &answer)?;
        if self.draw.is_file || is_cut_off(self, answered + 20).is_none() && self.rng.u8(..40) > 0 {
            self.at(answered, Event::Answer { process, thread, answer });
            return Ok(());
        }
        // The commit has happened, and its answer is lost.
        let answer = match answer {
            Answer::Peek(_) => Answer::Peek(Err(timeout())),
            Answer::Exchange(asked, _) => Answer::Exchange(asked, Err(timeout())),
            Answer::Watch(_) => Answer::Watch(Err(timeout())),
            Answer::Tick(_) => Answer::Tick(Err(timeout())),
            Answer::Unfreeze(_) => Answer::Unfreeze(Err(timeout())),
            Answer::Prune(_) => Answer::Prune(Err(timeout())),
            Answer::Renew(asked, _) => Answer::Renew(asked, Err(timeout())),
        };
        self.at(answered, Event::Answer { process, thread, answer });
        Ok(())
    }
}
