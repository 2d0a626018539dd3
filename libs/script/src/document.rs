//! What a script sees of the document that it runs on.

use shoal_model::{Error, Result};

use crate::Value;
use crate::fault::{Fault, Flow};

pub trait Document {
    fn has_field(&self, name: &str) -> bool;

    /// A number for the field that holds for every document that one [`crate::Runner`] is run on.
    fn field(&mut self, name: &str) -> Result<usize>;

    fn count(&mut self, field: usize) -> usize;

    /// A field's values are in ascending order.
    fn value(&mut self, field: usize, index: usize) -> Option<Value>;

    fn source(&mut self) -> Result<Value>;

    /// The values of a stored field.
    fn stored(&mut self, name: &str) -> Result<Vec<Value>>;

    /// Differs between the documents of a cluster, and is the same on every copy.
    fn identity(&mut self) -> Result<u64>;
}

pub(crate) struct NoDocument;

fn absent<T>() -> Result<T> {
    Err(Error::illegal_argument("there is no document to read here"))
}

impl Document for NoDocument {
    fn has_field(&self, _: &str) -> bool {
        false
    }

    fn field(&mut self, _: &str) -> Result<usize> {
        absent()
    }

    fn count(&mut self, _: usize) -> usize {
        0
    }

    fn value(&mut self, _: usize, _: usize) -> Option<Value> {
        None
    }

    fn source(&mut self) -> Result<Value> {
        Ok(Value::Null)
    }

    fn stored(&mut self, _: &str) -> Result<Vec<Value>> {
        absent()
    }

    fn identity(&mut self) -> Result<u64> {
        absent()
    }
}

/// A document, with the fields that a script names outright looked up once.
pub(crate) struct Fields<'a> {
    pub document: &'a mut dyn Document,
    pub names: &'a [Box<str>],
    pub numbers: &'a mut [Option<usize>],
}

impl Fields<'_> {
    /// The document's number for the script's field at `index`.
    #[inline]
    pub fn number(&mut self, index: usize) -> Flow<usize> {
        match self.numbers[index] {
            Some(number) => Ok(number),
            None => Ok(*self.numbers[index].insert(self.document.field(&self.names[index])?)),
        }
    }

    pub fn values(&mut self, field: usize) -> Vec<Value> {
        (0..self.document.count(field)).filter_map(|index| self.document.value(field, index)).collect()
    }
}

#[cold]
pub(crate) fn no_value() -> Fault {
    Fault::new(
        "IllegalStateException",
        "A document doesn't have a value for a field! Use doc[<field>].size()==0 to check if a document is missing a \
         field!",
    )
}
