//! Text to tokens, as Lucene makes them. An analyzer is character filters, a tokenizer and token filters, in that order.

mod analyzer;
mod analyzers;
mod buffer;
mod case;
mod chain;
mod chars;
mod class;
mod definition;
mod files;
mod filter;
mod normalize;
mod prebuilt;
mod standard;
mod stem;
mod stop_words;
mod substitution;
#[cfg(test)]
mod tests;
mod token;
mod tokenizer;
mod utf16;
mod word_set;

pub use analyzer::{Analyzer, Attributes};
pub use analyzers::Analyzers;
pub use class::category;
pub use files::set_config_dir;
pub use filter::graph::Joining;
pub use token::{Token, TokenKind};
pub use utf16::{Utf16Offsets, utf16_len};
