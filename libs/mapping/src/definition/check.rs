//! The rules that tie one parameter of a field to another.

use shoal_dates::DateFormat;
use shoal_model::{Error, ErrorKind, Result};

use super::{Defaults, Family, FieldDefinition, invalid};
use crate::Resolution;

impl FieldDefinition {
    /// Checks the parameters that depend on each other, and drops analyzers that are implied.
    pub(super) fn finish(mut self, name: &str, defaults: &Defaults) -> Result<Self> {
        let lacks = |parameter| !self.parameters.contains_key(parameter);
        match self.field_type.family {
            Family::Text | Family::MatchOnlyText | Family::SearchAsYouType | Family::Completion => {
                self.check_text(name)?;
                if self.text("search_analyzer") == Some(self.implied_search_analyzer(defaults)) {
                    self.parameters.remove("search_analyzer");
                }
                if self.text("search_quote_analyzer") == Some(self.implied_quote_analyzer(defaults)) {
                    self.parameters.remove("search_quote_analyzer");
                }
            }
            Family::ScaledFloat if lacks("scaling_factor") => {
                return Err(Error::illegal_argument("Field [scaling_factor] is required"));
            }
            Family::ConstantKeyword if lacks("value") => {
                return Err(Error::new(
                    ErrorKind::Parse,
                    format!("Field [{name}] is missing required parameter [value]"),
                ));
            }
            Family::TokenCount if lacks("analyzer") => {
                return Err(invalid(format!("Analyzer must be set for field [{name}] but wasn't.")));
            }
            Family::Alias if lacks("path") => {
                return Err(invalid(format!("The [path] property must be specified for field [{name}].")));
            }
            Family::Keyword if self.flag("use_similarity") == Some(true) && self.flag("norms") == Some(true) => {
                return Err(Error::unsupported(format_args!("[use_similarity] with [norms] on the keyword [{name}]")));
            }
            Family::Range(element) if !matches!(element, Family::Date(_)) && !lacks("format") => {
                return Err(Error::illegal_argument(format!(
                    "field [{name}] of type [range] should not define a dateTimeFormatter unless it is a DATE type"
                )));
            }
            Family::Date(resolution) => {
                if let Some(null_value) = self.text("null_value") {
                    let format = self.date_format()?;
                    let parse = if resolution == Resolution::Nanos {
                        DateFormat::parse_nanos
                    } else {
                        DateFormat::parse_millis
                    };
                    parse(&format, null_value)?;
                }
            }
            _ => {}
        }
        Ok(self)
    }

    fn check_text(&self, name: &str) -> Result<()> {
        let has = |parameter| self.parameters.contains_key(parameter);
        let refuse = |reason: String| Err(Error::illegal_argument(reason));
        let is_indexed = self.flag("index") != Some(false);
        let has_positions = is_indexed && !matches!(self.text("index_options"), Some("docs" | "freqs"));
        if self.field_type.family == Family::MatchOnlyText {
            let faults = [
                ("norms", "Norms", ""),
                ("index_prefixes", "Index prefixes", ". Use text field instead"),
                ("index_phrases", "Index phrases", ". Use text field instead"),
            ];
            if let Some((_, what, advice)) = faults.into_iter().find(|(parameter, ..)| has(*parameter)) {
                return Err(invalid(format!("{what} cannot be enabled on for match_only_text field{advice}")));
            }
        }
        if self.flag("doc_values") == Some(true) {
            return Err(invalid(format!("Cannot set [doc_values] on field of type [{}]", self.field_type.name)));
        }
        if let Some(size) = self.integer("max_shingle_size").filter(|size| !(2..=4).contains(size)) {
            return Err(invalid(format!("[max_shingle_size] must be at least [2] and at most [4], got [{size}]")));
        }
        if let Some(length) = self.integer("max_input_length").filter(|&length| length <= 0) {
            return refuse(format!("[max_input_length] must be > 0 but was [{length}]"));
        }
        if !has_positions && has("position_increment_gap") {
            return refuse(format!("Cannot set position_increment_gap on field [{name}] without positions enabled"));
        }
        match ["index_prefixes", "index_phrases", "fielddata"]
            .into_iter()
            .find(|parameter| !is_indexed && has(*parameter))
        {
            Some("fielddata") => {
                refuse(format!("Cannot enable fielddata on a [text] field that is not indexed: [{name}]"))
            }
            Some(parameter) => refuse(format!("Cannot set {parameter} on unindexed field [{name}]")),
            None if !has_positions && has("index_phrases") => {
                refuse(format!("Cannot set index_phrases on field [{name}] if positions are not enabled"))
            }
            None => Ok(()),
        }
    }
}
