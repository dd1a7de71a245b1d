//! Finds the row of the table that an instruction matches.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::table::{ABBREVIATIONS, Kind, ROWS, Row};
use crate::ptx::{Instruction, Operand, Type};

/// With this word, the last operand is a policy for the cache, which changes no result.
const CACHE_HINT: &str = "L2::cache_hint";

/// An instruction that the emulator knows.
#[derive(Debug, Clone)]
pub(super) struct Operation<'b, 'a> {
    pub(super) kind: Kind,
    pub(super) instruction: &'b Instruction<'a>,
    /// Its words. The layout of a product's second matrix has a name of its own here.
    pub(super) words: Vec<&'a str>,
    /// The registers that it writes.
    pub(super) outputs: &'b [Operand<'a>],
    /// Its other operands.
    pub(super) inputs: &'b [Operand<'a>],
}

/// One of the groups of words in a row.
struct Group {
    choices: Vec<String>,
    is_optional: bool,
    is_type: bool,
}

/// The rows of each opcode, with the groups that follow it.
type Index = HashMap<String, Vec<(&'static Row, Vec<Group>)>>;

static INDEX: LazyLock<Index> = LazyLock::new(|| {
    let mut index = Index::new();
    for row in ROWS {
        let expand = |words: String, (name, meaning): &(&str, &str)| words.replace(name, meaning);
        let words = ABBREVIATIONS.iter().fold(row.words.to_owned(), expand);
        let (opcodes, rest) = words.split_once(' ').unwrap_or((&words, ""));
        for opcode in opcodes.split('|') {
            let groups = rest.split_whitespace().map(Group::new).collect();
            index.entry(opcode.to_owned()).or_default().push((row, groups));
        }
    }
    index
});

impl Group {
    fn new(text: &str) -> Self {
        let choices = Vec::from_iter(text.trim_matches(['[', ']']).split('|').map(str::to_owned));
        let is_type = Type::named(&choices[0]).is_some();
        Self { choices, is_optional: text.starts_with('['), is_type }
    }

    fn has(&self, word: &str) -> bool {
        self.choices.iter().any(|choice| choice == word)
    }
}

impl<'b, 'a> Operation<'b, 'a> {
    pub(super) fn of(instruction: &'b Instruction<'a>) -> Option<Self> {
        let mut words = instruction.words.clone();
        let mut layouts = words.iter_mut().filter(|word| ["row", "col"].contains(word));
        if let Some(second) = layouts.nth(1) {
            *second = if *second == "row" { "second_row" } else { "second_col" };
        }
        let mut operands = &instruction.operands[..];
        if instruction.has(CACHE_HINT) {
            words.retain(|word| *word != CACHE_HINT);
            operands = operands.split_last()?.1;
        }
        let (row, outputs, inputs) =
            INDEX.get(*words.first()?)?.iter().find_map(|(row, groups)| {
                let (result, inputs) = operands.split_at_checked(row.has_result.into())?;
                let outputs = result.first().map_or(&[][..], Operand::parts);
                let count = inputs.iter().map(|input| input.parts().len()).sum();
                let fits = row.takes(outputs.len(), count);
                (fits && matches(groups, &words[1..])).then_some((row, outputs, inputs))
            })?;
        Some(Self { kind: row.kind, instruction, words, outputs, inputs })
    }

    pub(super) fn has(&self, word: &str) -> bool {
        self.words.contains(&word)
    }

    pub(super) fn has_any(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.has(word))
    }

    pub(super) fn first_type(&self) -> Type {
        self.instruction.types().next().unwrap_or(Type::WORD)
    }

    pub(super) fn last_type(&self) -> Type {
        self.instruction.types().last().unwrap_or(Type::WORD)
    }

    /// Each register and number among the inputs.
    pub(super) fn input_parts(&self) -> impl Iterator<Item = &'b Operand<'a>> + use<'a, 'b> {
        self.inputs.iter().flat_map(Operand::parts)
    }
}

/// Whether each required group takes one of the words, and no word is left over.
fn matches(groups: &[Group], words: &[&str]) -> bool {
    let mut words = words.to_vec();
    for group in groups {
        let is_candidate =
            |word: &&str| if group.is_type { Type::named(word).is_some() } else { group.has(word) };
        match words.iter().position(is_candidate) {
            Some(place) if group.has(words[place]) => drop(words.remove(place)),
            _ if group.is_optional => {}
            _ => return false,
        }
    }
    words.is_empty()
}
