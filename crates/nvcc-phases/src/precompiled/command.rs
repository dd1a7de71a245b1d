//! The commands that make and use a precompiled header.

use cubuild_os::Digest;

use crate::host_flags::path_use;
use crate::paths::PathUse;

/// The name of the directory in which all precompiled headers of a build lie.
pub const HEADERS_DIR: &str = "cubuild-headers";

/// A head of fewer bytes is parsed too soon for a precompiled header to pay.
pub(super) const LEAST_HEAD: usize = 500 << 10;

/// The options that belong to one source, and whether each has a value.
const OWN_OPTIONS: [(&str, bool); 9] = [
    ("-c", false),
    ("-MD", false),
    ("-MMD", false),
    ("-MP", false),
    ("-MF", true),
    ("-MT", true),
    ("-MQ", true),
    ("-o", true),
    ("-x", true),
];

/// How those known flags start that read code before the source, or record macros.
const IN_THE_WAY: [&str; 4] = ["-include", "-imacros", "-g3", "-ggdb3"];

/// A command that compiles one C++ file to an object.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HostCommand {
    /// The program and the flags that another source could have too.
    shared: Vec<String>,
}

impl HostCommand {
    /// Reads the command that compiles `input`, unless a flag is in the way of a precompiled header.
    pub fn new(args: &[String], input: &str) -> Option<Self> {
        let is_in_the_way = |arg: &String| {
            IN_THE_WAY.iter().any(|start| arg.starts_with(start))
                || matches!(path_use(arg), None | Some(PathUse::Any))
        };
        let (mut shared, mut words) = (Vec::new(), args.iter());
        while let Some(word) = words.next() {
            match OWN_OPTIONS.iter().find(|(name, _)| name == word) {
                Some(("-x", _)) if words.next()? != "c++" => return None,
                Some((name, true)) if *name != "-x" => drop(words.next()),
                None if word != input => shared.push(word.clone()),
                _ => {}
            }
        }
        let is_plain = args.iter().any(|arg| arg == "-c") && args.iter().any(|arg| arg == input);
        (is_plain && !args.iter().any(is_in_the_way)).then_some(Self { shared })
    }

    /// Two commands with the same digest can use the same precompiled header.
    pub fn digest(&self) -> Digest {
        Digest::of_parts(&self.shared)
    }

    /// The command that precompiles `header`, and the file that it writes.
    pub fn precompiling(&self, header: &str) -> (Vec<String>, String) {
        let output = format!("{header}.gch");
        (self.with(&["-x", "c++-header", "-c", header, "-o", &output]), output)
    }

    /// The command that preprocesses `header` into `output`, shows each directive too, and gives no warning.
    pub fn preprocessing(&self, header: &str, output: &str) -> Vec<String> {
        self.with(&["-x", "c++", "-E", "-w", "-dD", "-dI", header, "-o", output])
    }

    fn with(&self, more: &[&str]) -> Vec<String> {
        self.shared.iter().cloned().chain(more.iter().map(|word| (*word).to_owned())).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::HostCommand;

    fn command(line: &str, input: &str) -> Option<HostCommand> {
        HostCommand::new(&line.split(' ').map(str::to_owned).collect::<Vec<_>>(), input)
    }

    #[test]
    fn only_the_flags_that_sources_share_count() {
        let first = command("g++ -O2 -MD -MF a.d -MT a.o -c a.cpp -o a.o", "a.cpp").unwrap();
        assert_eq!(Some(&first), command("g++ -O2 -x c++ -c b.h -o b.o", "b.h").as_ref());
        assert_eq!(first.precompiling("h").0.join(" "), "g++ -O2 -x c++-header -c h -o h.gch");
        for flags in ["-include x.h", "@more", "-x c", "-g3", "-flto"] {
            assert_eq!(command(&format!("g++ {flags} -c a.cpp -o a.o"), "a.cpp"), None, "{flags}");
        }
    }
}
