use groves_runtime::Cancelled;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
    #[error("a feature is missing, infinite, or too large to square")]
    NotFinite,
    #[error(
        "The unpenalised columns separate the classes, so no finite fit is best. \
         Use a positive alpha and positive penalty factors."
    )]
    Separable,
    #[error("{0}")]
    Invalid(&'static str),
}
