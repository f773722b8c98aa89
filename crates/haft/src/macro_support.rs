//! What the code that `#[haft::tool]` writes relies on. None of it is part of the public API.

use std::{any::Any, path::Path};

pub use schemars;
pub use serde;

use crate::{Cx, Error, Output, Result};

/// Runs a function that is not async on a thread where it may block.
pub async fn blocking<T: Send + 'static>(
    cx: &Cx,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    cx.files(|_| Ok(work())).await
}

/// A function's return value, on its way to becoming a result.
///
/// Method lookup prefers an inherent method to a trait's, which sorts out the return types.
#[derive(Debug)]
pub struct Returned<T>(pub T);

/// For a value that is not a `Result`.
pub trait Infallible<T> {
    /// The value as a success.
    fn split(self) -> Result<Returned<T>>;
}

impl<T> Infallible<T> for Returned<T> {
    fn split(self) -> Result<Returned<T>> {
        Ok(self)
    }
}

impl<T, E: std::fmt::Display + 'static> Returned<Result<T, E>> {
    /// Keeps the kind of an error that has one. Any other is a failure with its text.
    pub fn split(self) -> Result<Returned<T>> {
        self.0.map(Returned).map_err(|error| {
            let message = format!("{error:#}");
            let any: Box<dyn Any> = Box::new(error);
            let ours = any.downcast::<Error>().map(|error| *error);
            let io = |any: Box<dyn Any>| {
                any.downcast::<std::io::Error>().map(|error| Error::from(*error))
            };
            ours.or_else(io).unwrap_or_else(|_| Error::failed(message))
        })
    }
}

/// For a value that is not an [`Output`].
pub trait Serializable {
    /// The value as text and as data.
    fn output(self) -> Result<Output>;
}

impl<T: serde::Serialize> Serializable for Returned<T> {
    fn output(self) -> Result<Output> {
        Ok(Output::json(serde_json::to_value(self.0)?))
    }
}

impl Returned<Output> {
    /// The output itself.
    pub fn output(self) -> Result<Output> {
        Ok(self.0)
    }
}

/// The type of an argument that names files.
pub trait Paths {
    /// The paths that it holds.
    fn paths(&self) -> Vec<&Path>;
}

impl Paths for String {
    fn paths(&self) -> Vec<&Path> {
        vec![self.as_ref()]
    }
}

impl Paths for std::path::PathBuf {
    fn paths(&self) -> Vec<&Path> {
        vec![self]
    }
}

impl<T: Paths> Paths for Option<T> {
    fn paths(&self) -> Vec<&Path> {
        self.iter().flat_map(T::paths).collect()
    }
}

impl<T: Paths> Paths for Vec<T> {
    fn paths(&self) -> Vec<&Path> {
        self.iter().flat_map(T::paths).collect()
    }
}
