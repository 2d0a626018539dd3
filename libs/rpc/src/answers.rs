use shoal_model::{Error, ErrorKind, Result};

/// A node's answer to `count` questions as one result for each: a failure of the whole is a failure of every one.
pub fn one_each<T>(answer: Result<Vec<Result<T>>>, count: usize) -> Vec<Result<T>> {
    let error = match answer {
        Ok(results) if results.len() == count => return results,
        Ok(results) => Error::new(ErrorKind::IllegalState, format!("a node gave {} of {count} answers", results.len())),
        Err(error) => error,
    };
    (0..count).map(|_| Err(error.clone())).collect()
}
