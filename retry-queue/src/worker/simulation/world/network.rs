//! A request on its way to the store, and its answer on the way back.

use futures_util::FutureExt;
use retry_core::Class;

use super::super::database::Fate;
use super::super::rules::{Holder, Verdict};
use super::super::schedule::{KINDS, Millis};
use super::{Event, Sabotage, Thread, World};
use crate::State;
use crate::error::Error;
use crate::store::TimeLimits;
use crate::store::claim::Purpose;
use crate::store::renew::{Lease, Renew, Standing};
use crate::store::watch::Scope;
use crate::worker::request::{Answer, Request};

impl World<'_> {
    pub(super) fn send(
        &mut self,
        process: usize,
        thread: Thread,
        mut request: Request,
        limits: TimeLimits,
    ) {
        match (self.sabotage, &mut request) {
            (Some(Sabotage::HurryTheWatch), Request::Watch(watch)) => watch.credit.elapsed *= 100,
            (Some(Sabotage::ForgetLostClaims), Request::Watch(watch)) => watch.lost.clear(),
            (Some(Sabotage::NeverWatch), Request::Watch(watch)) => watch.scope = Scope::None,
            (Some(Sabotage::SkipRefunds), Request::Renew(renew)) => {
                let leases =
                    renew.leases.iter().map(|lease| Lease { refund: false, ..*lease }).collect();
                *renew = Renew {
                    claimant: renew.claimant.clone(),
                    leases,
                    unanswered: renew.unanswered.clone(),
                }
                .into();
            }
            _ => {}
        }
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
            .filter(|_| !(self.schedule.is_file && matches!(request, Request::Peek(_))))
        {
            if self.schedule.is_file {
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
        let answer = request.run(self.store()).now_or_never().unwrap();
        self.observe(process, &answer)?;
        if self.schedule.is_file
            || is_cut_off(self, answered + 20).is_none() && self.rng.u8(..40) > 0
        {
            self.at(answered, Event::Answer { process, thread, answer });
            return Ok(());
        }
        // The commit has happened, and its answer is lost.
        let answer = match answer {
            Answer::Peek(_) => Answer::Peek(Err(timeout())),
            Answer::Exchange(asked, _) => Answer::Exchange(asked, Err(timeout())),
            Answer::Watch(_) => Answer::Watch(Err(timeout())),
            Answer::Tick(_) => Answer::Tick(Err(timeout())),
            Answer::Prune(_) => Answer::Prune(Err(timeout())),
            Answer::Renew(asked, _) => Answer::Renew(asked, Err(timeout())),
        };
        self.at(answered, Event::Answer { process, thread, answer });
        Ok(())
    }

    /// Notes what the store has just done.
    fn observe(&mut self, process: usize, answer: &Answer) -> Verdict {
        let holder = Holder { process, last_heard: self.now, owes_no_try: false };
        match answer {
            Answer::Exchange(asked, Ok(receipt)) => {
                for end in
                    asked.settlements.iter().filter(|end| !receipt.refused.contains(&end.claim.id))
                {
                    self.ended += usize::from(
                        end.state.is_finished() && self.schedule.job(end.claim.id).is_some(),
                    );
                    let is_lapse = end.state == State::Retrying && end.tries == end.claim.tries;
                    *self.rules.charges.entry(end.claim.id.0).or_default() += u32::from(is_lapse);
                }
                for claim in receipt.claimed.iter().flat_map(|claimed| &claimed.claims) {
                    self.rules.holders.insert(claim.id.0, holder);
                    self.rules.check_claim(
                        claim.id.0,
                        claim.checkpoint.as_ref(),
                        KINDS[claim.kind] == "rated",
                        self.now,
                    )?;
                }
            }
            Answer::Renew(asked, Ok(renewed)) => {
                for (lease, _) in asked
                    .leases
                    .iter()
                    .zip(&renewed.standings)
                    .filter(|(_, standing)| **standing == Standing::Renewed)
                {
                    self.rules.holders.get_mut(&lease.id.0).unwrap().last_heard = self.now;
                    self.rules.counts.refunds += u64::from(lease.refund);
                }
            }
            Answer::Watch(Ok(watched)) => {
                for claim in &watched.claims {
                    let earlier = self.rules.holders[&claim.id.0].process;
                    if claim.purpose != Purpose::HandBack {
                        self.rules.check_charge(
                            claim.id.0,
                            &self.processes[earlier].silent,
                            self.now,
                        )?;
                        self.rules.counts.take_overs += 1;
                    }
                    if earlier == process && claim.purpose == Purpose::HandBack {
                        self.rules.counts.lost_claims += 1;
                    } else {
                        self.rules.holders.insert(claim.id.0, holder);
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }
}
