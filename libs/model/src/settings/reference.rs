//! What the manual says of settings.

/// A table whose rows are each paired with their doc comment, which the manual shows.
#[macro_export]
macro_rules! described {
    ($($(#[doc = $line:literal])+ ($($cell:expr),+),)*) => {
        &[$((($($cell),+), concat!($($line),+).trim_ascii()),)*]
    };
}

pub struct Reference {
    pub implemented: Vec<Entry>,
    /// They are checked and kept, and change nothing.
    pub ignored: Vec<String>,
    /// Each with the one value that is taken all the same.
    pub refused: Vec<(String, Option<&'static str>)>,
}

pub struct Entry {
    pub name: String,
    pub takes: String,
    pub default: &'static str,
    pub changes: &'static str,
    pub meaning: &'static str,
}
