//! How much memory compilers may use, and how much they and this process do.

use std::fs;
use std::path::Path;

/// The bytes that are free for new processes, within every control group that holds this one.
pub fn available_memory() -> Option<u64> {
    let machine = field(Path::new("/proc/meminfo"), "MemAvailable:")? * 1024;
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let limits = groups.lines().flat_map(|line| {
        let mut parts = line.splitn(3, ':').skip(1);
        let (mount, limit, used) = match parts.next() {
            Some("") => ("/sys/fs/cgroup", "memory.max", "anon "),
            Some("memory") => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss "),
            _ => return Vec::new(),
        };
        let group = Path::new(mount).join(parts.next().unwrap_or_default().trim_start_matches('/'));
        let free = |dir: &Path| {
            Some(
                field(&dir.join(limit), "")?
                    .saturating_sub(field(&dir.join("memory.stat"), used).unwrap_or(0)),
            )
        };
        group.ancestors().take_while(|dir| dir.starts_with(mount)).filter_map(free).collect()
    });
    limits.chain([machine]).min()
}

/// The most that one running process has held so far. `id` may be `self`.
pub(crate) fn peak_of(id: &str) -> u64 {
    field(Path::new(&format!("/proc/{id}/status")), "VmHWM:").unwrap_or(0) * 1024
}

/// The same for the largest of a process and those below it.
pub(crate) fn peak_of_tree(id: &str) -> u64 {
    let children = fs::read_to_string(format!("/proc/{id}/task/{id}/children")).unwrap_or_default();
    children.split_whitespace().map(peak_of_tree).fold(peak_of(id), u64::max)
}

/// The number after `name` at the start of a line.
fn field(file: &Path, name: &str) -> Option<u64> {
    fs::read_to_string(file)
        .ok()?
        .lines()
        .find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok())
}
