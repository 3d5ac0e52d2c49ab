//! One program for all the targets, so that it is linked once. `FUZZ_TARGET` chooses.

#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

static TARGET: LazyLock<fuzz::Target> =
    LazyLock::new(|| fuzz::target(&std::env::var("FUZZ_TARGET").unwrap_or_default()));

fuzz_target!(|input: &[u8]| TARGET(input));

fuzz_mutator!(|input: &mut [u8], size: usize, max_size: usize, seed: u32| {
    match fuzz::mutate(&input[..size], seed).filter(|mutated| mutated.len() <= max_size) {
        Some(mutated) => {
            input[..mutated.len()].copy_from_slice(&mutated);
            mutated.len()
        }
        None => fuzzer_mutate(input, size, max_size),
    }
});
