//! Leaves out of preprocessed C++ the declarations of libraries that its own code cannot reach.
//!
//! A compiler spends most of its time on headers of which a source uses little. [`prune`] is a pure
//! function from the preprocessor's text to a shorter one, in which each token that stays has its
//! line. The user's own code is never changed.
//!
//! [`outline`] and [`select`] read the same tokens, to leave out the bodies of kernels for a lazy build.
//!
//! # Why the program stays the same
//!
//! A declaration can matter to a program in two ways: a lookup finds it, or it has an effect.
//!
//! **Lookups.** The parser divides namespaces and classes into declarations, and does not parse
//! bodies. Each identifier in code that stays counts for every lookup that it could begin, and so does
//! each operator and each name that the language looks up by itself (`mentions`, `rules`). All
//! declarations that such a lookup could find stay, until nothing more is added (`solver`). So each
//! lookup finds what it found before, with one exception: an overload or a specialisation goes if it
//! can only be chosen for a class that no code which stays can name, and that nothing can be converted
//! to (`anchors`). Its name stays declared, so that it hides the same others. A class that stays keeps
//! its data, its constructors, its operators and its virtual functions, and with them its layout and
//! its traits.
//!
//! **Effects.** Whatever is emitted or runs without being named stays: a function that is not inline,
//! a variable for which code may run (`plain_data`), a kernel, an explicit instantiation, and all
//! with an attribute such as `constructor` (`attributes`). A template can have an effect merely by
//! being instantiated: a static member that registers a type, a kernel, a variable on the device, an
//! injected friend (`sources`), or a trait that remembers whether a class was complete
//! (`completeness`). All that may instantiate one stays, even if nothing uses it (`effects`).
//!
//! **Doubt.** A declaration that the parser is unsure of stays, with all that it could name. So does one
//! with an unknown pragma. A text that the lexer cannot read is declined.
//!
//! For cicc, the bodies of host functions are emptied too, if they matter only when they run (`bodies`).
//! For cudafe++ they are only pointed out, since the host compiler needs them.
//!
//! # What can differ
//!
//! - Errors and warnings in the code that goes are not reported. A declaration whose last user has gone
//!   may be reported as unused, so a caller must look out for that. A library's `static_assert` about a
//!   class goes with that class.
//! - An object no longer refers to a symbol that only unused code named.
//! - The compiler instantiates templates in another order, and so may inline and number things otherwise.
//!   In `__PRETTY_FUNCTION__`, GCC may name a parameter of a partial specialisation after another template's.
//!   It takes the name from whichever it met first, so that depends on a source's includes already.
//! - A trait may be asked first at a later place. That changes its answer only if the answer depends on
//!   the place, as when it looks for a function that is declared between the two. Such a trait already
//!   differs between the sources of one program, which the one-definition rule forbids.

mod anchors;
mod attributes;
mod bodies;
mod completeness;
mod decline;
mod effects;
mod fact;
mod kernels;
mod lexer;
mod mentions;
mod options;
mod own_code;
mod plain_data;
mod program;
mod reach;
mod render;
mod rules;
mod run_time;
mod solver;
mod sources;
mod syntax;
#[cfg(test)]
mod tests;
mod tokens;
mod users;
mod words;

pub use decline::Decline;
pub use kernels::{Gate, LEFT_OUT, Outline, Selection, kernel_id, outline, select};
pub use options::{Options, Reader};
pub use run_time::{BuiltIns, RunTimePaths, run_time_paths};
pub use tokens::Origin;

/// A text without what its code cannot reach.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pruned {
    /// The new text, which has the lines of the old one.
    pub text: Vec<u8>,
    /// How many tokens the old text has.
    pub tokens: usize,
    /// How many of those have gone.
    pub lost: usize,
    /// For [`Reader::CudaHost`], the bodies in the new text that matter only when they run, with their braces.
    pub host_bodies: Vec<std::ops::Range<usize>>,
    /// Whether the user's code is so short that it may only be there to test its headers.
    pub is_like_a_check: bool,
    /// Whether GCC might warn of the indentation of the user's code, which it never does in preprocessed text.
    pub may_mislead: bool,
}

/// Prunes the output of GCC's or clang's preprocessor.
///
/// `origin_of` is asked whose each included file is. It gets the name as the line marker spells it, and
/// whether the file is a system header. The main file is the user's.
pub fn prune(
    text: &[u8],
    options: Options,
    mut origin_of: impl FnMut(&[u8], bool) -> Origin,
) -> Result<Pruned, Decline> {
    let tokens = lexer::read(text, &mut origin_of)?;
    if tokens.all().filter(|at| tokens[*at].origin == Origin::Library).count() < options.least_loss
    {
        return Err(Decline::TooLittle);
    }
    let program = program::Program::index(syntax::Syntax::parse(tokens)?);
    let render::Rendered { text, lost, host_bodies } =
        render::render(&program.syntax, &reach::decide(&program, options));
    if lost < options.least_loss {
        return Err(Decline::TooLittle);
    }
    let tokens = &program.syntax.tokens;
    Ok(Pruned {
        text,
        tokens: tokens.all().len(),
        lost,
        host_bodies,
        is_like_a_check: own_code::is_like_a_check(tokens),
        may_mislead: own_code::may_mislead(tokens),
    })
}
