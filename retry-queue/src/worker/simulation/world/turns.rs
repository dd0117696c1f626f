//! A turn of the loop or of the keeper.

use std::sync::Arc;

use super::super::Verdict;
use super::super::draw::LEASE;
use super::{CONCURRENCY, Event, Sabotage, Thread, World};
use crate::store::leases::{Claim, Purpose};
use crate::worker::machine::{Action, ClaimId, JobEnd};

impl World<'_> {
    pub(super) fn turn_loop(&mut self, process: usize) -> Verdict {
        let instant = self.instant();
        let machine = self.processes[process].machine.as_mut().unwrap();
        let (actions, pause) = (machine.poll(instant), machine.next_deadline(instant) - instant);
        let Some(actions) = actions else {
            (self.processes[process].has_returned, self.processes[process].has_room_since) =
                (true, None);
            // It had the time, unless something else was wrong.
            if self.processes[process].silent.total_within(&(0..self.now))
                + self.outages.total_within(&(0..self.now))
                == 0
            {
                let running: Vec<_> =
                    self.processes[process].running.keys().map(|id| id.id).collect();
                let holders = self.holders.iter_mut();
                holders
                    .filter(|(job, holder)| holder.process == process && running.contains(job))
                    .for_each(|(_, holder)| holder.owes_no_try = true);
            }
            let lives_on = self.rng.u64(..2 * LEASE);
            self.at(self.now + lives_on, Event::Exit { process });
            return Ok(());
        };
        self.wake(process, Thread::Loop, pause.as_micros().div_ceil(1000).try_into().unwrap());
        for action in actions {
            match action {
                Action::Send { request, limits, .. } => {
                    self.send(process, Thread::Loop, request, limits);
                }
                Action::Start { id, claim, is_blocking } => {
                    self.start_job(process, id, claim, is_blocking)?;
                }
                Action::Stop(_) if self.is(Sabotage::NeverStopJobs) => {}
                Action::Stop(id) => {
                    let this = &mut self.processes[process];
                    if this.running.get(&id).is_some_and(|(_, is_sync)| !is_sync) {
                        this.running.remove(&id);
                        this.machine.as_mut().unwrap().job_ended(id, JobEnd::Dropped, instant);
                        self.count("hand-backs");
                        self.wake(process, Thread::Loop, 0);
                    }
                }
            }
        }
        let this = &mut self.processes[process];
        this.has_room_since =
            (this.running.len() < CONCURRENCY).then(|| this.has_room_since.unwrap_or(self.now));
        Ok(())
    }

    pub(super) fn turn_keeper(&mut self, process: usize) {
        let instant = self.instant();
        match self.processes[process].machine.as_mut().unwrap().keeper_request(0, instant) {
            Some((request, limits)) => self.send(process, Thread::Keeper, request, limits),
            None => self.wake(process, Thread::Keeper, LEASE / 20),
        }
    }

    fn start_job(
        &mut self,
        process: usize,
        id: ClaimId,
        claim: Arc<Claim>,
        is_sync: bool,
    ) -> Verdict {
        let mut takes = 1;
        if claim.purpose == Purpose::Run && self.can_decode(process, &claim) {
            let (plan, claim_number) =
                (self.plan(&claim.args), self.promises.job(claim.id).claim_number);
            self.check_locks(&claim)?;
            self.promises.discharge(&claim.args, &plan, claim_number);
            self.save_checkpoint(process, &claim)?;
            takes += plan.takes;
        }
        self.processes[process].running.insert(id, (claim, is_sync));
        self.at(self.now + takes, Event::JobEnds { process, id });
        Ok(())
    }

    /// No key or unique value is held twice by workers that could know.
    fn check_locks(&self, starting: &Claim) -> Verdict {
        let recently = self.now.saturating_sub(LEASE)..self.now + 1;
        for (number, process) in self.processes.iter().enumerate() {
            let stood_still = process.paused.total_within(&recently)
                + process.blocked.total_within(&recently)
                > 0;
            let could_know = !stood_still && !self.promises.clock_has_stepped_since(recently.start);
            for (claim, is_sync) in process.running.values() {
                let is_needed =
                    |held| self.plan(&starting.args).exclusives().any(|needed| needed == held);
                let has_key = claim.purpose == Purpose::Run
                    && self.plan(&claim.args).exclusives().any(is_needed);
                // A sync job cannot be stopped, but it keeps its key for as long as its process
                // renews the lease.
                let is_stoppable = !is_sync || process.silent.total_within(&(0..self.now)) == 0;
                if has_key && could_know && is_stoppable {
                    return Err(format!(
                        "a key or a unique value is held twice at {}: job {} is on process {number}",
                        self.now, claim.id
                    ));
                }
            }
        }
        Ok(())
    }
}
