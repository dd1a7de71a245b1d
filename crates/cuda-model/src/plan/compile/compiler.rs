//! Plans the compiles of one target, with one recipe for all its sources that have the same settings.

use std::collections::HashMap;
use std::rc::Rc;

use cuda_arch::ArchSet;

use super::command::{CompilerRun, Mode};
use super::emulation::adapt_to_emulator;
use super::inherited::{inherited_by_language, inherited_by_target};
use super::pass::{CompilePass, Inherited, Object};
use super::recipe::Recipe;
use super::sources::{SettingsId, Source};
use super::standard::{drop_lower_c_standards, standard_of};
use crate::action::Action;
use crate::error::Problem;
use crate::lists::flag_if;
use crate::path::FilePath;
use crate::plan::draft::Draft;
use crate::plan::relocatable::Relocatable;
use crate::settings::{Language, Settings, Usage};
use crate::toolchain::CudaCompiler;

pub(super) struct Compiler<'a> {
    pub(super) pass: CompilePass<'a>,
    uses_cuda: bool,
    /// What the planner adds to the target's settings.
    added: Inherited,
    inherited: Inherited,
    /// What replaces the usage in `inherited`, if a package has a part in that.
    by_language: HashMap<Language, Usage>,
    /// `None` stands for a recipe whose problem has been reported.
    recipes: HashMap<(SettingsId, Language), Option<Rc<Recipe>>>,
}

impl<'a> Compiler<'a> {
    pub(super) fn new(pass: CompilePass<'a>, added: &Inherited, uses_cuda: bool) -> Self {
        let (inherited, (by_language, recipes)) =
            (inherited_by_target(pass, added), Default::default());
        Self { pass, uses_cuda, added: added.clone(), inherited, by_language, recipes }
    }

    /// Plans the object of a source.
    pub(super) fn object(&mut self, source: &Source<'_>, draft: &mut Draft) -> Object {
        let path =
            self.pass.node.intermediate(&(object_name(source) + self.pass.cx.object_suffix()));
        let architectures =
            source.report.as_ref().map(|report| report.architectures.clone()).unwrap_or_default();
        self.add(source, &architectures, Mode::Object, &path, draft);
        let flags = self.recipe(source, draft).and_then(|recipe| recipe.device_link.clone());
        Object {
            path,
            relocatable: flags.map(|flags| Rc::new(Relocatable { architectures, flags })),
        }
    }

    /// Plans one run of a compiler.
    pub(super) fn add(
        &mut self,
        source: &Source<'_>,
        architectures: &ArchSet,
        mode: Mode,
        output: &FilePath,
        draft: &mut Draft,
    ) {
        let Some(recipe) = self.recipe(source, draft) else { return };
        let run =
            CompilerRun { cx: self.pass.cx, source, recipe: &recipe, architectures, mode, output };
        let action = run.action(self.pass.node.name, draft);
        draft.graph.actions.push(Action { order_only: self.inherited.generated.clone(), ..action });
    }

    fn recipe(&mut self, source: &Source<'_>, draft: &mut Draft) -> Option<Rc<Recipe>> {
        let (pass, cx, language) = (self.pass, self.pass.cx, source.language);
        if let Some(known) = self.recipes.get(&(source.settings_id, language)) {
            return known.clone();
        }
        let mut usage = self.usage_of(&source.settings, language);
        let mut options = source.settings.options();
        options.standard = standard_of(cx, &source.settings, language, &mut usage);
        if let Some(emulator) = pass.emulator().filter(|_| language == Language::Cuda) {
            adapt_to_emulator(pass, emulator, &mut usage, &mut options, draft);
        }
        let recipe = match (language, cx.toolchain.cuda_compiler) {
            (Language::Cuda, CudaCompiler::Nvcc) => {
                Recipe::for_nvcc(cx, usage, options).map_err(Problem::from)
            }
            _ => Recipe::for_host(cx, &usage, &options, language, self.uses_cuda),
        };
        let recipe = draft.checked(recipe).map(Rc::new);
        self.recipes.insert((source.settings_id, language), recipe.clone());
        recipe
    }

    /// All directories, defines and flags that a source with these settings gets.
    fn usage_of(&mut self, settings: &Settings, language: Language) -> Usage {
        let mut inherited = match self.inherited.has_packages {
            true => (self.by_language.entry(language))
                .or_insert_with(|| inherited_by_language(self.pass, &self.added, language))
                .clone(),
            false => self.inherited.usage.clone(),
        };
        drop_lower_c_standards(&mut inherited.flags.c, settings.c_std);
        let mut usage = Usage::default();
        usage.defines.extend(flag_if(settings.assertions == Some(false), "NDEBUG"));
        usage.extend(&settings.usage);
        usage.extend(&inherited);
        usage.flags.extend(&self.pass.cx.options.flags);
        usage
    }
}

/// A relative path for the object of `source` that every backend can express, and no other has.
fn object_name(source: &Source<'_>) -> String {
    let is_safe = |c: char| c.is_alphanumeric() || "_-.+/".contains(c);
    let name = match &source.path {
        FilePath::Source(path) if path.chars().all(is_safe) && !path.contains("..") => path.clone(),
        path => {
            let root = if path.is_built() { "build" } else { "" };
            let name = path.file_name().replace(|c| !is_safe(c), "_");
            format!(".{:016x}/{name}", fnv(&format!("{root}{path}")))
        }
    };
    let Some(instance) = source.instance else { return name };
    format!("{name}.{:.60}.{:08x}", instance.label(), fnv(&instance.description()) >> 32)
}

/// A hash that stays the same in every release, as names of outputs must.
fn fnv(text: &str) -> u64 {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    })
}
