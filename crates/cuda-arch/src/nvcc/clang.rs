//! The one translation of nvcc's options into the spelling of clang and GCC.

use super::argument::Argument;
use super::arguments::Arguments;

impl Arguments {
    /// The flags that shape how a C++ front end, such as an editor's, reads the source.
    pub fn for_parser(&self) -> Vec<String> {
        let translate = |argument: &Argument| match (argument.name(), argument.text()) {
            ("-rdc", "true") | ("-dc", _) => vec!["-fgpu-rdc".to_owned()],
            _ => self.for_any_front_end(argument),
        };
        self.iter().flat_map(translate).collect()
    }

    /// The flags with which clang compiles a source to mean the same. Options that tune code for a
    /// GPU, or that are for nvcc's own steps and messages, have no counterpart and are left out.
    ///
    /// The error is the first word that neither nvcc nor the host compiler would take.
    pub fn for_clang(&self) -> Result<Vec<String>, &str> {
        let mut flags = Vec::new();
        for argument in self.iter() {
            match (argument.name(), argument.text()) {
                (name @ ("-stdlib" | "-ftemplate-depth"), text) => {
                    flags.push(format!("{name}={text}"))
                }
                ("-O", level) => flags.push(format!("-O{level}")),
                (name @ ("-g" | "-w" | "-pg"), _) => flags.push(name.to_owned()),
                ("-noeh", _) => flags.push("-fno-exceptions".to_owned()),
                _ if argument.option.is_none() && self.host_flags_in(argument).is_empty() => {
                    return Err(argument.name());
                }
                _ => flags.extend(self.for_any_front_end(argument)),
            }
        }
        Ok(flags)
    }

    /// The macros, the search for headers, the standard, and the host compiler's own flags.
    fn for_any_front_end(&self, argument: &Argument) -> Vec<String> {
        let (name, values) = (argument.name(), argument.elements());
        let paths = values.iter().map(|path| path.replace('"', ""));
        match name {
            "-D" | "-U" => values.iter().map(|value| format!("{name}{value}")).collect(),
            "-I" => paths.map(|dir| format!("-I{dir}")).collect(),
            "-isystem" | "-include" => paths.flat_map(|path| [name.to_owned(), path]).collect(),
            "-std" => values.iter().map(|value| format!("-std={value}")).collect(),
            "-Xcompiler" => argument.shell_words(),
            "-expt-relaxed-constexpr" => vec!["-D__CUDACC_RELAXED_CONSTEXPR__".to_owned()],
            "-extended-lambda" | "-expt-extended-lambda" => {
                vec!["-D__CUDACC_EXTENDED_LAMBDA__".to_owned()]
            }
            _ if self.forwards(argument) => argument.spelled.clone(),
            _ => Vec::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::nvcc::{Arguments, parse};

    fn arguments(line: &str) -> Arguments {
        parse(&line.split(' ').map(str::to_owned).collect::<Vec<_>>()).into()
    }

    #[test]
    fn a_parser_and_a_compiler_get_the_same_source() {
        let line = arguments(
            "-DN=1\\,2 -I a,\"b\" --std c++20 -Xcompiler=-Wall,-g1 --extended-lambda -O2 -rdc=true -Xptxas=-v",
        );
        let shared = "-DN=1,2 -Ia -Ib -std=c++20 -Wall -g1 -D__CUDACC_EXTENDED_LAMBDA__";
        assert_eq!(line.for_parser().join(" "), format!("{shared} -fgpu-rdc"));
        assert_eq!(line.for_clang().unwrap().join(" "), format!("{shared} -O2"));
    }

    #[test]
    fn an_unknown_option_is_translated_only_if_nvcc_would_forward_it() {
        assert_eq!(arguments("-fPIC").for_clang(), Err("-fPIC"));
        assert_eq!(arguments("-fPIC -forward-unknown-opts").for_clang().unwrap(), ["-fPIC"]);
    }
}
