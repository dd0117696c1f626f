//! Writes the cases of `tests/drivers`. An attribute's options and a builder's chain of calls are both
//! fixed when they are compiled, so each case is code.

mod draw;
mod table;
mod write;

use std::path::Path;

use table::Driver;

fn main() {
    let mut rng = fastrand::Rng::with_seed(0x5eed);
    let cases: Vec<draw::Case> =
        Driver::ALL.into_iter().flat_map(|driver| draw::covering(driver, &mut rng)).collect();
    let file = Path::new(&std::env::var_os("OUT_DIR").unwrap()).join("cases.rs");
    std::fs::write(file, write::file(&cases)).unwrap();
    println!("cargo::rerun-if-changed=build");
}
