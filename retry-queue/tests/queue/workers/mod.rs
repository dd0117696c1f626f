//! Workers, their leases, and the faults that they live through.

#[cfg(unix)]
mod chaos;
mod consumer;
#[cfg(unix)]
mod crashes;
#[cfg(unix)]
mod endurance;
mod leases;
#[cfg(unix)]
mod limits_under_kills;
mod setup;
