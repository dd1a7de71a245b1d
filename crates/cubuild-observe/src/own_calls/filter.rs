//! A seccomp filter that has the kernel report the calls which a program's own code makes with a path.
//!
//! It goes by the address of the calling instruction. The kernel loads a dynamic, position-independent
//! program into a region that no library shares, so calls through the C library never stop.

use std::io;
use std::ops::RangeInclusive;
use std::os::fd::{FromRawFd, OwnedFd};

use libc::{BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JGT, BPF_JMP, BPF_LD, BPF_RET, BPF_W, sock_filter};

/// The upper halves of the addresses in that region, and the kernel's number for the processor.
#[cfg(target_arch = "x86_64")]
const PROCESSOR: (RangeInclusive<u32>, u32) = (0x5555..=0x6556, 0xc000_003e);
#[cfg(target_arch = "aarch64")]
const PROCESSOR: (RangeInclusive<u32>, u32) = (0xaaaa..=0xbaab, 0xc000_00b7);

/// The offsets in `seccomp_data` of the call's number, the processor and the address's upper half.
const NUMBER: u32 = 0;
const ARCHITECTURE: u32 = 4;
const REGION: u32 = 12;

/// Whether the filter reports the calls of a program that was loaded in this region.
pub(crate) fn covers(region: u32) -> bool {
    PROCESSOR.0.contains(&region)
}

/// A filter that the calling thread and all its future children are under.
pub(super) struct Filter {
    pub(super) listener: OwnedFd,
    /// Whether the kernel has asked in return that no program gains privileges, as `sudo` would.
    pub(super) bars_privileges: bool,
}

impl Filter {
    #[allow(unsafe_code)]
    pub(super) fn install() -> io::Result<Self> {
        let mut code = instructions();
        let program = libc::sock_fprog { len: code.len() as u16, filter: code.as_mut_ptr() };
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
        let install = || {
            // SAFETY: `program` points to live instructions, which the kernel copies.
            match unsafe {
                libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program)
            } {
                -1 => Err(io::Error::last_os_error()),
                // SAFETY: the descriptor is new, and owned by nothing else.
                descriptor => Ok(unsafe { OwnedFd::from_raw_fd(descriptor as i32) }),
            }
        };
        match install() {
            Err(error) if error.raw_os_error() == Some(libc::EACCES) => {
                // SAFETY: this request takes no pointer.
                unsafe { libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) };
                Ok(Self { listener: install()?, bars_privileges: true })
            }
            listener => Ok(Self { listener: listener?, bars_privileges: false }),
        }
    }
}

fn instructions() -> Vec<sock_filter> {
    let plain = |code: u32, k| sock_filter { code: code as u16, jt: 0, jf: 0, k };
    let load = |offset| plain(BPF_LD | BPF_W | BPF_ABS, offset);
    let allow = plain(BPF_RET, libc::SECCOMP_RET_ALLOW);
    // The instruction behind one of these runs only if the comparison has this result.
    let only_if = |comparison: u32, k, result: bool| sock_filter {
        jt: u8::from(!result),
        jf: u8::from(result),
        ..plain(BPF_JMP | comparison, k)
    };
    let (region, processor) = PROCESSOR;
    let mut code = vec![load(ARCHITECTURE), only_if(BPF_JEQ, processor, false), allow];
    code.extend([load(REGION), only_if(BPF_JGE, *region.start(), false), allow]);
    code.extend([only_if(BPF_JGT, *region.end(), true), allow, load(NUMBER)]);
    for call in super::calls::calls() {
        let report = plain(BPF_RET, libc::SECCOMP_RET_USER_NOTIF);
        code.extend([only_if(BPF_JEQ, call.number as u32, true), report]);
    }
    code.push(allow);
    code
}
