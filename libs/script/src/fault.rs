//! Exceptions, and the errors that they become once they leave a script.

use serde_json::json;
use shoal_model::{Error, ErrorKind};

pub(crate) type Flow<T> = Result<T, Fault>;

/// How many characters an error shows on each side of its place.
const EXCERPT: usize = 25;

#[derive(Debug)]
pub(crate) struct Fault(Box<Inner>);

#[derive(Debug)]
struct Inner {
    cause: Cause,
    /// An offset in the source, in bytes.
    at: Option<u32>,
}

#[derive(Debug)]
enum Cause {
    /// A class that ends in `Error` cannot be caught.
    Thrown { class: &'static str, message: Option<String> },
    /// Ends the request as it is.
    Host(Error),
}

impl Fault {
    #[cold]
    pub fn new(class: &'static str, message: impl Into<String>) -> Self {
        Self::thrown(class, Some(message.into()))
    }

    pub fn thrown(class: &'static str, message: Option<String>) -> Self {
        Self(Box::new(Inner { cause: Cause::Thrown { class, message }, at: None }))
    }

    pub fn host(error: Error) -> Self {
        Self(Box::new(Inner { cause: Cause::Host(error), at: None }))
    }

    pub fn argument(message: impl Into<String>) -> Self {
        Self::new("IllegalArgumentException", message)
    }

    pub fn cast(message: impl Into<String>) -> Self {
        Self::new("ClassCastException", message)
    }

    pub fn null(message: impl Into<String>) -> Self {
        Self::new("NullPointerException", message)
    }

    pub fn limit(message: impl Into<String>) -> Self {
        Self::new("PainlessError", message)
    }

    pub fn unsupported(what: impl std::fmt::Display) -> Self {
        Self::limit(Error::unsupported(what).reason())
    }

    pub fn out_of_bounds(index: i64, length: usize) -> Self {
        Self::new("IndexOutOfBoundsException", format!("Index {index} out of bounds for length {length}"))
    }

    /// Gives the fault a place, unless something nearer to its cause has.
    #[must_use]
    pub fn at(mut self, at: u32) -> Self {
        self.0.at.get_or_insert(at);
        self
    }

    /// The class and message of an exception that a script may catch.
    pub fn catchable(&self) -> Option<(&'static str, Option<&str>)> {
        match &self.0.cause {
            Cause::Thrown { class, message } if !class.ends_with("Error") => Some((class, message.as_deref())),
            _ => None,
        }
    }

    /// The exception alone, for a fault that has no script to point into.
    pub fn into_cause(self) -> Error {
        match self.0.cause {
            Cause::Host(error) => error,
            Cause::Thrown { class, message } => {
                // A Java class is no kind of ours, so its name replaces the kind's in the body.
                let error = Error::illegal_argument(message.as_deref().unwrap_or(class));
                error.with("type", snake_case(class)).with("reason", message)
            }
        }
    }

    /// OpenSearch's `script_exception`. `stage` is its reason.
    pub fn into_error(self, stage: &str, lang: &str, source: &str) -> Error {
        if matches!(self.0.cause, Cause::Host(_)) {
            return self.into_cause();
        }
        let at = source.floor_char_boundary(self.0.at.unwrap_or(0) as usize);
        let (characters, offset): (Vec<char>, _) = (source.chars().collect(), source[..at].chars().count());
        let (start, end) = (offset.saturating_sub(EXCERPT), characters.len().min(offset + EXCERPT));
        let lead = if start > 0 { "... " } else { "" };
        let tail = if end < characters.len() { " ..." } else { "" };
        let excerpt = format!("{lead}{}{tail}", String::from_iter(&characters[start..end]));
        let pointer = format!("{}^---- HERE", " ".repeat(lead.len() + offset - start));
        Error::new(ErrorKind::Script, stage)
            .with("script_stack", json!([excerpt, pointer]))
            .with("script", source)
            .with("lang", lang)
            .with("position", json!({"offset": offset, "start": start, "end": end}))
            .caused_by(self.into_cause())
    }
}

/// What a script passed to the rest of Shoal is the script's fault. Anything else is not.
impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        match error.kind() {
            ErrorKind::IllegalArgument | ErrorKind::Parse | ErrorKind::Parsing => Self::argument(error.reason()),
            ErrorKind::NumberFormat => Self::new("NumberFormatException", error.reason()),
            _ => Self::host(error),
        }
    }
}

fn snake_case(class: &str) -> String {
    let words = class.chars().flat_map(|c| c.is_uppercase().then_some('_').into_iter().chain(c.to_lowercase()));
    words.skip(1).collect()
}
