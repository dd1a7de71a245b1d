//! Where the part of an input that others share may end.

use cubuild_os::Digest;

/// A place in a front end's input at which a head could end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Cut {
    /// The digest of the head. Two inputs that have a cut in common can be served by one process.
    pub digest: Digest,
    /// A measure of the work in the head. For preprocessed text it is its length.
    pub size: usize,
    /// Whether none of the project's own code, which is edited often, lies in the head.
    pub is_stable: bool,
}

cubuild_os::stored!(Cut { digest, size, is_stable });

impl Cut {
    /// Whether a head that ends here saves nearly as much as one that ends at `longer`.
    pub fn is_most_of(&self, longer: &Self) -> bool {
        self.size * 5 >= longer.size * 4
    }
}
