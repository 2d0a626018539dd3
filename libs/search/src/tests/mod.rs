mod cache;
mod features;
mod generate;
mod model;
mod properties;
mod recorded;
mod shard;

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("SHOAL_TEST_SEEDS").map_or(3, |count| count.parse().unwrap())
}
