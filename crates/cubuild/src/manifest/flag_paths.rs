//! Relative paths in the flags of a dependency. Its author has meant them from the dependency's
//! root, and commands run in that of the main project.

use std::path::Path;

/// Options whose value is a path, and may be joined to them.
const TAKE_A_PATH: [&str; 9] =
    ["-isystem", "-iquote", "-idirafter", "-include", "-imacros", "-I", "-L", "-T", "@"];

/// Makes each piece of `flags` absolute that looks like a relative path, and exists below `root`.
pub(super) fn anchor_paths(flags: &mut [String], root: &str) {
    let mut previous = String::new();
    for flag in flags.iter_mut().filter(|flag| !flag.starts_with("-D")) {
        let mut anchored = String::new();
        for piece in flag.split_inclusive([',', '=']) {
            let word = piece.trim_end_matches([',', '=']);
            let option = TAKE_A_PATH.into_iter().find(|option| word.starts_with(option));
            let (lead, value) = word.split_at(option.map_or(0, str::len));
            let is_path = option.is_some()
                || value.contains(['/', '.'])
                || TAKE_A_PATH.contains(&previous.as_str())
                || previous.ends_with("-path");
            let is_relative =
                !value.is_empty() && !value.starts_with('-') && Path::new(value).is_relative();
            match is_path && is_relative && Path::new(root).join(value).exists() {
                true => anchored.extend([lead, root, "/", &piece[lead.len()..]]),
                false => anchored += piece,
            }
            word.clone_into(&mut previous);
        }
        *flag = anchored;
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_paths_of_the_dependency_are_anchored() {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().to_str().unwrap();
        for name in ["inc", "all", "lib.map"] {
            std::fs::write(dir.path().join(name), "").unwrap();
        }
        let written = "-Iinc -I inc -Wl,--version-script=lib.map,-z -Werror all -DM=lib.map -include vector -I/usr";
        let mut flags: Vec<String> = written.split(' ').map(str::to_owned).collect();
        super::anchor_paths(&mut flags, root);
        assert_eq!(
            flags.join(" ").replace(root, "ROOT"),
            "-IROOT/inc -I ROOT/inc -Wl,--version-script=ROOT/lib.map,-z -Werror all -DM=lib.map -include vector -I/usr"
        );
    }
}
