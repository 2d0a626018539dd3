//! One simulated file: what readers see, what the platter holds, and the writes on their way there.

use fastrand::Rng;

use super::Luck;

const SECTOR_BYTES: usize = 512;

#[derive(Clone, Default)]
pub(super) struct Content {
    visible: Vec<u8>,
    durable: Vec<u8>,
    unsynced: Vec<Change>,
}

#[derive(Clone)]
enum Change {
    Write { offset: usize, bytes: Vec<u8> },
    Resize(usize),
}

impl Content {
    pub fn bytes(&self) -> &[u8] {
        &self.visible
    }

    pub fn write(&mut self, offset: usize, bytes: &[u8]) {
        if !bytes.is_empty() {
            overwrite(&mut self.visible, offset, bytes);
            self.unsynced.push(Change::Write { offset, bytes: bytes.to_vec() });
        }
    }

    pub fn resize(&mut self, len: usize) {
        resize(&mut self.visible, len);
        self.unsynced.push(Change::Resize(len));
    }

    pub fn sync(&mut self) {
        for change in self.unsynced.drain(..) {
            match change {
                Change::Write { offset, bytes } => overwrite(&mut self.durable, offset, &bytes),
                Change::Resize(len) => resize(&mut self.durable, len),
            }
        }
        resize(&mut self.durable, self.visible.len());
    }

    /// As Linux does after a failed sync: the pages stay readable, but are never written back.
    pub fn abandon_unsynced_writes(&mut self) {
        self.unsynced.retain(|change| matches!(change, Change::Resize(_)));
    }

    pub fn flip(&mut self, offset: usize) {
        self.visible[offset] ^= 0xff;
        if let Some(byte) = self.durable.get_mut(offset) {
            *byte ^= 0xff;
        }
    }

    pub fn after_power_loss(&self, rng: &mut Rng) -> Self {
        let luck = Luck::draw(rng);
        let mut bytes = self.durable.clone();
        for change in &self.unsynced {
            match change {
                Change::Write { offset, bytes: written } => keep_some_sectors(&mut bytes, *offset, written, luck, rng),
                Change::Resize(len) if luck.keeps(rng) => resize(&mut bytes, *len),
                Change::Resize(_) => {}
            }
        }
        Self { visible: bytes.clone(), durable: bytes, unsynced: Vec::new() }
    }
}

fn keep_some_sectors(file: &mut Vec<u8>, mut offset: usize, mut written: &[u8], luck: Luck, rng: &mut Rng) {
    // The new length can reach the disk without the bytes.
    if luck.keeps(rng) {
        resize(file, file.len().max(offset + written.len()));
    }
    while !written.is_empty() {
        let (sector, rest) = written.split_at(written.len().min(SECTOR_BYTES - offset % SECTOR_BYTES));
        if luck.keeps(rng) {
            overwrite(file, offset, sector);
        } else if luck.keeps(rng) {
            overwrite(file, offset, &sector[..rng.usize(..sector.len())]);
        }
        offset += sector.len();
        written = rest;
    }
}

fn overwrite(file: &mut Vec<u8>, offset: usize, bytes: &[u8]) {
    resize(file, file.len().max(offset + bytes.len()));
    file[offset..][..bytes.len()].copy_from_slice(bytes);
}

/// `Vec::resize` writes a byte at a time in the unoptimised builds that run tests.
fn resize(file: &mut Vec<u8>, len: usize) {
    match len.checked_sub(file.len()) {
        Some(growth) => file.extend_from_slice(&vec![0; growth]),
        None => file.truncate(len),
    }
}
