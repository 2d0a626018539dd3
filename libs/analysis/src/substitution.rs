//! A pattern, with what its matches become.

use shoal_jregex::{Pattern, Replacement};
use shoal_model::Result;

use crate::chars::{grows_too_much, growth_limit};
use crate::definition::Definition;

pub(crate) struct Substitution(Pattern, Replacement);

impl Substitution {
    pub fn of(definition: &mut Definition) -> Result<Self> {
        let pattern = definition.pattern(None)?;
        let replacement = Replacement::parse(&pattern, &definition.text("replacement").unwrap_or_default())?;
        Ok(Self(pattern, replacement))
    }

    /// Gives the start, the end and the new text of each of the first `count` matches.
    pub fn each(&self, text: &str, count: usize, mut visit: impl FnMut(usize, usize, &str)) -> Result<()> {
        let (mut new, mut room) = (String::new(), growth_limit(text));
        for captures in self.0.captures(text).take(count) {
            let captures = captures?;
            new.clear();
            for part in self.1.parts(&captures) {
                room = room.checked_sub(part.len()).ok_or_else(grows_too_much)?;
                new += part;
            }
            captures.get(0).inspect(|whole| visit(whole.start(), whole.end(), &new));
        }
        Ok(())
    }
}
