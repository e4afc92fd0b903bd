//! The one error type.

use fusewise_ops::OpError;

/// The result of anything that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, in the classes that NumPy's exceptions have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// A bad shape or value, or a write to a read-only array.
    Value,
    /// An operation that does not take these dtypes.
    Type,
    /// An index out of range, or too many of them.
    Index,
    /// An integer that does not fit its dtype.
    Overflow,
    /// More memory than the machine has.
    Memory,
    /// A step of zero in a range.
    ZeroDivision,
    /// A result that may not be cast to the array it is written into.
    Cast,
    /// An axis out of range.
    Axis {
        /// The axis that was asked for.
        axis: isize,
        /// The number of axes that there are.
        rank: usize,
    },
    /// Something that NumPy does and this engine does not. No array was changed.
    Unsupported,
    /// The [`Host`](crate::Host) asked for the evaluation to stop. Every array can still be computed.
    Interrupted,
    /// A device failed with an array on it.
    Device,
    /// A fault in the engine itself.
    Internal,
}

/// A failure, with a message that names its cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    /// An error of this kind.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Error {
        Error { kind, message: message.into() }
    }

    /// Its kind.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn value(message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Value, message)
    }

    pub(crate) fn interrupted() -> Error {
        Error::new(ErrorKind::Interrupted, "the evaluation was interrupted")
    }

    #[cold]
    pub(crate) fn out_of_memory(bytes: f64) -> Error {
        Error::new(ErrorKind::Memory, format!("unable to allocate {}", fusewise_ir::Bytes(bytes)))
    }

    pub(crate) fn internal(fault: impl std::fmt::Display) -> Error {
        Error::new(ErrorKind::Internal, format!("a fault in fusewise, please report it: {fault}"))
    }
}

impl From<OpError> for Error {
    fn from(error: OpError) -> Error {
        let kind = match error {
            OpError::NoLoop { .. } | OpError::ComplexToReal => ErrorKind::Type,
            OpError::Float16 { .. } | OpError::NotFused { .. } => ErrorKind::Unsupported,
            OpError::OutOfRange { .. } => ErrorKind::Overflow,
            OpError::NanToInteger => ErrorKind::Value,
        };
        Error::new(kind, error.to_string())
    }
}

/// A shape as Python writes a tuple.
pub(crate) fn tuple<T: ToString>(shape: &[T]) -> String {
    let lengths: Vec<_> = shape.iter().map(T::to_string).collect();
    format!("({}{})", lengths.join(","), if shape.len() == 1 { "," } else { "" })
}
