use groves_runtime::Cancelled;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
    #[error("a column is missing, infinite, or too large to square")]
    NotFinite,
    #[error("{0}")]
    Invalid(&'static str),
}
