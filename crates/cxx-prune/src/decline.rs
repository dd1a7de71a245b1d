//! Why a text is not pruned.

/// The reason for leaving a text as it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Decline {
    /// It has a comment, a digraph, a stray character or a bracket without a partner.
    #[error("its text has a token or a bracket that is not understood")]
    Unreadable,
    /// Its namespaces and classes lie too deep inside each other.
    #[error("its scopes are nested too deeply")]
    TooDeep,
    /// Fewer tokens would go than the options ask for.
    #[error("too little of its text is unused")]
    TooLittle,
}
