//! Date formats, date math and calendar rounding. An instant is milliseconds since 1970-01-01T00:00:00Z.

pub mod civil;
mod epoch;
mod fields;
mod format;
mod iso;
mod locale;
mod math;
mod named;
mod parse;
mod pattern;
mod print;
mod rounding;
#[cfg(test)]
mod tests;
mod wire;
mod zone;

pub use format::DateFormat;
pub use locale::Locale;
pub use rounding::{CalendarUnit, Rounding};
pub use zone::Zone;
