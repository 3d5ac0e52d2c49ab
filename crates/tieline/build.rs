//! Bundles `web/` into the binary, and chooses how that is linked.

use std::{env, fs::File, path::Path, process::Command};

fn main() {
    bundle_web();
    // Unpacked, the relocations are two megabytes that every start reads and every process maps.
    if loads_packed_relocations() {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
        link_unwinder();
    }
}

/// Loading it as a shared library is a twentieth of a hook's time.
fn link_unwinder() {
    let found =
        Command::new("cc").arg("-print-file-name=libgcc_eh.a").output().map(|ran| ran.stdout).unwrap_or_default();
    if let Some(archive) = str::from_utf8(&found).ok().map(str::trim).filter(|path| Path::new(path).is_absolute()) {
        println!("cargo::rustc-link-arg-bins=-Wl,--push-state,--whole-archive,{archive},--pop-state");
    }
}

/// glibc does from 2.36 on.
fn loads_packed_relocations() -> bool {
    let libc = Command::new("getconf").arg("GNU_LIBC_VERSION").output().map(|ran| ran.stdout).unwrap_or_default();
    let minor = String::from_utf8_lossy(&libc).trim().strip_prefix("glibc 2.").and_then(|minor| minor.parse().ok());
    env::var_os("HOST") == env::var_os("TARGET") && minor.is_some_and(|minor: u32| minor >= 36)
}

fn bundle_web() {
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
