//! An action's private directory, and the move of its outputs from there into their places.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use cuda_model::BuildError;

use super::workplace::Workplace;
use crate::files::Made;
use crate::output::Move;

/// Makes the directories that an action needs, and the files that it is planned to find.
pub(crate) fn prepare(place: &Workplace<'_>) -> Result<(), BuildError> {
    let layout = &place.machine.graph.layout;
    // A build that was killed may have left files here, which no tool must find.
    drop(fs::remove_dir_all(place.path(&place.work)));
    if let Some(dir) = place.action.fresh_dir.as_ref().map(|dir| layout.absolute(dir)) {
        match fs::remove_dir_all(&dir) {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                return Err(BuildError::io("empty", &dir)(error));
            }
            _ => fs::create_dir_all(&dir).map_err(BuildError::io("create", &dir))?,
        }
    }
    for output in &place.action.outputs {
        place.create_parent(&layout.absolute(output))?;
    }
    for (file, text) in &place.action.write_files {
        let path = layout.absolute(file);
        cubuild_os::write_if_changed(Path::new(&path), text.as_bytes())
            .map_err(BuildError::io("write", &path))?;
        place.machine.files.made(&path);
    }
    Ok(())
}

/// Moves outputs into their places, and returns what each output of the action is.
pub(crate) fn publish(place: &Workplace<'_>, moves: &[Move]) -> Result<Vec<Made>, BuildError> {
    for Move { from, to } in moves {
        let (from, to) = (place.path(from), place.path(to));
        rename(Path::new(&from), Path::new(&to)).map_err(BuildError::io("replace", &to))?;
    }
    let digest = |output| {
        let path = place.machine.graph.layout.absolute(output);
        let unreadable = || BuildError::io("read", &path)(ErrorKind::NotFound.into());
        place.machine.files.made(&path).ok_or_else(unreadable)
    };
    place.action.outputs.iter().map(digest).collect()
}

/// A folder of outputs may be a link to another file system, to which no file can be renamed.
fn rename(from: &Path, to: &Path) -> io::Result<()> {
    match fs::rename(from, to) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices => {
            let mut beside = to.as_os_str().to_owned();
            beside.push(".cubuild-copy");
            let copied = copy(from, Path::new(&beside)).and_then(|()| fs::rename(&beside, to));
            copied.inspect_err(|_| drop(fs::remove_file(&beside)))
        }
        result => result,
    }
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    cubuild_os::remove_file(to)?;
    #[cfg(unix)]
    if let Ok(target) = fs::read_link(from) {
        return std::os::unix::fs::symlink(target, to);
    }
    fs::copy(from, to).map(drop)
}

/// After a failure, an older output would look like the result of the present sources.
pub(crate) fn clean_up(place: &Workplace<'_>, failed: bool) -> Result<(), BuildError> {
    drop(fs::remove_dir_all(place.path(&place.work)));
    for output in place.action.outputs.iter().filter(|_| failed) {
        drop(fs::remove_file(place.machine.graph.layout.absolute(output)));
    }
    Ok(())
}
