//! Bundles `web/` into the binary.

use std::{env, fs::File, path::Path, process::Command};

fn main() {
    let web = Path::new(&env::var_os("CARGO_MANIFEST_DIR").expect("Cargo sets it")).join("../../web");
    // Builds with different profiles share the packages and the bundle.
    let turn = File::open(&web).expect("web/ is part of the repository");
    turn.lock().expect("web/ can be locked");
    let output = env::var_os("OUT_DIR").expect("Cargo sets it");
    match Command::new("node").arg("bundle.js").arg(output).current_dir(web).status() {
        Ok(status) if status.success() => {}
        Ok(status) => panic!("the web UI could not be bundled ({status}); the cause is above"),
        Err(cause) => println!(
            "cargo::error=building the web UI needs Node.js 20.19 or later, with npm, and `node` did not start: {cause}"
        ),
    }
}
