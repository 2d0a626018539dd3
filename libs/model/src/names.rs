//! What an index or an alias may be called.

use crate::{Error, ErrorKind, Result};

const MAX_BYTES: usize = 255;

pub fn validate_index_name(name: &str) -> Result<()> {
    let fault = fault(name).or_else(|| (name.to_lowercase() != name).then(|| "must be lowercase".to_owned()));
    fault.map_or(Ok(()), |fault| Err(Error::invalid_index_name(name, &fault)))
}

pub fn validate_alias_name(name: &str) -> Result<()> {
    let refuse = |fault| Error::new(ErrorKind::InvalidAliasName, format!("Invalid alias name [{name}]: {fault}"));
    fault(name).map_or(Ok(()), |fault| Err(refuse(fault)))
}

impl Error {
    pub fn invalid_index_name(name: &str, fault: &str) -> Self {
        let reason = format!("Invalid index name [{name}], {fault}");
        Self::new(ErrorKind::InvalidIndexName, reason).with("index", name).with("index_uuid", "_na_")
    }
}

fn fault(name: &str) -> Option<String> {
    let fault = if name.is_empty() {
        "must not be empty"
    } else if name.contains([' ', '"', '*', '\\', '<', '|', ',', '>', '/', '?']) {
        r#"must not contain the following characters [ , ", *, \, <, |, ,, >, /, ?]"#
    } else if name.contains('#') {
        "must not contain '#'"
    } else if name.contains(':') {
        "must not contain ':'"
    } else if name.starts_with(['_', '-', '+']) {
        "must not start with '_', '-', or '+'"
    } else if name.len() > MAX_BYTES {
        return Some(format!("index name is too long, ({} > {MAX_BYTES})", name.len()));
    } else if matches!(name, "." | "..") {
        "must not be '.' or '..'"
    } else {
        return None;
    };
    Some(fault.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_alias_may_have_capitals() {
        assert!(validate_alias_name("Logs").is_ok());
        assert_eq!(validate_index_name("Logs").unwrap_err().reason(), "Invalid index name [Logs], must be lowercase");
    }

    #[test]
    fn names_that_would_read_as_expressions_or_paths_are_refused() {
        for name in ["", "a b", "a*", "a,b", "a/b", "a#", "a:b", "_a", "-a", "+a", ".", "..", &"é".repeat(128)] {
            assert_eq!(validate_index_name(name).unwrap_err().kind(), ErrorKind::InvalidIndexName, "{name}");
            assert_eq!(validate_alias_name(name).unwrap_err().kind(), ErrorKind::InvalidAliasName, "{name}");
        }
        for name in [".kibana_1", "logs-2024.01+x", "日本", &"a".repeat(255)] {
            assert!(validate_index_name(name).is_ok(), "{name}");
        }
    }
}
