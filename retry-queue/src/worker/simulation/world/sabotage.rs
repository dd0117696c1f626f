//! Ways to break a worker or a command on purpose, so that each check is seen to fail.

use std::sync::Arc;

use super::super::draw::LEASE;
use super::World;
use crate::store::jobs::When;
use crate::store::leases::renew::{HeldJob, Renew};
use crate::store::leases::take_over::Scope;
use crate::store::worker::claim::ClaimRequest;
use crate::store::worker::exchange::Exchange;
use crate::worker::request::Request;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in super::super) enum Sabotage {
    ChargePostponements,
    Dawdle,
    DeleteEntries,
    DropFollowUps,
    DropReports,
    ForgetCancels,
    ForgetCheckpoints,
    ForgetHolds,
    ForgetLostClaims,
    ForgetOrder,
    ForgetPauses,
    ForgetPriorities,
    ForgetReplacements,
    ForgetUniqueValues,
    ForgetWaits,
    HurryTheWatch,
    IgnoreConcurrency,
    IgnoreKeyRates,
    IgnoreTheRate,
    LetRunningJobsAbsorb,
    NameSchedulesApart,
    NeverStopJobs,
    NeverWatch,
    PushFollowUpsAtOnce,
    RepeatReports,
    SkipRefunds,
    StretchSpreads,
}

impl World<'_> {
    pub(super) fn is(&self, sabotage: Sabotage) -> bool {
        self.sabotage == Some(sabotage)
    }

    /// What the store gets in place of this request.
    pub(super) fn tamper(&self, mut request: Request) -> Request {
        match (self.sabotage, &mut request) {
            (Some(Sabotage::HurryTheWatch), Request::Watch(watch)) => watch.credit.elapsed *= 100,
            (Some(Sabotage::ForgetLostClaims), Request::Watch(watch)) => watch.lost.clear(),
            (Some(Sabotage::NeverWatch), Request::Watch(watch)) => watch.scope = Scope::None,
            (Some(Sabotage::SkipRefunds), Request::Renew(renew)) => {
                let jobs = renew.jobs.iter().map(|job| HeldJob { refund: false, ..*job }).collect();
                let (claimant, unanswered) = (renew.claimant.clone(), renew.unanswered.clone());
                *renew = Renew { claimant, jobs, unanswered }.into();
            }
            (Some(sabotage), Request::Exchange(exchange)) => {
                *exchange = self.tamper_with(exchange, sabotage);
            }
            _ => {}
        }
        request
    }

    fn tamper_with(&self, exchange: &Exchange, sabotage: Sabotage) -> Arc<Exchange> {
        let mut settlements = exchange.settlements.clone();
        for end in &mut settlements {
            match sabotage {
                Sabotage::ChargePostponements => end.tries = end.claim.tries,
                Sabotage::DropFollowUps => end.follow_ups.clear(),
                Sabotage::PushFollowUpsAtOnce => {
                    self.ask(crate::store::push::Push(std::mem::take(&mut end.follow_ups)));
                }
                Sabotage::DropReports => end.on_dead = None,
                Sabotage::ForgetHolds => end.key_hold = None,
                Sabotage::ForgetWaits => end.due = When::NOW,
                Sabotage::RepeatReports => {
                    self.ask(crate::store::push::Push(Vec::from_iter(
                        end.on_dead.as_deref().cloned(),
                    )));
                }
                _ => {}
            }
        }
        let dawdles = sabotage == Sabotage::Dawdle && self.now < 6 * LEASE;
        let request = exchange
            .request
            .as_ref()
            .filter(|_| !dawdles)
            .map(|request| ClaimRequest { ..*request });
        let (claimant, ended_leases) = (exchange.claimant.clone(), exchange.ended_leases.clone());
        Exchange { claimant, settlements, ended_leases, request }.into()
    }
}
