//! The `filter_path` parameter.

use jiter::Peek;
use shoal_model::{Error, Result};
use smallvec::SmallVec;

use crate::glob;
use crate::read::Reader;

/// Every key of a response may be compared with every segment, so their number is bounded.
const MAX_SEGMENTS: usize = 1024;

/// Keeps the parts of a response that some paths name, then drops those that the paths marked `-` name.
///
/// A segment of a path is a key, which may hold `*`, or `**` for one or more keys. `\.` is a dot within a key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PathFilter {
    includes: Paths,
    excludes: Paths,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Paths {
    /// The segments of all the paths, end to end.
    segments: Vec<Segment>,
    starts: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Segment {
    pattern: String,
    is_last: bool,
}

impl PathFilter {
    /// Reads a list of paths separated by commas.
    pub fn parse(list: &str) -> Result<Self> {
        let (mut includes, mut excludes) = (Paths::default(), Paths::default());
        for path in list.split(',').map(str::trim).filter(|path| !path.is_empty()) {
            match path.strip_prefix('-') {
                Some("") => return Err(Error::illegal_argument("filters cannot be null or empty")),
                Some(path) => excludes.push(path),
                None => includes.push(path),
            }
            if includes.segments.len() + excludes.segments.len() > MAX_SEGMENTS {
                return Err(Error::illegal_argument(format!("[filter_path] may name at most [{MAX_SEGMENTS}] keys")));
            }
        }
        Ok(Self { includes, excludes })
    }

    /// Appends what is kept of `json`. The outermost object or array stays even when it ends up empty.
    pub fn apply(&self, json: &[u8], out: &mut Vec<u8>) -> Result<()> {
        match (self.includes.starts.is_empty(), self.excludes.starts.is_empty()) {
            (true, _) => self.excludes.apply(false, json, out),
            (false, true) => self.includes.apply(true, json, out),
            (false, false) => {
                let mut included = Vec::new();
                self.includes.apply(true, json, &mut included)?;
                self.excludes.apply(false, &included, out)
            }
        }
    }
}

impl Paths {
    fn push(&mut self, path: &str) {
        self.starts.push(self.segments.len());
        let mut pattern = String::new();
        for piece in path.split_inclusive('.') {
            if let Some(escaped) = piece.strip_suffix(r"\.") {
                pattern.extend([escaped, "."]);
            } else {
                pattern.push_str(piece.strip_suffix('.').unwrap_or(piece));
                self.segments.push(Segment { pattern: std::mem::take(&mut pattern), is_last: false });
            }
        }
        if !pattern.is_empty() {
            self.segments.push(Segment { pattern, is_last: false });
        }
        if let Some(last) = self.segments.last_mut() {
            last.is_last = true;
        }
    }

    fn apply(&self, keep_matches: bool, json: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let mut reader = Reader::new(json);
        match reader.peek()? {
            Peek::Object | Peek::Array => self.value(keep_matches, &mut reader, &self.starts, out).map(drop),
            _ => reader.copy_if(true, out).map(drop),
        }
    }

    /// Filters a value whose keys are to be compared with the segments `awaited`.
    fn value(&self, keep_matches: bool, reader: &mut Reader<'_>, awaited: &[usize], out: &mut Vec<u8>) -> Result<bool> {
        match reader.peek()? {
            Peek::Object => {
                reader.copy_members(out, |reader, name, out| match self.step(awaited, &String::from_utf8_lossy(name)) {
                    None => reader.copy_if(keep_matches, out),
                    Some(next) if next.is_empty() => reader.copy_if(!keep_matches, out),
                    Some(next) => self.value(keep_matches, reader, &next, out),
                })
            }
            Peek::Array => reader.copy_elements(out, |reader, out| self.value(keep_matches, reader, awaited, out)),
            _ => reader.copy_if(!keep_matches, out),
        }
    }

    /// The segments awaited under the key `name`, ascending; or `None` if a path ends there.
    fn step(&self, awaited: &[usize], name: &str) -> Option<SmallVec<[usize; 8]>> {
        let mut next = SmallVec::new();
        for &at in awaited {
            let Segment { pattern, is_last } = &self.segments[at];
            if !glob(pattern, name) {
                continue;
            }
            if *is_last {
                return None;
            }
            if pattern == "**" && next.last() != Some(&at) {
                next.push(at);
            }
            next.push(at + 1);
        }
        Some(next)
    }
}
