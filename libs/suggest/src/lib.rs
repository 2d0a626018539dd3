//! One shard's suggestions: corrections of words and phrases, and completions. `shoal_reduce::suggest` merges them.

mod completion;
mod dictionary;
mod distance;
mod options;
mod phrase;
mod request;
mod spelling;
mod term;

pub use request::{Collate, Suggest};
