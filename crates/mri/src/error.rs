//! Everything that can go wrong with a sequence, a phantom or a simulation.

use std::io;

/// Why there is no result.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Something in a file is wrong.
    #[error("{origin}{}: {cause}", line.map(|line| format!(":{line}")).unwrap_or_default())]
    Input {
        /// The file.
        origin: String,
        /// The line at fault, counted from 1.
        line: Option<usize>,
        /// What is wrong.
        cause: String,
    },
    /// The system could not open or read a file.
    #[error("{origin}: {source}")]
    Unreadable {
        /// The file.
        origin: String,
        /// What the system said.
        source: io::Error,
    },
    /// An argument is wrong.
    #[error("{0}")]
    Invalid(String),
    /// The engine failed, or was interrupted.
    #[error(transparent)]
    Engine(#[from] fusewise::Error),
}

/// The result of anything that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Blames a wrong argument on the place that it was read from. Other errors stay as they are.
    pub fn at(self, origin: &str, line: Option<usize>) -> Error {
        match self {
            Error::Invalid(cause) => Error::Input { origin: origin.to_owned(), line, cause },
            placed => placed,
        }
    }
}

/// An empty vector with room for this many items, or an error if memory is short.
pub(crate) fn with_room<T>(count: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    let no_room =
        |_| fusewise::Error::new(fusewise::ErrorKind::Memory, format!("there is no memory for {count} values"));
    items.try_reserve_exact(count).map_err(no_room)?;
    Ok(items)
}

/// Returns [`Error::Invalid`] with this message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;
