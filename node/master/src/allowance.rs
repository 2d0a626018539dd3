//! A bound on the work of one task. A wildcard multiplies a request by the indices that it matches, so a short request
//! could otherwise ask the master for any amount of memory and time.

use shoal_model::{Error, Result};

const MAX_BYTES: usize = 128 << 20;

#[derive(Default)]
pub(crate) struct Allowance {
    spent: usize,
}

impl Allowance {
    /// Counts `count` pieces of metadata, each of about `bytes`, that the task will write or search.
    pub fn spend(&mut self, count: usize, bytes: usize) -> Result<()> {
        self.spent = self.spent.saturating_add(count.saturating_mul(bytes));
        if self.spent <= MAX_BYTES {
            return Ok(());
        }
        let limit = shoal_model::units::format_bytes(MAX_BYTES as u64);
        Err(Error::illegal_argument(format!("this request touches more than [{limit}] of metadata; split it up")))
    }
}
