//! Gives libFuzzer the target that `SHOAL_FUZZ_TARGET` names, and writes its seeds to `SHOAL_FUZZ_CORPUS`.
#![no_main]

use std::env::var;
use std::path::Path;
use std::sync::LazyLock;

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use shoal_fuzz::{TARGETS, Target, mutate};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = var("SHOAL_FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|target| target.name == name).expect("SHOAL_FUZZ_TARGET names a target")
});
static SEEDS: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| (TARGET.seeds)());

fn write_seeds() {
    let dir = var("SHOAL_FUZZ_CORPUS").expect("SHOAL_FUZZ_CORPUS names a directory");
    for (number, seed) in SEEDS.iter().enumerate() {
        std::fs::write(Path::new(&dir).join(format!("seed-{number}")), seed).expect("the corpus can be written");
    }
}

fuzz_target!(init: write_seeds(), |input: &[u8]| {
    (TARGET.run)(input);
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mut rng = fastrand::Rng::with_seed(seed.into());
    let mutated = rng.bool().then(|| mutate(&data[..size], &SEEDS, &mut rng));
    match mutated.filter(|mutated| mutated.len() <= max_size) {
        Some(mutated) => {
            data[..mutated.len()].copy_from_slice(&mutated);
            mutated.len()
        }
        None => fuzzer_mutate(data, size, max_size),
    }
});
