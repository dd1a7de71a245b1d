//! Commands with `folder`, whose outputs are not known until they have run.
//!
//! Such a command runs in an early build, always into an empty folder, so that a file which it no
//! longer writes is gone. The project then gets a command that only has those files. Their texts are
//! written where they differ, so a file that comes out the same rebuilds nothing on any backend.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use cubuild_os::path_text;
use cuda_model::{Command, FilePath};

use crate::error::{Error, RequestError};
use crate::events::LoadEvent;
use crate::plan::Loaded;

/// A larger file is copied, and not held in memory.
const MAX_TEXT: u64 = 1 << 20;

/// The file that receives what the command prints. It is the only output that is known in advance.
const PRINTED: &str = "printed";

impl Loaded {
    /// Runs the commands with [`folder`](Command::folder) that are out of date, and replaces each by
    /// one whose [`all_outputs`](Command::all_outputs) are the files that it has written.
    ///
    /// [`plan`](Self::plan) does this itself. Call it first to make sources of those files.
    pub fn run_folders(&mut self) -> Result<(), Error> {
        self.run_folders_for(&self.wanted())
    }

    pub(crate) fn run_folders_for(
        &mut self,
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> Result<(), Error> {
        while let Some(filled) = self.run_next_folder(is_wanted)? {
            self.project.commands.retain(|command| command.name != filled.name);
            self.project.commands.push(filled);
        }
        Ok(())
    }

    /// Runs one needed command with `folder` that waits for no other such command, if there is one.
    pub(crate) fn run_next_folder(
        &mut self,
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> Result<Option<Command>, Error> {
        if !self.project.commands.iter().any(|command| command.folder) {
            return Ok(None);
        }
        self.apply_aliases();
        let needed = self.needed(is_wanted);
        let open: Vec<&Command> = self
            .project
            .commands
            .iter()
            .filter(|command| command.folder && needed.contains(&command.name))
            .collect();
        let waits_for = |command: &&&Command| {
            let before = self.needed(&|name| name == command.name);
            open.iter().filter(|other| before.contains(&other.name)).count()
        };
        let next = open.iter().min_by_key(waits_for).map(|command| (*command).clone());
        next.map(|command| self.fill(&command)).transpose()
    }

    fn fill(&mut self, command: &Command) -> Result<Command, Error> {
        let _lock = self.early.lock(&self.options.layout)?;
        let mut project = self.project.clone();
        for copy in project.commands.iter_mut().filter(|copy| copy.name == command.name) {
            (copy.folder, copy.stdout) = (false, Some(PRINTED.to_owned()));
        }
        let mut early =
            self.for_early_build(&format!("folder-{}", command.dir().file_name()), project);
        early.prepare(&|name| name == command.name)?;
        let planned = cuda_model::plan(&early.project, &early.found.toolchain, &early.options);
        let mut graph = planned.map_err(|error| early.locate(error))?;
        let printed = FilePath::build(PRINTED);
        let its_action =
            graph.actions.iter().position(|action| action.stdout == Some(command.output(PRINTED)));
        if let Some(action) = its_action.map(|index| &mut graph.actions[index]) {
            (action.outputs, action.stdout) = (vec![printed.clone()], Some(printed.clone()));
        }

        // `kept` exists only while it has all files of the run that the backend has on record.
        let [out, kept, printed] = [command.dir(), FilePath::build("kept"), printed]
            .map(|path| graph.layout.absolute(&path));
        if !Path::new(&kept).is_dir() {
            cubuild_os::remove_file(Path::new(&printed)).map_err(Error::io("remove", &printed))?;
        }
        remove_dir(&out)
            .and_then(|()| fs::create_dir_all(&out))
            .map_err(Error::io("empty", &out))?;
        let mut removal = None;
        self.watched.extend(&early.watched);
        self.early.run(&graph, &self.env, &mut self.watched, &mut |action| {
            if Some(action) == its_action {
                removal = Some(remove_atomically(&kept));
            }
        })?;
        let has_run = removal.is_some();
        if let Some(removal) = removal {
            removal.and_then(|()| fs::rename(&out, &kept)).map_err(Error::io("move", &out))?;
        }

        let mut filled = Command::new(&command.name, Vec::<String>::new());
        add_outputs(Path::new(&kept), "", &mut filled).map_err(Error::io("read", &kept))?;
        for (_, text) in &mut filled.texts {
            *text = text.replace(graph.layout.build_dir(), self.options.layout.build_dir());
        }
        let (name, files) = (command.name.clone(), filled.texts.len() + filled.copies.len());
        if files == 0 {
            return Err(RequestError::EmptyFolder { name }.into());
        }
        if has_run {
            self.early.listener.tell(LoadEvent::Generated { name, files });
        }
        Ok(filled)
    }
}

fn remove_dir(dir: &str) -> io::Result<()> {
    fs::remove_dir_all(dir)
        .or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// Removes a folder so that, if cubuild is killed meanwhile, either all of it is left or none.
fn remove_atomically(dir: &str) -> io::Result<()> {
    let aside = format!("{dir}.old");
    remove_dir(&aside)?;
    if Path::new(dir).exists() {
        fs::rename(dir, &aside)?;
    }
    remove_dir(&aside)
}

/// Adds the files below `dir` to the outputs of `command`, with `prefix` before their names.
fn add_outputs(dir: &Path, prefix: &str, command: &mut Command) -> io::Result<()> {
    let mut entries = fs::read_dir(dir)?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_cached_key(fs::DirEntry::file_name);
    for entry in entries {
        let (path, name) = (entry.path(), format!("{prefix}{}", path_text(entry.file_name())));
        let metadata = entry.metadata()?;
        if metadata.is_dir() {
            add_outputs(&path, &format!("{name}/"), command)?;
            continue;
        }
        let may_be_text =
            metadata.is_file() && metadata.len() <= MAX_TEXT && !is_program(&metadata);
        match may_be_text.then(|| fs::read(&path)).transpose()?.map(String::from_utf8) {
            Some(Ok(text)) => command.texts.push((name, text)),
            _ => command.copies.push((name, path_text(path))),
        }
    }
    Ok(())
}

#[cfg(unix)]
fn is_program(metadata: &fs::Metadata) -> bool {
    std::os::unix::fs::MetadataExt::mode(metadata) & 0o100 != 0
}

#[cfg(not(unix))]
fn is_program(_: &fs::Metadata) -> bool {
    false
}
