//! Measuring whether built-ins compile alike: one small kernel for each, through the real cicc.
//!
//! Which built-ins differ between architectures changes with each toolkit and cannot be read from
//! its files, so it is measured with the cicc and the flags of the build itself.

use std::fmt::Write;

use cubuild_os::{Digest, Hasher};

use crate::phases::{Device, Phase};
use crate::reach::BuiltIn;

/// A source with one kernel for each subject. The subject `None` is the language itself.
#[derive(Debug, Clone)]
pub struct Probe<'a> {
    subjects: &'a [Option<BuiltIn>],
}

const BASE: &str = include_str!("base.cu");

/// Options of cicc that name files or the source.
const NAMING: [&str; 8] = [
    "-o",
    "--orig_src_file_name",
    "--orig_src_path_name",
    "--include_file_name",
    "--module_id_file_name",
    "--gen_c_file_name",
    "--stub_file_name",
    "--gen_device_file_name",
];

impl<'a> Probe<'a> {
    /// A probe of these subjects.
    pub fn new(subjects: &'a [Option<BuiltIn>]) -> Self {
        Self { subjects }
    }

    /// All that a measurement for `device` depends on, but for the subject and cicc's own files.
    pub fn context(device: &Device) -> Vec<String> {
        let args = &device.cicc.args;
        let named = |index: usize| {
            NAMING.contains(&args[index].as_str())
                || (index > 0 && NAMING.contains(&args[index - 1].as_str()))
        };
        let flags = (0..args.len()).filter(|index| !named(*index)).map(|index| &args[index]);
        let flags = flags.filter(|arg| !device.cicc.inputs.contains(arg)).cloned();
        flags.chain([Digest::of(BASE.as_bytes()).to_string()]).collect()
    }

    /// The source, which needs no preprocessing.
    pub fn source(&self) -> String {
        let mut text = "# 1 \"probe.cu\"\n".to_owned();
        for subject in self.subjects {
            let Some(BuiltIn { name, result, parameters, device_builtin }) = subject else {
                text += BASE;
                continue;
            };
            let attribute = if *device_builtin { "__attribute__((device_builtin))" } else { "" };
            let declared: String = parameters
                .iter()
                .enumerate()
                .map(|(index, kind)| format!(", {kind} a{index}"))
                .collect();
            let passed: Vec<String> =
                (0..parameters.len()).map(|index| format!("a{index}")).collect();
            let store = if result == "void" { "" } else { "*r = " };
            let (parameters, passed) = (parameters.join(", "), passed.join(", "));
            if !name.starts_with("__builtin_") && !name.starts_with("__match") {
                let _ = writeln!(
                    text,
                    "extern \"C\" __attribute__((device)) {attribute} {result} {name}({parameters});"
                );
            }
            let _ = writeln!(
                text,
                "extern \"C\" __attribute__((global)) void {}({result} *r{declared}) {{ {store}{name}({passed}); }}",
                kernel(subject)
            );
        }
        text
    }

    /// The run of `device`'s cicc on the probe in the file `source`. Its first output is the PTX.
    pub fn phase(device: &Device, source: &str) -> Phase {
        let cicc = &device.cicc;
        let outputs: Vec<String> =
            (0..cicc.outputs.len()).map(|index| format!("{source}.{index}")).collect();
        let rename = |arg: &String| match cicc.outputs.iter().position(|output| output == arg) {
            Some(index) => outputs[index].clone(),
            None if cicc.inputs.contains(arg) => source.to_owned(),
            None => arg.clone(),
        };
        Phase {
            args: cicc.args.iter().map(rename).collect(),
            inputs: vec![source.to_owned()],
            outputs,
            ..cicc.clone()
        }
    }

    /// A digest for each subject of its kernels in `ptx` with all that they use, the target aside.
    pub fn digests(&self, ptx: &str) -> Option<Vec<Digest>> {
        // A function ends with a comment that names the next one, which is no use of that one.
        let items: Vec<(&str, String)> =
            items(ptx).into_iter().map(|(name, text)| (name, without_place(text))).collect();
        let version = ptx.lines().find(|line| line.starts_with(".version"))?;
        let digest = |subject: &Option<BuiltIn>| {
            let name = kernel(subject);
            let mut used: Vec<usize> =
                (0..items.len()).filter(|index| items[*index].0.starts_with(&name)).collect();
            used.first()?;
            let mut next = 0;
            while let Some(&user) = used.get(next) {
                let new: Vec<usize> = (0..items.len())
                    .filter(|other| {
                        !used.contains(other) && items[user].1.contains(items[*other].0)
                    })
                    .collect();
                used.extend(new);
                next += 1;
            }
            Some(
                Hasher::default()
                    .add(version)
                    .all(used.iter().map(|index| &items[*index].1))
                    .finish(),
            )
        };
        self.subjects.iter().map(digest).collect()
    }
}

fn kernel(subject: &Option<BuiltIn>) -> String {
    let name =
        subject.as_ref().map(|built_in| Digest::of(built_in.signature().as_bytes()).to_string());
    format!("cubuild_probe_{}", name.as_deref().unwrap_or("base"))
}

/// A function's text without what only tells its place in the probe.
fn without_place(text: &str) -> String {
    let marks_place = |line: &&str| {
        [".loc\t", ".loc ", "$L__tmp", "$L__func_", "//"]
            .iter()
            .any(|start| line.trim_start().starts_with(start))
    };
    let lines: Vec<&str> =
        text.lines().filter(|line| !marks_place(line) && !line.trim().is_empty()).collect();
    ["$L__BB", "__local_depot", "callseq "].iter().fold(lines.join("\n"), |text, numbered| {
        let pieces = text
            .split(numbered)
            .map(|piece| piece.trim_start_matches(|c: char| c.is_ascii_digit()));
        pieces.collect::<Vec<_>>().join(numbered)
    })
}

/// The functions and variables of a PTX module, by name. One without a name goes with every kernel.
fn items(ptx: &str) -> Vec<(&str, &str)> {
    let mut starts = Vec::new();
    let mut offset = 0;
    for line in ptx.split_inclusive('\n') {
        let opens = [
            ".visible", ".extern", ".weak", ".func", ".entry", ".global", ".const", ".shared",
            ".common", ".file", ".section",
        ];
        let trimmed = if line.starts_with("\t.file") || line.starts_with("\t.section") {
            line.trim_start()
        } else {
            line
        };
        starts.extend(opens.iter().any(|word| trimmed.starts_with(word)).then_some(offset));
        offset += line.len();
    }
    let ends = starts.iter().skip(1).copied().chain([ptx.len()]);
    let texts = starts
        .iter()
        .zip(ends)
        .map(|(start, end)| &ptx[*start..end])
        .filter(|text| !text.starts_with('\t'));
    texts.map(|text| (name_of(text.lines().next().unwrap_or_default()), text)).collect()
}

/// The last word before the parameters, the size or the value.
fn name_of(line: &str) -> &str {
    let after_result = line
        .split_once("func_retval0")
        .map_or(line, |(_, rest)| rest.split_once(')').map_or(rest, |(_, rest)| rest));
    let head = after_result.split(['(', '[', '=', ';']).next().unwrap_or_default();
    head.split_whitespace().last().filter(|word| !word.starts_with('.')).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The digest of the language itself in a module that also has a helper and a later kernel.
    fn base_digest(helper_body: &str, later_body: &str) -> Digest {
        let ptx = format!(
            ".version 9.0\n.func helper()\n{{\n\t{helper_body}\n}}\n\
             \t// .globl\tcubuild_probe_base\n\
             .visible .entry cubuild_probe_base()\n{{\n\tcall.uni helper, ();\n}}\n\
             \t// .globl\tcubuild_probe_later\n\
             .visible .entry cubuild_probe_later()\n{{\n\t{later_body}\n}}\n"
        );
        Probe::new(&[None]).digests(&ptx).unwrap()[0]
    }

    #[test]
    fn a_digest_covers_what_its_kernel_calls_and_no_other_kernel_of_the_probe() {
        assert_ne!(base_digest("ret;", "ret;"), base_digest("trap;", "ret;"));
        assert_eq!(base_digest("ret;", "ret;"), base_digest("ret;", "trap;"));
    }
}
