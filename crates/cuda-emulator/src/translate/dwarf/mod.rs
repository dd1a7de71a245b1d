//! Gives a debugger the types, scopes and variables that nvcc describes under `-G`.
//!
//! That description is DWARF already. It is copied as directives for the assembler, and the translated code
//! gets the labels that it refers to.

mod bytes;
mod entries;
mod locations;

use std::collections::BTreeSet;

use self::entries::{UnitCopy, symbol};
use self::locations::Locations;
use super::function::Annotations;
use super::scope::{KernelScope, Scope};
use super::tables::{Tables, quoted};
use crate::ptx::Statement;

#[derive(Debug)]
pub(super) struct Dwarf {
    directives: String,
    locations: Locations,
}

impl Dwarf {
    /// It is `None` unless the kernel's own source was compiled for a debugger.
    pub(super) fn of<'b, 'a>(
        kernel: &KernelScope<'b, 'a>,
        scopes: &[Scope<'b, 'a>],
        tables: &mut Tables<'_>,
    ) -> Option<Self> {
        let unit_of = |scope: &Scope<'_, '_>| kernel.program.functions[scope.id].unit;
        let (mut directives, mut locations) = (String::new(), Locations::default());
        for index in BTreeSet::from_iter(scopes.iter().map(unit_of)) {
            let own = || scopes.iter().filter(|scope| unit_of(scope) == index);
            let labels = own().flat_map(|scope| labels_of(scope).map(move |label| (label, scope)));
            let (unit, labels) = (&kernel.program.units[index], labels.collect());
            match (UnitCopy { kernel, index, unit, labels, locations: &mut locations, tables })
                .sections()
            {
                Some(sections) => directives += &sections,
                None if own().any(Scope::is_kernel) => return None,
                None => {}
            }
        }
        Some(Self { directives, locations })
    }

    /// What stands before the functions. The tables must be complete.
    pub(super) fn sections(&self, tables: &Tables<'_>) -> String {
        let files = tables
            .files
            .iter()
            .zip(1..)
            .map(|(file, number)| format!(".file {number} {}\n", quoted(&file.path)));
        let lines = String::from_iter(files) + &self.directives;
        let pointers = self
            .locations
            .of_module
            .keys()
            .map(|name| format!("static u64 {name} asm(\"{name}\");\n"));
        format!("asm(R\"dwarf({lines})dwarf\");\n{}", String::from_iter(pointers))
    }
}

impl Annotations for Dwarf {
    fn prologue(&self, scope: &Scope<'_, '_>) -> String {
        let of_module = self.locations.of_module.iter().filter(|_| scope.is_kernel());
        let marks =
            self.locations.marks.get(&scope.id).into_iter().flat_map(|marks| marks.values());
        let pointers = of_module.map(|(name, pointer)| format!("{name} = {pointer};\n"));
        // The compiler would drop a label that nothing leads to.
        let labels = scope.body.statements.iter().enumerate();
        let labels = labels.filter(|(_, statement)| matches!(statement, Statement::Label(_)));
        let cases = String::from_iter(
            labels.map(|(index, _)| format!("case {index}: goto label{index}; ")),
        );
        let jumps = format!("volatile int never = -1; switch (never) {{ {cases} }}\n");
        pointers.chain(marks.cloned()).chain([jumps]).collect()
    }

    fn label(&self, scope: &Scope<'_, '_>, name: &str) -> String {
        let unit = scope.kernel.program.functions[scope.id].unit;
        match is_for_debugger(name) {
            true => format!("asm volatile(\"{}:\");\n", symbol(unit, name)),
            false => String::new(),
        }
    }
}

fn labels_of<'a>(scope: &Scope<'_, 'a>) -> impl Iterator<Item = &'a str> {
    scope.body.statements.iter().filter_map(|statement| match statement {
        Statement::Label(name) if is_for_debugger(name) => Some(*name),
        _ => None,
    })
}

/// Other labels may stand twice in a unit, if they are from inline PTX.
fn is_for_debugger(label: &str) -> bool {
    ["tmp", "func_begin", "func_end"]
        .iter()
        .any(|stem| label.trim_start_matches("$L__").starts_with(stem))
}
