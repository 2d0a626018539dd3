//! The compiled scripts of this process, in bounded memory.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use shoal_model::Result;

use crate::Context;
use crate::scripts::{Lang, Program};

const GENERATION_BYTES: usize = 8 << 20;

type Key = (Lang, Context, Box<str>);

/// When the young generation is full it becomes the old one. What is not used before that happens again is dropped.
#[derive(Default)]
pub(crate) struct Cache {
    young: HashMap<Key, Arc<Program>>,
    young_bytes: usize,
    old: HashMap<Key, Arc<Program>>,
}

static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(Mutex::default);

pub(crate) fn get_or_compile(key: Key, compile: impl FnOnce() -> Result<Program>) -> Result<Arc<Program>> {
    if let Some(program) = CACHE.lock().get(&key) {
        return Ok(program);
    }
    let program = Arc::new(compile()?);
    CACHE.lock().insert(key, program.clone());
    Ok(program)
}

impl Cache {
    pub fn get(&mut self, key: &Key) -> Option<Arc<Program>> {
        if let Some(program) = self.young.get(key) {
            return Some(program.clone());
        }
        let (key, program) = self.old.remove_entry(key)?;
        self.insert(key, program.clone());
        Some(program)
    }

    pub fn insert(&mut self, key: Key, program: Arc<Program>) {
        if self.young_bytes + program.bytes() > GENERATION_BYTES {
            self.old = std::mem::take(&mut self.young);
            self.young_bytes = 0;
        }
        self.young_bytes += program.bytes();
        self.young.insert(key, program);
    }
}
