//! Applying the partial document of an update.

use std::cell::Cell;

use jiter::{NumberFloat, Peek};
use shoal_model::Result;
use smallvec::SmallVec;

use crate::duplicate_key;
use crate::read::{Key, Reader, unquote};
use crate::write::write_key;

#[derive(Debug, PartialEq, Eq)]
pub struct Merged {
    pub source: Vec<u8>,
    /// False when the partial document only repeats values that were there, however it spells them.
    pub changed: bool,
}

/// Merges objects key by key, and replaces every other value. New keys go after the old ones.
pub fn merge(existing: &[u8], partial: &[u8]) -> Result<Merged> {
    let mut merged = Merged { source: Vec::with_capacity(existing.len() + partial.len()), changed: false };
    merged.object(&mut Reader::new(existing), partial)?;
    Ok(merged)
}

impl Merged {
    fn object(&mut self, existing: &mut Reader<'_>, partial: &[u8]) -> Result<()> {
        let mut changes = Members::read(partial, existing.depth())?;
        self.source.push(b'{');
        existing.members(|existing, key| {
            write_key(&mut self.source, key.quoted);
            match changes.take(&key.name) {
                None => existing.copy_if(true, &mut self.source).map(drop),
                Some(new) if new.starts_with(b"{") && existing.peek()? == Peek::Object => self.object(existing, new),
                Some(new) => {
                    let old = existing.skip()?;
                    self.changed = self.changed || !same(old, new, existing.depth())?;
                    self.source.extend_from_slice(new);
                    Ok(())
                }
            }
        })?;
        changes.0.retain(|member| !member.taken.get());
        changes.0.sort_unstable_by_key(|member| member.place);
        for member in &changes.0 {
            write_key(&mut self.source, member.key.quoted);
            self.source.extend_from_slice(member.value);
            self.changed = true;
        }
        self.source.push(b'}');
        Ok(())
    }
}

struct Member<'a> {
    key: Key<'a>,
    value: &'a [u8],
    place: usize,
    taken: Cell<bool>,
}

/// The members of an object, ordered for look-up.
struct Members<'a>(SmallVec<[Member<'a>; 4]>);

/// Lengths differ more often than not, and cost less to compare.
fn order(name: &[u8]) -> (usize, &[u8]) {
    (name.len(), name)
}

impl<'a> Members<'a> {
    fn read(object: &'a [u8], depth: usize) -> Result<Self> {
        let mut members = SmallVec::<[Member<'a>; 4]>::new();
        let mut reader = Reader::nested(object, depth);
        reader.members(|reader, key| {
            members.push(Member { key, value: reader.skip()?, place: members.len(), taken: Cell::new(false) });
            Ok(())
        })?;
        reader.finish()?;
        members.sort_unstable_by(|a, b| order(&a.key.name).cmp(&order(&b.key.name)));
        match members.array_windows().find(|[a, b]| a.key.name == b.key.name) {
            Some([repeated, _]) => Err(duplicate_key(&String::from_utf8_lossy(&repeated.key.name))),
            None => Ok(Self(members)),
        }
    }

    fn take(&self, name: &[u8]) -> Option<&'a [u8]> {
        let member = &self.0[self.0.binary_search_by(|member| order(&member.key.name).cmp(&order(name))).ok()?];
        member.taken.set(true);
        Some(member.value)
    }
}

/// Whether two values mean the same. The order of keys does not count, and an integer never equals a float.
fn same(a: &[u8], b: &[u8], depth: usize) -> Result<bool> {
    match (a.first(), b.first()) {
        _ if a == b => Ok(true),
        (Some(b'"'), Some(b'"')) => Ok(unquote(a)? == unquote(b)?),
        (Some(b'{'), Some(b'{')) => same_members(a, b, depth),
        (Some(b'['), Some(b'[')) => same_elements(a, b, depth),
        _ => {
            Ok(matches!((a, b), (b"0", b"-0") | (b"-0", b"0"))
                || float_bits(a).is_some_and(|a| Some(a) == float_bits(b)))
        }
    }
}

fn float_bits(value: &[u8]) -> Option<u64> {
    value.iter().find(|byte| matches!(byte, b'.' | b'e' | b'E'))?;
    NumberFloat::from_bytes(value, false).ok().map(|float| float.0.to_bits())
}

fn same_members(a: &[u8], b: &[u8], depth: usize) -> Result<bool> {
    let (Members(a), Members(b)) = (Members::read(a, depth)?, Members::read(b, depth)?);
    a.iter().zip(&b).try_fold(a.len() == b.len(), |equal, (a, b)| {
        Ok(equal && a.key.name == b.key.name && same(a.value, b.value, depth + 1)?)
    })
}

fn same_elements(a: &[u8], b: &[u8], depth: usize) -> Result<bool> {
    let (mut a, mut b) = (Reader::new(a), Reader::new(b));
    let mut first = true;
    loop {
        match (a.next_element(first)?, b.next_element(first)?) {
            (true, true) if same(a.skip()?, b.skip()?, depth + 1)? => first = false,
            (more_a, more_b) => return Ok(!more_a && !more_b),
        }
    }
}
