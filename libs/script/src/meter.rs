//! Counts the steps of the running script, and the bytes of every script value on this thread.
//!
//! Values never leave their thread, so the counts are thread-local, and the library charges its work without a
//! handle to the interpreter.

use std::any::Any;
use std::cell::{Cell, RefCell};

use crate::fault::{Fault, Flow};

/// A step is about one operation, one item of a collection, or 16 bytes of text.
pub(crate) const MAX_STEPS: usize = 100_000_000;
/// The most that the values on one thread may hold.
pub const MAX_BYTES: usize = 128 << 20;
/// How deep values may nest where they are compared, hashed or printed.
const MAX_NESTING: usize = 100;

#[derive(Clone, Copy, PartialEq)]
enum Watch {
    Off,
    Unchanged,
    Changed,
}

thread_local! {
    static STEPS: Cell<usize> = const { Cell::new(0) };
    static BYTES: Cell<usize> = const { Cell::new(0) };
    static WATCH: Cell<Watch> = const { Cell::new(Watch::Off) };
    static DROP_DEPTH: Cell<usize> = const { Cell::new(0) };
    static TO_DROP: RefCell<Vec<Box<dyn Any>>> = const { RefCell::new(Vec::new()) };
}

#[inline]
pub(crate) fn restart() {
    STEPS.set(0);
}

#[inline]
pub(crate) fn steps(count: usize) -> Flow<()> {
    let taken = STEPS.get().saturating_add(count);
    STEPS.set(taken);
    if taken <= MAX_STEPS { Ok(()) } else { Err(too_many_steps()) }
}

#[cold]
fn too_many_steps() -> Fault {
    Fault::limit(format!("a script may take at most [{MAX_STEPS}] steps"))
}

#[inline]
pub(crate) fn scan(bytes: usize) -> Flow<()> {
    steps(1 + bytes / 16)
}

/// What the values on this thread hold.
#[inline]
pub fn bytes() -> usize {
    BYTES.get()
}

/// Refuses if `more` bytes would not fit beside what is held.
#[inline]
pub(crate) fn fits(more: usize) -> Flow<()> {
    if bytes().saturating_add(more) <= MAX_BYTES { Ok(()) } else { Err(too_much_memory()) }
}

#[cold]
fn too_much_memory() -> Fault {
    Fault::limit(format!("a script may hold at most [{}mb] of values", MAX_BYTES >> 20))
}

/// One step down into a value: the depth below `depth`.
pub(crate) fn descend(depth: usize) -> Flow<usize> {
    steps(1)?;
    if depth < MAX_NESTING {
        Ok(depth + 1)
    } else {
        Err(Fault::limit(format!("a script's values may nest at most [{MAX_NESTING}] deep")))
    }
}

/// Runs `work`, and says whether it changed a map or a list that it did not make.
pub(crate) fn watch<T>(work: impl FnOnce() -> T) -> (T, bool) {
    WATCH.set(Watch::Unchanged);
    let result = work();
    (result, WATCH.replace(Watch::Off) == Watch::Changed)
}

/// Whether a map or a list was made during [`watch`].
pub(crate) struct Origin(bool);

impl Origin {
    #[inline]
    pub fn here() -> Self {
        Self(WATCH.get() != Watch::Off)
    }

    #[inline]
    pub fn note_change(&self) {
        if !self.0 && WATCH.get() == Watch::Unchanged {
            WATCH.set(Watch::Changed);
        }
    }
}

/// Bytes that count until this is dropped.
#[derive(Debug, Default)]
pub(crate) struct Charge(Cell<usize>);

impl Charge {
    pub fn new(bytes: usize) -> Self {
        let charge = Self::default();
        charge.set(bytes);
        charge
    }

    #[inline]
    pub fn set(&self, bytes: usize) {
        BYTES.set(BYTES.get() - self.0.replace(bytes) + bytes);
    }

    pub fn grow(&self, more: usize) -> Flow<()> {
        fits(more)?;
        self.set(self.0.get() + more);
        Ok(())
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.set(0);
    }
}

/// Drops the contents of a value. A loop can nest values deeper than the stack, so the deepest wait their turn.
pub(crate) fn release<T: 'static>(contents: T) {
    let depth = DROP_DEPTH.get();
    if depth >= 16 {
        return TO_DROP.with_borrow_mut(|waiting| waiting.push(Box::new(contents)));
    }
    DROP_DEPTH.set(depth + 1);
    drop(contents);
    if depth == 0 {
        while let Some(next) = TO_DROP.with_borrow_mut(Vec::pop) {
            drop(next);
        }
    }
    DROP_DEPTH.set(depth);
}
