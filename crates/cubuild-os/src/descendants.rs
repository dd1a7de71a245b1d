//! Processes that a tether does not hold: those that have left its group, or must stay in the terminal's.

use std::process::Command;

use crate::tether::Ending;

/// Some processes that are to be ended. Only Linux tells of any.
#[derive(Debug, Default)]
pub struct Strays(Vec<u32>);

impl Strays {
    /// The children of a process, their children, and so on.
    pub fn below(parent: u32) -> Self {
        let (mut all, mut open) = (Vec::new(), vec![parent]);
        while let Some(id) = open.pop() {
            for thread in
                std::fs::read_dir(format!("/proc/{id}/task")).into_iter().flatten().flatten()
            {
                let children =
                    std::fs::read_to_string(thread.path().join("children")).unwrap_or_default();
                let children: Vec<u32> = children.split_whitespace().flat_map(str::parse).collect();
                all.extend(&children);
                open.extend(children);
            }
        }
        Self(all)
    }

    /// The processes that were started with this variable, as `NAME=VALUE`, whoever their parent is now.
    pub fn marked(variable: &str) -> Self {
        let ids = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        let ids = ids.filter_map(|entry| entry.file_name().to_str()?.parse::<u32>().ok());
        let has_it = |id: &u32| {
            let all = std::fs::read(format!("/proc/{id}/environ")).unwrap_or_default();
            all.split(|byte| *byte == 0).any(|entry| entry == variable.as_bytes())
        };
        Self(ids.filter(has_it).collect())
    }

    /// Ends them at once, and tells whether there were any.
    #[allow(unsafe_code)]
    pub fn kill(self) -> bool {
        #[cfg(unix)]
        for id in &self.0 {
            // SAFETY: kill takes no pointer.
            unsafe { libc::kill(id.cast_signed(), libc::SIGKILL) };
        }
        !self.0.is_empty()
    }
}

/// On Linux, has a child ended in this way when the thread that starts it is gone, however that goes.
#[allow(unsafe_code)]
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
pub fn end_with_parent(command: &mut Command, ending: Ending) -> &mut Command {
    #[cfg(target_os = "linux")]
    // SAFETY: the closure makes one system call, which is allowed between fork and exec.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(command, move || {
            let signal = if ending == Ending::Kill { libc::SIGKILL } else { libc::SIGTERM };
            libc::prctl(libc::PR_SET_PDEATHSIG, signal);
            Ok(())
        })
    };
    command
}
