//! Faults, and the starts and ends of processes.

use std::time::Duration;

use super::super::draw::{Fault, INTERVAL, KINDS, LEASE, Millis, PERIOD};
use super::{CONCURRENCY, Event, Process, Sabotage, Thread, World};
use crate::store::Traits;
use crate::store::leases::{Claimant, Limits};
use crate::store::schedules::schedule::Schedule;
use crate::worker::Settings;
use crate::worker::machine::{Machine, Until};

impl World<'_> {
    pub(super) fn strike(&mut self, fault: Fault) {
        let (now, instant) = (self.now, self.instant());
        let length = match fault {
            Fault::Pause(_, length)
            | Fault::Partition(_, length)
            | Fault::BlockRuntime(_, length)
            | Fault::Outage(length) => length,
            Fault::Crash(_) | Fault::Deploy(_) | Fault::StepClock(_) => 0,
        };
        self.disturb_until(now + length);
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
                self.promises.last_clock_step = Some(now);
                self.steps_back += usize::from(by < 0);
            }
        }
    }

    pub(super) fn start(&mut self, slot: usize) {
        let (process, lease) = (self.processes.len(), Duration::from_millis(LEASE));
        let kinds: Vec<&str> =
            KINDS.into_iter().filter(|kind| self.draw.unknown_kinds[slot] != Some(*kind)).collect();
        // The last worker stands for another version of the program, which has half the rates.
        let interval = INTERVAL.cast_signed() * if slot == 2 { 2000 } else { 1000 };
        let has_rate = |kind: &&str| *kind == "rated" && !self.is(Sabotage::IgnoreTheRate);
        let limits = kinds.iter().map(|kind| Limits {
            interval: has_rate(kind).then_some(interval),
            key_interval: Some(interval).filter(|_| {
                self.draw.kinds[kind].has_key_rate && !self.is(Sabotage::IgnoreKeyRates)
            }),
            concurrency: self
                .concurrency(slot, kind)
                .filter(|_| !self.is(Sabotage::IgnoreConcurrency)),
        });
        let limits = limits.collect();
        let blocking = kinds.iter().map(|kind| *kind == "sync").collect();
        let claimant =
            Claimant { worker: process.to_string(), kinds, limits, decoders: [].into(), lease };
        let traits = Traits { poll_interval: lease / 2, has_one_writer: self.draw.is_file };
        let settings =
            Settings { concurrency: CONCURRENCY, lease, grace: lease / 10, ..Settings::DEFAULT };
        let token = self.rng.i64(0..1 << 62);
        let machine = Machine::new(
            (claimant, blocking),
            [(String::new(), traits)],
            (settings, Until::Shutdown),
            token,
            self.instant(),
        )
        .with_schedules(vec![
            Schedule::every(
                Duration::from_millis(PERIOD),
                self.new_job(
                    0,
                    if self.is(Sabotage::NameSchedulesApart) { 100 + slot as u64 } else { 0 },
                ),
            )
            .unwrap(),
        ]);
        let (running, turns, paused, blocked, cut_off, silent) = Default::default();
        self.processes.push(Process {
            slot,
            has_room_since: Some(self.now),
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
            let (slot, delay) = (this.slot, self.rng.u64(..LEASE));
            self.at(self.now + delay, Event::Start { slot });
        }
    }
}
