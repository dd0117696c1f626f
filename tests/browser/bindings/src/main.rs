use anyhow::{Result, bail};
use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<()> {
    let [_, module, directory] = &std::env::args().collect::<Vec<_>>()[..] else {
        bail!("usage: bindings MODULE DIRECTORY");
    };
    Bindgen::new().input_path(module).nodejs(true)?.generate(directory)
}
