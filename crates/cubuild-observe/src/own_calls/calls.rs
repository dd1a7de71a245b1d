//! The system calls that take a path, and what each does with it.

/// What a system call does with a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    /// It opens it, with the flags in the next argument.
    Opens,
    Inspects,
    ReadsLink,
    /// It lists the directory that its first argument is the descriptor of.
    Lists,
    Creates,
    Changes,
    /// It gives the file a new name, which follows in the same form.
    Renames,
    /// Nothing that cubuild follows.
    Hides,
    /// It would hide later calls, and its users can do without it. It fails as on an older kernel.
    Refused,
}

/// A system call that takes a path.
#[derive(Debug, Clone, Copy)]
pub(super) struct Call {
    pub(super) number: libc::c_long,
    pub(super) effect: Effect,
    /// Whether it starts with the descriptor of a directory, which the path is relative to.
    pub(super) has_dir: bool,
}

const fn plain(number: libc::c_long, effect: Effect) -> Call {
    Call { number, effect, has_dir: false }
}

const fn in_dir(number: libc::c_long, effect: Effect) -> Call {
    Call { number, effect, has_dir: true }
}

const CALLS: &[Call] = &[
    in_dir(libc::SYS_openat, Effect::Opens),
    in_dir(libc::SYS_newfstatat, Effect::Inspects),
    in_dir(libc::SYS_statx, Effect::Inspects),
    in_dir(libc::SYS_faccessat, Effect::Inspects),
    in_dir(libc::SYS_faccessat2, Effect::Inspects),
    in_dir(libc::SYS_readlinkat, Effect::ReadsLink),
    in_dir(libc::SYS_getdents64, Effect::Lists),
    in_dir(libc::SYS_mkdirat, Effect::Creates),
    in_dir(libc::SYS_unlinkat, Effect::Changes),
    in_dir(libc::SYS_fchmodat, Effect::Changes),
    in_dir(libc::SYS_utimensat, Effect::Changes),
    in_dir(libc::SYS_renameat2, Effect::Renames),
    in_dir(libc::SYS_linkat, Effect::Renames),
    plain(libc::SYS_openat2, Effect::Hides),
    plain(libc::SYS_execve, Effect::Hides),
    plain(libc::SYS_execveat, Effect::Hides),
    plain(libc::SYS_connect, Effect::Hides),
    plain(libc::SYS_io_uring_setup, Effect::Refused),
];

/// The older forms of those, which only x86-64 has.
#[cfg(target_arch = "x86_64")]
const OLDER_CALLS: &[Call] = &[
    plain(libc::SYS_open, Effect::Opens),
    plain(libc::SYS_creat, Effect::Creates),
    plain(libc::SYS_stat, Effect::Inspects),
    plain(libc::SYS_lstat, Effect::Inspects),
    plain(libc::SYS_access, Effect::Inspects),
    plain(libc::SYS_readlink, Effect::ReadsLink),
    in_dir(libc::SYS_getdents, Effect::Lists),
    plain(libc::SYS_mkdir, Effect::Creates),
    plain(libc::SYS_unlink, Effect::Changes),
    plain(libc::SYS_rename, Effect::Renames),
    in_dir(libc::SYS_renameat, Effect::Renames),
    plain(libc::SYS_link, Effect::Renames),
];
/// aarch64 has kept `renameat` alone.
#[cfg(target_arch = "aarch64")]
const OLDER_CALLS: &[Call] = &[in_dir(38, Effect::Renames)];

pub(super) fn calls() -> impl Iterator<Item = &'static Call> + Clone {
    CALLS.iter().chain(OLDER_CALLS)
}

pub(super) fn call_numbered(number: libc::c_long) -> Option<&'static Call> {
    calls().find(|call| call.number == number)
}
