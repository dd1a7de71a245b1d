//! A build script's build: from what the builder has gathered to what Cargo is told.

use std::collections::BTreeSet;
use std::path::PathBuf;

use cubuild_os::Digest;
use cuda_arch::ArchSet;
use cuda_model::{Check, Event, FilePath, NoticeKind, Outcome, Project, Target, TargetKind};

use super::builder::{Build, Built};
use super::directives::Directives;
use super::host::{self, Cargo};
use super::{link, module, rerun};
use crate::compile_commands::CompileCommands;
use crate::config::{Config, inherited_jobserver};
use crate::error::{CargoError, Error};
use crate::globs::Glob;
use crate::plan::{Loaded, Plan};
use crate::watched::Watched;

impl Build {
    /// The architectures that the CUDA sources would be built for. Nothing is compiled.
    ///
    /// On docs.rs there are none.
    pub fn resolved_architectures(&self) -> Result<ArchSet, Error> {
        let cargo = self.cargo()?;
        if cargo.is_docs_rs() {
            return Ok(ArchSet::default());
        }
        Ok(module::all_architectures(&self.load(&cargo)?.plan()?.graph.products))
    }

    /// Builds, and tells Cargo what to link and when to run the script again.
    ///
    /// A script may compile several builds, each with a name or a manifest of its own.
    pub fn compile(&self) -> Result<Built, Error> {
        let cargo = self.cargo()?;
        if self.env.is_none() && module::is_written(&cargo.out_dir, &self.dir_name()) {
            return Err(CargoError::DuplicateBuild.into());
        }
        let mut directives = Directives::default();
        directives.rerun_if_env_changed("DOCS_RS");
        let (plan, part) = match cargo.is_docs_rs() {
            true => {
                let (project, watched) = self.project_without_toolkit(&cargo)?;
                watched.files.iter().for_each(|path| directives.rerun_if_changed(path));
                (None, module::placeholders(&project, &mut directives))
            }
            false => {
                let plan = self.build(&cargo, &mut directives)?;
                let part = module::of_plan(&plan, &mut directives);
                (Some(plan), part)
            }
        };
        module::write(&cargo.out_dir, self.dir_name(), part)?;
        Ok(Built { plan, directives: directives.print(&cargo)? })
    }

    fn build(&self, cargo: &Cargo, directives: &mut Directives) -> Result<Plan, Error> {
        // SAFETY: Cargo opens its jobserver for every build script, so no other pipe has its descriptors.
        #[allow(unsafe_code)]
        let jobserver = self.env.is_none().then(|| unsafe { inherited_jobserver() }).flatten();
        let mut loaded = self.load(cargo)?;
        // Module ids derive from this name, and any two crates may end up in one program.
        let package = ["CARGO_PKG_NAME", "CARGO_PKG_VERSION"]
            .map(|name| cargo.env.get(name).unwrap_or("crate"));
        loaded.project.name = format!("{}-{}", package.join("-"), loaded.project.name);
        loaded.apply_aliases();
        let archive = host::gather_libraries(&mut loaded.project);
        let plan = loaded.plan()?;
        let wanted =
            plan.graph.products.iter().filter(|product| {
                module::is_embedded(product) || product.kind == TargetKind::Shared
            });
        let goals: Vec<String> =
            wanted.map(|product| product.name.clone()).chain(archive.clone()).collect();
        if goals.is_empty() {
            return Err(CargoError::NothingToLink.into());
        }
        if let Some(path) = self
            .compile_commands
            .clone()
            .or(cargo.env.get("CUBUILD_COMPILE_COMMANDS").map(PathBuf::from))
        {
            plan.database(CompileCommands::Clangd).update(&cargo.crate_dir.join(path))?;
        }
        let backend =
            jobserver.into_iter().fold(self.config(cargo)?, Config::jobserver).direct()?;
        // What the user asked for needs no warning on every build. What was chosen for them does.
        let notices = plan.graph.notices.iter();
        let unasked =
            notices.filter(|notice| plan.graph.notice_kind(notice) != NoticeKind::Requested);
        unasked.for_each(|notice| directives.warning(notice));
        plan.build(&backend, &goals, &mut |event| match event {
            Event::Finished { outcome, output, .. } if outcome != Outcome::Failed => {
                directives.warning(&output)
            }
            Event::Notice(text) => directives.warning(&text),
            _ => {}
        })?;

        if let Some(product) = archive.and_then(|name| plan.graph.product(&name)) {
            link::link(&plan, product, cargo, directives)?;
        }
        add_metadata(&plan, cargo, directives);
        rerun::watch(&plan, cargo, directives);
        Ok(plan)
    }

    /// The name of its directory, which no other build of the script has.
    fn dir_name(&self) -> String {
        let manifest = self.manifest.as_ref().map(|manifest| manifest.path());
        let name = manifest.as_deref().map_or(self.name.clone(), cubuild_os::path_text);
        format!("{:.8}", Digest::of(name.as_bytes()).to_string())
    }

    fn cargo(&self) -> Result<Cargo, Error> {
        Cargo::new(self.env.clone().unwrap_or_else(|| std::env::vars_os().collect()))
    }

    fn config(&self, cargo: &Cargo) -> Result<Config, Error> {
        let config = cargo.config(&self.dir_name())?.jobs(cargo.jobs());
        Ok(self.configure.iter().fold(config, |config, change| change(config)))
    }

    fn load(&self, cargo: &Cargo) -> Result<Loaded, Error> {
        let config = self.config(cargo)?;
        let mut loaded = match &self.manifest {
            Some(manifest) => {
                let mut loaded = config.load(manifest)?;
                self.complete(
                    &mut loaded.project,
                    &loaded.options.layout,
                    cargo,
                    &mut loaded.watched,
                )?;
                loaded
            }
            None => {
                let (project, watched) = self.project_without_toolkit(cargo)?;
                let mut loaded = config.load_project(project, &cargo.crate_dir)?;
                loaded.watched = watched;
                loaded
            }
        };
        cargo.apply_profile(&mut loaded.project, &config.profile);
        let checks: Vec<Check> = self.checks.iter().map(|(check, _)| check.clone()).collect();
        let answers = if checks.is_empty() { Vec::new() } else { loaded.check(&checks)? };
        for ((_, change), holds) in self.checks.iter().zip(answers) {
            change(&mut loaded.project, holds);
        }
        Ok(loaded)
    }

    fn project_without_toolkit(&self, cargo: &Cargo) -> Result<(Project, Watched), Error> {
        let config = self.config(cargo)?;
        let (_, options) = config.plan_options(
            self.manifest.as_ref().map_or(&cargo.crate_dir, |manifest| manifest.root()),
        )?;
        let (mut project, mut watched) = match &self.manifest {
            Some(manifest) => config.evaluate_alone(manifest)?,
            None => (Project::new(&self.name), Watched::default()),
        };
        self.complete(&mut project, &options.layout, cargo, &mut watched)?;
        Ok((project, watched))
    }

    /// Adds the builder's targets and applies its amendments.
    fn complete(
        &self,
        project: &mut Project,
        layout: &cuda_model::Layout,
        cargo: &Cargo,
        watched: &mut Watched,
    ) -> Result<(), Error> {
        for (name, kind, patterns) in &self.targets {
            let mut sources = Vec::new();
            for pattern in patterns {
                let glob = Glob::new(&FilePath::new("."), pattern, layout)?;
                let found =
                    glob.expand(layout, &cargo.out_dir, &Default::default(), &mut watched.dirs);
                if found.is_empty() {
                    let (pattern, root) = (pattern.clone(), layout.root().to_owned());
                    return Err(CargoError::NoMatch { pattern, root }.into());
                }
                sources.extend(found);
            }
            match project.target_mut(name).filter(|target| target.kind == *kind) {
                Some(target) => target.sources.extend(sources),
                None => project.targets.push(Target::new(name, *kind).sources(sources)),
            }
        }
        for pattern in &self.excluded {
            let glob = Glob::new(&FilePath::new("."), pattern, layout)?;
            for target in project.targets.iter_mut().filter(|target| target.dependency().is_none())
            {
                let listed = target.all_sources().cloned().collect();
                let excluded: BTreeSet<&FilePath> = glob.select(&listed).collect();
                target.sources.retain(|path| !excluded.contains(path));
                target.instances.retain(|instance| !excluded.contains(&instance.source));
            }
        }
        self.amendments.iter().try_for_each(|amend| amend(project))
    }
}

/// Tells the build scripts of dependents about this build. They get each value as `DEP_<LINKS>_<KEY>`.
fn add_metadata(plan: &Plan, cargo: &Cargo, directives: &mut Directives) {
    if cargo.env.get("CARGO_MANIFEST_LINKS").is_none() {
        return;
    }
    let (graph, toolkit) = (&plan.graph, &plan.loaded.found.toolchain.toolkit);
    let dirs: BTreeSet<String> = graph
        .products
        .iter()
        .flat_map(|product| &product.include_dirs)
        .map(|dir| graph.layout.absolute(dir))
        .collect();
    let separator = if cfg!(windows) { ";" } else { ":" };
    for (key, value) in [
        ("root", graph.layout.build_dir().to_owned()),
        ("include", Vec::from_iter(dirs).join(separator)),
        ("architectures", module::all_architectures(&graph.products).to_string()),
        ("cuda_root", toolkit.root.clone()),
        ("cuda_include", toolkit.include_dirs.join(separator)),
        ("cuda_version", toolkit.version().release()),
    ] {
        directives.add("metadata", format!("{key}={value}"));
    }
}
