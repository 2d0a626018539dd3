//! A word that a stemmer is cutting down.
//!
//! A list of endings is a string with spaces between them. Where an ending is replaced, `>` and the new one follow it.

use crate::normalize::swap;

pub(super) struct Word<'a> {
    pub text: &'a mut String,
}

impl Word<'_> {
    /// In characters.
    pub fn len(&self) -> usize {
        self.text.chars().count()
    }

    /// The character that is `back` from the end, where the last is 1.
    pub fn at(&self, back: usize) -> char {
        self.text.chars().nth_back(back - 1).unwrap_or('\0')
    }

    pub fn is(&self, back: usize, among: &str) -> bool {
        among.contains(self.at(back))
    }

    pub fn ends(&self, endings: &str) -> bool {
        endings.split(' ').any(|ending| self.text.ends_with(ending))
    }

    pub fn cut(&mut self, count: usize) {
        (0..count).for_each(|_| _ = self.text.pop());
    }

    /// Applies the first rule whose ending the word has and for which `allows` holds of what comes before it.
    pub fn apply(&mut self, rules: &str, allows: impl Fn(&str) -> bool) -> bool {
        let found = rules.split_ascii_whitespace().find_map(|rule| {
            let (ending, new) = rule.split_once('>').unwrap_or((rule, ""));
            self.text.strip_suffix(ending).filter(|stem| allows(stem)).map(|stem| (stem.len(), new))
        });
        found.inspect(|(length, new)| self.text.replace_range(length.., new)).is_some()
    }

    /// Applies the first rule that leaves at least `kept` characters before the ending.
    pub fn strip(&mut self, kept: usize, rules: &str) -> bool {
        self.apply(rules, |stem| stem.chars().count() >= kept)
    }

    /// Applies the first rule that fits, if the word is longer than `length`.
    pub fn over(&mut self, length: usize, rules: &str) -> bool {
        self.len() > length && self.apply(rules, |_| true)
    }

    /// `over` with each in turn, until one applies.
    pub fn first_of(&mut self, groups: &[(usize, &str)]) -> bool {
        groups.iter().any(|(length, rules)| self.over(*length, rules))
    }

    pub fn fold(&mut self, from: &str, to: &str) {
        if !self.text.is_ascii() {
            *self.text = self.text.chars().map(|c| swap(c, from, to)).collect();
        }
    }

    pub fn drop_accents(&mut self) {
        self.fold("àáâäòóôöèéêëùúûüìíîï", "aaaaooooeeeeuuuuiiii");
    }

    /// Makes one of each run of a letter for which `wanted` holds.
    pub fn undouble(&mut self, wanted: impl Fn(char) -> bool) {
        let mut last = None;
        self.text.retain(|c| last.replace(c) != Some(c) || !wanted(c));
    }
}
