//! Files, digests and processes, as every crate of cubuild that touches the machine needs them.
//!
//! It is an inner part of cubuild, and no interface for other programs.
//!
//! ```
//! use cubuild_os::Digest;
//!
//! assert_ne!(Digest::of_parts(["ab", "c"]), Digest::of_parts(["a", "bc"]));
//! ```

mod build_dir;
mod cache_folders;
mod code_page;
mod descendants;
mod digest;
mod files;
mod ledger;
mod limits;
mod locks;
mod memory;
mod process;
mod scratch;
pub mod search;
mod stamp;
mod stored;
#[cfg(unix)]
mod system_call;
mod terminal;
mod tether;

pub use build_dir::{BuildLock, OWNER_DIR, STATE_DIR};
pub use cache_folders::CacheFolder;
pub use descendants::{Strays, end_with_parent};
pub use digest::{Digest, Hasher};
pub use files::{
    create_private_dir, is_same_file, is_script, path_text, remove_file, user, which,
    write_atomically, write_if_changed,
};
pub use ledger::{Ledger, Participant};
#[cfg(target_os = "linux")]
pub use limits::file_size_limit;
pub use limits::spare_descriptors;
#[cfg(unix)]
pub use limits::{die_of, ignores_signal};
pub use locks::{lock_patiently, lock_waits, open_lock, try_lock_byte};
pub use memory::available_memory;
#[cfg(unix)]
pub use process::send_signal;
pub use process::{Exit, Process};
pub use scratch::{SCRATCH_PREFIX, Scratch, scratch_file};
pub use stamp::{FileKind, Stamp, file_clock};
pub use terminal::character_set;
pub use tether::{Ending, Tether};

/// Whether cubuild's own code is optimised. In a build script it is not, unless the user asks for that.
pub const IS_OPTIMIZED: bool = cfg!(optimized);
