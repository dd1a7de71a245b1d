//! Plans the project in a directory, and writes a shell script that builds it from nothing.

use cubuild::arch::escape::posix;
use cubuild::model::{ActionGraph, Backend, BuildError, Event, Summary};
use cubuild::{Config, Error, Manifest};

struct Script;

impl Backend for Script {
    fn build(
        &self,
        graph: &ActionGraph,
        goals: &[String],
        events: &mut dyn FnMut(Event),
    ) -> Result<Summary, BuildError> {
        let layout = &graph.layout;
        let path = |file| posix(&layout.absolute(file));
        let parent = |file| format!("mkdir -p \"$(dirname {})\"\n", path(file));
        let write =
            |file, text| format!("{}printf %s {} > {}\n", parent(file), posix(text), path(file));
        let mut script = format!("set -e\ncd {}\n", posix(layout.root()));
        script.extend(graph.files.iter().map(|(file, text)| write(file, text)));

        // The actions come in an order in which each one's inputs are made before it.
        for action in graph.needed_for(goals)?.into_iter().map(|index| &graph.actions[index]) {
            script.extend(action.write_files.iter().map(|(file, text)| write(file, text)));
            script.extend(
                action.outputs.iter().map(|file| format!("{}rm -f {}\n", parent(file), path(file))),
            );
            let unset = action
                .env
                .iter()
                .filter(|(_, value)| value.is_none())
                .map(|(name, _)| format!("-u{name}"));
            let set = action
                .env
                .iter()
                .filter_map(|(name, value)| Some(format!("{name}={}", value.as_ref()?)));
            let words: Vec<String> = unset
                .chain(set)
                .chain(action.args.iter().cloned())
                .map(|word| posix(&word))
                .collect();
            let redirect = action.stdout.as_ref().map(|file| format!(" > {}", path(file)));
            script += &format!("env {}{}\n", words.join(" "), redirect.unwrap_or_default());
        }
        let file = format!("{}/build.sh", layout.build_dir());
        std::fs::write(&file, script).map_err(BuildError::io("write", &file))?;
        events(Event::Notice(format!("wrote {file}")));
        Ok(Summary::default())
    }
}

fn main() -> Result<(), Error> {
    let dir = std::env::args().nth(1).unwrap_or_else(|| ".".to_owned());
    let plan = Config::new(std::env::vars_os().collect()).load(&Manifest::read(dir)?)?.plan()?;
    plan.build(&Script, &[], &mut |event| {
        if let Event::Notice(text) = event {
            println!("{text}");
        }
    })?;
    Ok(())
}
