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
    fn a_parser_gets_what_shapes_the_source() {
        let line = arguments(
            "-DN=1\\,2 -I a,\"b\" --std c++20 -Xcompiler=-Wall,-g1 --extended-lambda -O2 -rdc=true -Xptxas=-v",
        );
        let shared = "-DN=1,2 -Ia -Ib -std=c++20 -Wall -g1 -D__CUDACC_EXTENDED_LAMBDA__";
        assert_eq!(line.for_parser().join(" "), format!("{shared} -fgpu-rdc"));
    }
}
