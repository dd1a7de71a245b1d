//! The constants of a translated kernel, which its functions add to as they are written.

use std::collections::HashMap;

use super::options::{Paths, SourceFile};
use crate::ptx::{Body, FunctionId, Program};

/// A line of one of [`Tables::files`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Line {
    pub(super) file: usize,
    pub(super) number: u32,
}

#[derive(Debug)]
pub(super) struct Tables<'k> {
    paths: &'k Paths,
    pub(super) files: Vec<SourceFile>,
    file_indices: HashMap<String, usize>,
    places: HashMap<String, usize>,
    /// The definitions of places and of instructions.
    pub(super) constants: String,
    instruction_count: usize,
    /// The initialiser of each `Site`.
    pub(super) sites: Vec<String>,
    /// The initialiser of each `CountedLine`.
    pub(super) counted_lines: Vec<String>,
    pub(super) counter_count: usize,
    /// Whether a thread may have to let others run.
    pub(super) may_wait: bool,
}

impl<'k> Tables<'k> {
    pub(super) fn new(paths: &'k Paths) -> Self {
        let (files, file_indices, places, constants, sites, counted_lines) = Default::default();
        let (instruction_count, counter_count, may_wait) = Default::default();
        Self {
            paths,
            files,
            file_indices,
            places,
            constants,
            instruction_count,
            sites,
            counted_lines,
            counter_count,
            may_wait,
        }
    }

    pub(super) fn file(&mut self, named: &str) -> usize {
        if let Some(known) = self.file_indices.get(named) {
            return *known;
        }
        self.files.push(self.paths.file(named));
        self.file_indices.insert(named.to_owned(), self.files.len() - 1);
        self.files.len() - 1
    }

    /// The line of a location, and then those of the calls that it was inlined by.
    pub(super) fn lines(
        &mut self,
        program: &Program<'_>,
        function: FunctionId,
        body: &Body<'_>,
        location: Option<usize>,
    ) -> Vec<Line> {
        let named = &program.units[program.functions[function].unit].files;
        let chain = std::iter::successors(location, |index| body.locations[*index].inlined_at);
        let known = chain.map(|index| body.locations[index]).filter(|location| location.line != 0);
        known
            .filter_map(|it| Some(Line { file: self.file(named.get(&it.file)?), number: it.line }))
            .collect()
    }

    pub(super) fn is_of_user(&self, line: Line) -> bool {
        !self.files[line.file].is_of_library
    }

    pub(super) fn describe(&self, line: Line) -> String {
        format!("{}:{}", self.files[line.file].shown, line.number)
    }

    /// The name of a constant that holds the text of a place.
    pub(super) fn place(&mut self, line: Option<Line>) -> String {
        let text =
            line.map_or("a line that the PTX does not name".to_owned(), |it| self.describe(it));
        let next = self.places.len();
        let index = *self.places.entry(text).or_insert_with_key(|text| {
            self.constants += &format!("static const char place{next}[] = {};\n", quoted(text));
            next
        });
        format!("place{index}")
    }

    /// The name of an `Instruction` with this initialiser.
    pub(super) fn instruction(&mut self, fields: &str) -> String {
        self.instruction_count += 1;
        let name = format!("instruction{}", self.instruction_count);
        self.constants += &format!("static const Instruction {name} = {{{fields}}};\n");
        name
    }

    /// The address of a new `Site`.
    pub(super) fn site(&mut self, place: &str, offset: i64, size: u32, flags: &str) -> String {
        self.sites.push(format!("{{{place}, {}, {size}, {flags}}}", offset as i32));
        format!("sites + {}", self.sites.len() - 1)
    }
}

/// A string literal that C++ and the assembler read alike.
pub(crate) fn quoted(text: &str) -> String {
    let escaped = text.bytes().map(|byte| match byte {
        b' '..=b'~' if !b"\"\\?".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{}\"", String::from_iter(escaped))
}
