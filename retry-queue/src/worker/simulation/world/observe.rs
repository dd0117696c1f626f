//! Notes what the store has just done for a worker, and checks it.

use super::super::Verdict;
use super::super::lease_rules::Holder;
use super::World;
use crate::store::leases::renew::LeaseStatus;
use crate::store::leases::{Claim, Purpose};
use crate::store::worker::settlement::Settlement;
use crate::worker::request::Answer;
use crate::{State, time};

impl World<'_> {
    pub(super) fn observe(&mut self, process: usize, answer: &Answer) -> Verdict {
        let holder = Holder { process, last_heard: self.now, owes_no_try: false };
        match answer {
            Answer::Exchange(asked, Ok(receipt)) => {
                for end in asked
                    .settlements
                    .iter()
                    .filter(|it| !receipt.settled.refused.contains(&it.claim.id))
                {
                    self.settled(end);
                }
                let Some(claimed) = &receipt.claimed else { return Ok(()) };
                if claimed.reserved.is_some() || claimed.claims.iter().any(Claim::runs_alone) {
                    self.count("runs alone");
                    self.disturb_until(self.now);
                }
                claimed.claims.iter().try_for_each(|claim| self.claimed(claim, holder))?;
            }
            Answer::Renew(asked, Ok(renewed)) => {
                for (job, status) in asked.jobs.iter().zip(&renewed.statuses) {
                    if matches!(status, LeaseStatus::Renewed | LeaseStatus::Cancelling) {
                        self.holders.get_mut(&job.id).unwrap().last_heard = self.now;
                        *self.counts.entry("refunds").or_default() += u64::from(job.refund);
                    }
                }
            }
            Answer::Watch(Ok(watched)) => {
                watched.claims.iter().try_for_each(|claim| self.taken_over(claim, holder))?;
            }
            _ => {}
        }
        Ok(())
    }

    fn settled(&mut self, end: &Settlement) {
        let Settlement { claim, state, progress, .. } = end;
        let (plan, now) = (self.plan(&claim.args), self.began().now);
        self.last_change.insert(claim.id, self.now);
        self.last_freed.extend(plan.exclusives().map(|lock| (lock, self.now)));
        self.last_freed.insert((plan.kind, ""), self.now);
        let postponements = |it: &Option<Box<crate::progress::JobProgress>>| {
            it.as_ref().map_or(0, |it| it.postponements)
        };
        let is_postponed = postponements(progress) > postponements(&claim.progress);
        let is_undecodable = is_postponed && progress.as_ref().is_some_and(|it| it.undecodable);
        if is_postponed {
            self.count(if is_undecodable { "undecodable" } else { "postponements" });
        }
        if let Some((key, length)) = plan.key.zip(end.key_hold) {
            self.count("holds");
            self.promises.holds.insert((plan.kind, key), time::after(now, length));
        }

        let (job, is_charged) = (self.promises.job(claim.id), end.tries == claim.tries);
        job.tries += u32::from(is_charged);
        job.endings += usize::from(
            claim.purpose == Purpose::Run && (is_charged || is_postponed && !is_undecodable),
        );
        // A duplicate may yet make a queued job due sooner.
        job.not_before = if plan.unique.is_none() || *state == State::Retrying {
            end.due.resolve(now)
        } else {
            0
        };
        let is_cancelled = job.is_cancelled;
        if let Some(report) = end.on_dead.as_ref().filter(|_| !is_cancelled) {
            self.promises.owe(&report.args, &self.plan(&report.args));
        }
        for next in &end.follow_ups {
            if *state == State::Succeeded && !is_cancelled {
                self.count("follow-ups");
                self.promises.owe(&next.args, &self.plan(&next.args));
            } else {
                self.promises.dropped.insert(next.args.clone());
            }
        }
    }

    fn claimed(&mut self, claim: &Claim, holder: Holder) -> Verdict {
        let plan = self.plan(&claim.args);
        self.holders.insert(claim.id, holder);
        self.promises.check_claim(claim, &plan, self.now)?;
        if claim.checkpoint.is_some() {
            self.count("resumptions");
        }
        let all = self.records();
        self.check_limits(claim, self.processes[holder.process].slot, &all)?;
        match all
            .iter()
            .find(|job| !claim.entry.undecodable && self.is_waiting_duplicate(job, &claim.args))
        {
            Some(duplicate) => Err(format!(
                "job {} started beside its waiting duplicate {}",
                claim.id, duplicate.id
            )),
            None => Ok(()),
        }
    }

    fn taken_over(&mut self, claim: &Claim, holder: Holder) -> Verdict {
        let earlier = self.holders[&claim.id];
        if claim.purpose != Purpose::HandBack {
            let has_stepped = self.promises.clock_has_stepped_since(earlier.last_heard);
            earlier.check_charge(
                claim.id,
                &self.processes[earlier.process].silent,
                has_stepped,
                self.now,
            )?;
            self.count("take-overs");
        }
        if earlier.process == holder.process && claim.purpose == Purpose::HandBack {
            self.count("lost claims");
        } else {
            self.holders.insert(claim.id, holder);
        }
        Ok(())
    }
}
