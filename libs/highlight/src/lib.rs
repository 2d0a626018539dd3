//! The passages of a hit that match its query. Nothing is stored for this: a field's text is analysed again.
//!
//! `matching` finds the query's words in a text, and each of the three highlighters cuts passages around them in its
//! own way. They count in UTF-16 units, because the sizes that a request gives do.

mod boundaries;
mod highlighter;
mod matching;
mod plain;
mod request;
mod text;
mod unified;
mod vector;

pub use highlighter::Highlighter;
pub use request::Highlight;
