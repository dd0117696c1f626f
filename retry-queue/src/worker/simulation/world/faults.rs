//! Faults, and the starts and ends of processes.

use std::time::Duration;

use super::super::schedule::{Fault, INTERVAL, KINDS, LEASE, Millis, PERIOD};
use super::jobs::new_job;
use super::{Event, Process, Sabotage, Thread, World};
use crate::schedule::Schedule;
use crate::store::Traits;
use crate::store::claim::Claimant;
use crate::worker::Settings;
use crate::worker::machine::{Machine, Until};

impl World<'_> {
    pub(super) fn strike(&mut self, fault: Fault) {
        let (now, instant) = (self.now, self.instant());
        match fault {
            Fault::Crash(slot) => self.kill(self.slots[slot]),
            Fault::Deploy(slot) => {
                let process = &mut self.processes[self.slots[slot]];
                if let Some(machine) =
                    process.machine.as_mut().filter(|machine| !machine.is_stopping())
                {
                    machine.shut_down(instant);
                    self.wake(self.slots[slot], Thread::Loop, 0);
                }
            }
            Fault::Pause(slot, length) | Fault::Partition(slot, length) => {
                let process = &mut self.processes[self.slots[slot]];
                let spells = if matches!(fault, Fault::Pause(..)) {
                    &mut process.paused
                } else {
                    &mut process.cut_off
                };
                spells.add(now..now + length);
                process.silent.add(now..now + length);
            }
            Fault::BlockRuntime(slot, length) => {
                self.processes[self.slots[slot]].blocked.add(now..now + length);
            }
            Fault::Outage(length) => self.outages.add(now..now + length),
            Fault::StepClock(by) => {
                self.clock_offset += by;
                self.rules.clock_steps.push(now);
            }
        }
    }

    pub(super) fn start(&mut self, slot: usize) {
        let (process, lease) = (self.processes.len(), Duration::from_millis(LEASE));
        let has_rate = self.sabotage != Some(Sabotage::IgnoreTheRate);
        let claimant = Claimant {
            worker: process.to_string(),
            kinds: KINDS.into(),
            intervals: KINDS
                .map(|kind| (kind == "rated" && has_rate).then_some(INTERVAL.cast_signed() * 1000))
                .into(),
            lease,
        };
        let traits = Traits { poll_interval: lease / 2, has_one_writer: self.schedule.is_file };
        let settings = Settings { concurrency: 2, lease, grace: lease / 10, ..Settings::DEFAULT };
        let token = self.rng.i64(0..1 << 62);
        let machine = Machine::new(
            (claimant, KINDS.map(|kind| kind == "sync").into()),
            [(String::new(), traits)],
            (settings, Until::Shutdown),
            token,
            self.instant(),
        )
        .with_schedules(vec![
            Schedule::every(Duration::from_millis(PERIOD), new_job("tick", None, None)).unwrap(),
        ]);
        let (running, turns, paused, blocked, cut_off, silent) = Default::default();
        self.processes.push(Process {
            machine: Some(machine),
            has_returned: false,
            running,
            turns,
            paused,
            blocked,
            cut_off,
            silent,
        });
        self.slots[slot] = process;
        self.wake(process, Thread::Loop, 0);
        self.wake(process, Thread::Keeper, 0);
    }

    pub(super) fn kill(&mut self, process: usize) {
        let this = &mut self.processes[process];
        if this.machine.take().is_some() {
            this.running.clear();
            this.silent.add(self.now..Millis::MAX);
            let (slot, delay) = (
                self.slots.iter().position(|latest| *latest == process).unwrap(),
                self.rng.u64(..LEASE),
            );
            self.at(self.now + delay, Event::Start { slot });
        }
    }
}
