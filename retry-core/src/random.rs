//! Random numbers for jitter. They only spread out the retries of clients, so they need not be
//! cryptographically secure.

use core::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

static SEEDED: AtomicBool = AtomicBool::new(false);
static SEED: AtomicU32 = AtomicU32::new(0);
static DRAWS: AtomicU32 = AtomicU32::new(0);

/// Seeds the jitter of the whole program.
///
/// Without `std` there is no source of randomness, so every device draws the same waits until it is
/// given a seed of its own, such as its serial number. With `std` no seed is needed, except in a
/// browser without the feature `wasm-js`.
pub fn seed_jitter(seed: u64) {
    let [a, b, c, d, ..] = mix(seed).to_le_bytes();
    SEED.store(u32::from_le_bytes([a, b, c, d]), Relaxed);
    DRAWS.store(0, Relaxed);
    SEEDED.store(true, Relaxed);
}

fn next() -> u64 {
    #[cfg(feature = "test-util")]
    if let Some(draw) = crate::recording::state::next_draw() {
        return mix(draw);
    }
    #[cfg(feature = "std")]
    if !SEEDED.load(Relaxed) {
        #[cfg(all(feature = "wasm-js", target_arch = "wasm32", target_os = "unknown"))]
        return mix(crate::time::browser::random());
        // Each `RandomState` has fresh keys.
        #[cfg(not(all(feature = "wasm-js", target_arch = "wasm32", target_os = "unknown")))]
        return core::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ());
    }
    // Some microcontrollers have no atomic `fetch_add`. A race between the load and the store only
    // repeats a number.
    let draws = DRAWS.load(Relaxed);
    DRAWS.store(draws.wrapping_add(1), Relaxed);
    mix(u64::from(SEED.load(Relaxed)) << 32 | u64::from(draws))
}

/// `SplitMix64`: turns a counter into evenly spread bits.
fn mix(counter: u64) -> u64 {
    let start = counter.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let rounds: [(u32, u64); 3] =
        [(30, 0xbf58_476d_1ce4_e5b9), (27, 0x94d0_49bb_1331_11eb), (31, 1)];
    rounds.iter().fold(start, |bits, &(shift, factor)| (bits ^ bits >> shift).wrapping_mul(factor))
}

/// A uniform number from `low` to `high`, both included.
pub(crate) fn between(low: u64, high: u64) -> u64 {
    let choices = u128::from(high - low) + 1;
    low + ((u128::from(next()) * choices) >> 64) as u64
}
