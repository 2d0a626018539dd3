//! How many optional clauses must match.

use shoal_model::Result;
use shoal_model::units::not_a_number;

/// `3`, `-1`, `75%`, `-25%`, or steps such as `2<-25% 9<-3`: above so many clauses, this many.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MinimumShouldMatch(String);

impl MinimumShouldMatch {
    pub fn new(spec: impl Into<String>) -> Self {
        Self(spec.into())
    }

    /// The number required out of `optional` clauses. It may be more than there are.
    pub fn of(&self, optional: usize) -> Result<usize> {
        let optional = optional as i64;
        let mut required = optional;
        if self.0.contains('<') {
            let steps = self.0.split('<').map(str::trim).collect::<Vec<_>>().join("<");
            for step in steps.split(' ') {
                let (above, spec) = step.split_once('<').unwrap_or((step, ""));
                if optional <= integer(above)? {
                    break;
                }
                required = count_or_share(spec, optional)?;
            }
        } else {
            required = count_or_share(self.0.trim(), optional)?;
        }
        Ok(required.max(0) as usize)
    }
}

fn count_or_share(spec: &str, optional: i64) -> Result<i64> {
    // Single precision, as in OpenSearch: it decides where a share rounds down.
    let count = match spec.strip_suffix('%') {
        Some(percent) => (optional * integer(percent)?) as f32 * 0.01,
        None => integer(spec)? as f32,
    };
    Ok(if count < 0.0 { optional + count as i64 } else { count as i64 })
}

fn integer(text: &str) -> Result<i64> {
    text.parse::<i32>().map(i64::from).map_err(|_| not_a_number(text))
}
