//! Puts the functions of a kernel and their tables together, as one source file.

use std::collections::BTreeSet;

use super::dwarf::Dwarf;
use super::function::{Annotations, SIGNATURE, write_function};
use super::options::{Options, Paths};
use super::reach::{FUNCTION_STRIDE, Reach};
use super::scope::{KernelScope, Scope};
use super::table::{Kind, ROWS};
use super::tables::{Tables, quoted};
use crate::ptx::{FunctionId, Program, Unreadable};

#[derive(Debug)]
pub(crate) struct Translation {
    pub(crate) source: String,
    /// The number of its statements, and of those in its longest function.
    pub(crate) statement_count: usize,
    pub(crate) longest_function: usize,
    /// Whether it has nvcc's description for debuggers, so that the compiler must add none and change nothing.
    pub(crate) has_own_debug_information: bool,
}

pub(crate) fn translate<'a>(
    program: &Program<'a>,
    reach: &Reach<'a>,
    options: Options,
    paths: &Paths,
) -> Result<Translation, Unreadable> {
    let kernel = KernelScope::new(program, reach, options)?;
    let scopes = reach.functions.iter().map(|id| Ok(Scope::new(&kernel, *id, program.body(*id)?)));
    let scopes = scopes.collect::<Result<Vec<_>, Unreadable>>()?;
    let mut tables = Tables::new(paths);
    // AddressSanitizer moves variables to where that description would not find them.
    let is_described = options.has_debugger && !options.has_address_sanitizer;
    let dwarf = is_described.then(|| Dwarf::of(&kernel, &scopes, &mut tables)).flatten();
    let annotations = dwarf.as_ref().map(|dwarf| dwarf as &dyn Annotations);
    let functions =
        String::from_iter(scopes.iter().map(|it| write_function(it, &mut tables, annotations)));

    let source = [
        "#include \"common/prelude.h\"\n",
        &declarations(&scopes),
        &constants(&tables),
        &dwarf.as_ref().map(|dwarf| dwarf.sections(&tables)).unwrap_or_default(),
        &function_table(reach),
        &entry(reach.kernel, &tables),
        &functions,
    ];
    Ok(Translation {
        source: source.concat(),
        statement_count: scopes.iter().map(|scope| scope.operations.len()).sum(),
        longest_function: scopes.iter().map(|scope| scope.operations.len()).max().unwrap_or(0),
        has_own_debug_information: dwarf.is_some(),
    })
}

/// The path and the number of each of the user's lines that a module has code for.
pub(crate) fn lines_of(program: &Program<'_>, paths: &Paths) -> BTreeSet<(String, u32)> {
    let (mut tables, mut lines) = (Tables::new(paths), BTreeSet::new());
    for id in 0..program.functions.len() {
        let Ok(body) = program.body(id) else { continue };
        for (_, instruction) in body.instructions() {
            lines.extend(tables.lines(program, id, body, instruction.location));
        }
    }
    let own = lines.into_iter().filter(|line| tables.is_of_user(*line));
    own.map(|line| (tables.files[line.file].path.clone(), line.number)).collect()
}

/// Declares the runtime's operations and the functions. A function keeps its C++ name, for backtraces.
fn declarations(scopes: &[Scope<'_, '_>]) -> String {
    let operations = ROWS.iter().filter_map(|row| match row.kind {
        Kind::Called(name) => Some(format!("OPERATION({name});\n")),
        _ => None,
    });
    let mut text = String::from_iter(BTreeSet::from_iter(operations));
    let mut taken = BTreeSet::new();
    for Scope { kernel, id, .. } in scopes {
        let name = kernel.program.functions[*id].item.name;
        let is_usable = name.starts_with("_Z") && taken.insert(name);
        let symbol = if is_usable { name.to_owned() } else { format!("device{id}_{name}") };
        let symbol = symbol.replace(|sign: char| !sign.is_ascii_alphanumeric(), "_");
        text += &format!("static void function{id}{SIGNATURE} asm({});\n", quoted(&symbol));
    }
    text
}

/// No array may be empty, so each has a spare element at its end.
fn constants(tables: &Tables<'_>) -> String {
    let elements = |all: &[String]| String::from_iter(all.iter().map(|one| format!("{one},\n")));
    format!(
        "{}static Site sites[] = {{\n{}{{}}}};\nstatic u64 counters[{} + 1];\n\
         static const CountedLine counted_lines[] = {{\n{}{{}}}};\n",
        tables.constants,
        elements(&tables.sites),
        tables.counter_count,
        elements(&tables.counted_lines)
    )
}

fn function_table(reach: &Reach<'_>) -> String {
    let case = |id: &FunctionId| format!("case {}: return function{id};\n", id * FUNCTION_STRIDE);
    format!(
        "static inline auto function_at(u64 address, const char* place) -> void (*){SIGNATURE} {{\n\
         switch (address - cubuild_context.functions) {{\n{}}}\ncubuild_refuse_call(place, address);\n}}\n",
        String::from_iter(reach.pointed_to.iter().map(case))
    )
}

/// A kernel in which no thread can wait runs as a plain loop over the threads.
fn entry(kernel: FunctionId, tables: &Tables<'_>) -> String {
    let is_loop = !tables.may_wait;
    format!(
        "static void entry() {{ {} function{kernel}(nullptr, nullptr); }}\n\
         DEFINE_KERNEL(entry, {is_loop}, sites, {}, counted_lines, {});\n\n",
        if is_loop { "FOR_EACH_THREAD" } else { "" },
        tables.sites.len(),
        tables.counted_lines.len()
    )
}
