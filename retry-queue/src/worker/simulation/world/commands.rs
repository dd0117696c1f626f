//! What the program that pushes, and the operators, do.

use std::time::Duration;

use super::super::Verdict;
use super::super::draw::{Command, Millis};
use super::{Sabotage, World};
use crate::store::limits::pauses::SetPaused;
use crate::store::operator::change::ChangeBatch;
use crate::store::operator::list::List;
use crate::store::push::Push;
use crate::store::simulated::Raw;
use crate::{Change, Filter, JobId, JobRecord, Relaunch, State, time};

impl World<'_> {
    pub(super) fn command(&mut self, command: Command) -> Verdict {
        match command {
            Command::Push { plan, by_statement } => return self.push(plan, by_statement),
            Command::Relaunch { spread, keeps_tries } => return self.relaunch(spread, keeps_tries),
            Command::Pause(kind) => {
                self.promises.paused.insert(kind);
                self.ask(SetPaused(kind.to_owned(), !self.is(Sabotage::ForgetPauses)));
            }
            Command::Resume(kind) => {
                self.promises.paused.remove(kind);
                self.ask(SetPaused(kind.to_owned(), false));
                self.disturb_until(self.now);
            }
            Command::Cancel(push) if !self.pushed.is_empty() => {
                self.cancel(self.pushed[push % self.pushed.len()]);
            }
            Command::Cancel(_) => {}
            Command::Purge => {
                if self.change(Change::Purge, self.pushed.clone(), None) > 0 {
                    self.count("purges");
                }
            }
        }
        Ok(())
    }

    pub(super) fn records(&self) -> Vec<JobRecord> {
        self.ask(List(Filter::all()))
    }

    /// Whether this job would absorb a push of these arguments.
    pub(super) fn is_waiting_duplicate(&self, job: &JobRecord, args: &str) -> bool {
        let (value, decodes) =
            (self.plan(args).value(), job.progress.as_ref().is_none_or(|it| !it.undecodable));
        value.is_some()
            && value == self.plan(job.args.as_str()).value()
            && job.state.is_waiting()
            && decodes
    }

    fn push(&mut self, position: usize, by_statement: bool) -> Verdict {
        let (job, before) = (self.new_job(position, self.pushed.len() as u64), self.records());
        let (plan, args, now) = (self.plan(&job.args), job.args.clone(), self.began().now);
        self.promises.owe(&args, &plan);
        let is_running = |it: &JobRecord| {
            it.state == State::Running && self.plan(it.args.as_str()).value() == plan.value()
        };
        if self.is(Sabotage::LetRunningJobsAbsorb)
            && plan.unique.is_some()
            && before.iter().any(is_running)
        {
            return Ok(());
        }
        let due_at = job.due.resolve(now);
        let id = if by_statement {
            self.ask(Raw(self.database.push_statement(), Some(job.to_parameter(Some(now)))))[0]
        } else {
            self.ask(Push(vec![job]))[0]
        };
        self.pushed.push(id);
        if let Some(value) = plan.value().filter(|_| plan.replaces) {
            self.count("replacements");
            self.promises.replacements.insert(value, args.clone());
        }
        if plan.unique.is_none() {
            self.promises.job(id).not_before = due_at;
        }
        let duplicates: Vec<JobId> = before
            .iter()
            .filter(|it| self.is_waiting_duplicate(it, &args))
            .map(|it| it.id)
            .collect();
        if duplicates.contains(&id) {
            self.count("absorbed pushes");
            // A postponed job takes the earlier time.
            if before.iter().any(|it| it.id == id && it.state == State::Queued) {
                self.promises.job(id).not_before = 0;
            }
        } else if !by_statement && (!duplicates.is_empty() || before.iter().any(|it| it.id == id)) {
            return Err(format!(
                "the push of {args} was not absorbed by one of {duplicates:?}, and returned {id}"
            ));
        }
        self.last_change.insert(id, self.now);
        Ok(())
    }

    fn cancel(&mut self, id: JobId) {
        let Some(job) = self.ask(List(id.into())).pop().filter(|job| !job.state.is_finished())
        else {
            return;
        };
        if !self.is(Sabotage::ForgetCancels) {
            self.change(Change::Cancel, vec![id], None);
        }
        self.count("cancels");
        self.promises.job(job.id).is_cancelled = true;
        let plan = self.plan(job.args.as_str());
        self.promises.discharge(job.args.as_str(), &plan, u64::MAX);
        self.promises.replacements.retain(|value, _| Some(*value) != plan.value());
        self.last_freed.extend(plan.exclusives().map(|lock| (lock, self.now)));
    }

    fn relaunch(&mut self, spread: Millis, keeps_tries: bool) -> Verdict {
        let mut before = self.records();
        let highest_id =
            before.iter().map(|job| job.id).chain(self.pushed.clone()).max().unwrap_or(JobId(0));
        before.retain(|job| matches!(job.state, State::Dead | State::Cancelled | State::Retrying));
        let (now, spread) = (self.began().now, Duration::from_millis(spread));
        let jobs = u32::try_from(before.len().max(1)).unwrap();
        let step = if self.is(Sabotage::StretchSpreads) { 2 * spread } else { spread / jobs };
        let options = Relaunch { keeps_tries, ..Relaunch::new() };
        self.change(options.into(), before.iter().map(|job| job.id).collect(), Some((now, step)));
        before.sort_by_key(|job| self.promises.turn_in_order(job.id));
        for job in before.iter().filter(|job| job.state.is_finished()) {
            self.promises.jobs_sent_back += 1;
            self.promises.job(job.id).sent_back = Some((highest_id, self.promises.jobs_sent_back));
        }

        for job in self.ask(List(Filter::all().ids(before.iter().map(|job| job.id)))) {
            let (Some(due_at), plan) =
                (job.due_at.map(time::from_system), self.plan(job.args.as_str()))
            else {
                continue;
            };
            if !(now..=time::after(now, spread)).contains(&due_at) {
                return Err(format!("{job:?} is due outside its spread"));
            }
            self.count("relaunches");
            self.last_change.insert(job.id, self.now);
            self.promises.owe(job.args.as_str(), &plan);
            self.promises.holds.remove(&(plan.kind, plan.key.unwrap_or_default()));
            let promised = self.promises.job(job.id);
            // A duplicate may yet make a queued job due sooner.
            promised.not_before = if plan.unique.is_none() { due_at } else { 0 };
            (promised.tries, promised.is_cancelled) =
                (if keeps_tries { promised.tries } else { 0 }, false);
        }
        self.disturb_until(self.now);
        Ok(())
    }

    /// Returns how many jobs it changed.
    fn change(
        &self,
        change: Change,
        ids: Vec<JobId>,
        spread: Option<(time::Micros, Duration)>,
    ) -> usize {
        let filter = Filter::all().ids(ids.clone());
        self.ask(ChangeBatch {
            change,
            filter,
            counted: None,
            ids,
            actor: None,
            spread,
            new_args: None,
        })
        .kinds
        .len()
    }
}
