//! Wildcard patterns over the UTF-8 of terms.

#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    Byte(u8),
    AnyChar,
    AnyRun,
}

pub struct Wildcard {
    steps: Vec<Step>,
    /// For ASCII letters only, as in OpenSearch.
    ignores_case: bool,
}

impl Wildcard {
    /// `*` is any run of characters, `?` is any one, and `\` takes the next as it is.
    pub fn parse(pattern: &str, ignores_case: bool) -> Self {
        let mut steps = Vec::with_capacity(pattern.len());
        let mut bytes = pattern.bytes();
        while let Some(byte) = bytes.next() {
            steps.push(match byte {
                b'*' if steps.last() == Some(&Step::AnyRun) => continue,
                b'*' => Step::AnyRun,
                b'?' => Step::AnyChar,
                b'\\' => Step::Byte(bytes.next().unwrap_or(byte)),
                _ => Step::Byte(byte),
            });
        }
        Self { steps, ignores_case }
    }

    pub fn exact(term: &str, ignores_case: bool) -> Self {
        Self { steps: term.bytes().map(Step::Byte).collect(), ignores_case }
    }

    pub fn prefix(prefix: &str, ignores_case: bool) -> Self {
        let mut pattern = Self::exact(prefix, ignores_case);
        pattern.steps.push(Step::AnyRun);
        pattern
    }

    /// Removes the bytes that every match starts with.
    pub fn take_fixed_prefix(&mut self) -> Vec<u8> {
        let fixed = |step: &Step| match *step {
            Step::Byte(byte) if !(self.ignores_case && byte.is_ascii_alphabetic()) => Some(byte),
            _ => None,
        };
        let prefix: Vec<_> = self.steps.iter().map_while(fixed).collect();
        self.steps.drain(..prefix.len());
        prefix
    }

    pub fn matches_all(&self) -> bool {
        self.steps == [Step::AnyRun]
    }

    /// On a mismatch only the last run need grow, so there is no deeper backtracking.
    pub fn matches(&self, term: &[u8]) -> bool {
        let char_after = |at: usize| at + (term[at].leading_ones() as usize).max(1);
        let (mut step, mut at) = (0, 0);
        let mut last_run = None;
        while at < term.len() {
            (step, at) = match (self.steps.get(step), &mut last_run) {
                (Some(Step::AnyRun), _) if step + 1 == self.steps.len() => return true,
                (Some(Step::AnyRun), _) => *last_run.insert((step + 1, at)),
                (Some(Step::AnyChar), _) => (step + 1, char_after(at)),
                (Some(&Step::Byte(byte)), _) if self.same(byte, term[at]) => (step + 1, at + 1),
                (_, Some((after_run, run_end))) => {
                    *run_end = char_after(*run_end);
                    (*after_run, *run_end)
                }
                (_, None) => return false,
            };
        }
        matches!(self.steps[step..], [] | [Step::AnyRun])
    }

    #[inline]
    fn same(&self, a: u8, b: u8) -> bool {
        a == b || (self.ignores_case && a.eq_ignore_ascii_case(&b))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards_match_whole_characters() {
        let terms = ["", "a", "ab", "aéb", "aab", "a*", "AB", "文件"];
        let matching =
            |pattern: Wildcard| terms.into_iter().filter(|t| pattern.matches(t.as_bytes())).collect::<Vec<_>>();
        assert_eq!(matching(Wildcard::parse("**", false)), terms);
        assert_eq!(matching(Wildcard::parse("a?b", false)), ["aéb", "aab"]);
        assert_eq!(matching(Wildcard::parse("*ab", true)), ["ab", "aab", "AB"]);
        assert_eq!(matching(Wildcard::parse("*??", false)), ["ab", "aéb", "aab", "a*", "AB", "文件"]);
        assert_eq!(matching(Wildcard::parse("*???*", false)), ["aéb", "aab"]);
        assert_eq!(matching(Wildcard::parse("a\\*", false)), ["a*"]);
        assert_eq!(matching(Wildcard::prefix("a*", true)), ["a*"]);
        assert_eq!(matching(Wildcard::exact("Ab", true)), ["ab", "AB"]);
    }
}
