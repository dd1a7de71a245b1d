//! How a built program or a test is started: directly, through a user's command, or under compute-sanitizer.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use cuda_model::internal::dependency_of;
use cuda_model::{Environment, Product, TargetKind};

use super::sanitizers::{FINDING, Sanitizers};
use crate::error::{Error, RunError};
use crate::plan::Plan;

/// A program with all that it is given.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Invocation {
    /// The program and its arguments.
    pub args: Vec<OsString>,
    /// The working directory. By default, that of this process.
    pub dir: Option<PathBuf>,
    /// All of its variables.
    pub env: Environment,
}

/// What programs and tests are started through. The default starts them directly.
#[derive(Debug, Clone, Default)]
pub struct Runner {
    /// The words that come before the program.
    prefix: Vec<String>,
    sanitizers: Sanitizers,
    is_emulated: bool,
    seed: Option<u64>,
}

impl Plan {
    /// The executable of this name, or without a name the only one. Tests count only if all are tests.
    pub fn program(&self, name: Option<&str>) -> Result<&Product, Error> {
        let products = || self.graph.products.iter();
        let is_program = |product: &&Product| product.kind == TargetKind::Executable;
        if let Some(name) = name {
            self.goal(name)?;
            if let Some(program) = self.graph.product(name).filter(is_program) {
                return Ok(program);
            }
            let name = name.to_owned();
            return Err(match products().find(|product| product.group.as_ref() == Some(&name)) {
                Some(member) => RunError::Group { name, member: member.name.clone() }.into(),
                None => RunError::NotExecutable { name }.into(),
            });
        }
        let in_project = products().filter(|product| dependency_of(&product.name).is_none());
        let programs: Vec<&Product> = in_project.filter(is_program).collect();
        let non_tests: Vec<&Product> =
            programs.iter().copied().filter(|program| !program.test).collect();
        let names = programs.iter().map(|program| program.name.clone());
        match (&non_tests[..], &programs[..]) {
            ([only], _) | (_, [only]) => Ok(only),
            (_, []) => Err(RunError::NoProgram.into()),
            _ => Err(RunError::SeveralPrograms { names: names.collect() }.into()),
        }
    }
}

impl Invocation {
    /// An executable with its `args`, in its `working-dir`, and with the variables of `env`.
    pub fn of(plan: &Plan, product: &Product, env: &Environment) -> Result<Self, Error> {
        let no_output = || RunError::NoOutput { name: product.name.clone() };
        let command = plan.command(product).ok_or_else(no_output)?;
        let args = [command.get_program()].into_iter().chain(command.get_args());
        // On Windows, `PATH` leads to the program's DLLs.
        let path = command.get_envs().find(|(name, _)| *name == "PATH").and_then(|(_, path)| path);
        Ok(Self {
            args: args.map(OsString::from).collect(),
            dir: command.get_current_dir().map(PathBuf::from),
            env: path.into_iter().fold(env.clone(), |env, path| env.with("PATH", path)),
        })
    }
}

impl Runner {
    /// Starts programs under `sanitizers`, and through `command`, such as `mpirun -n 2`, unless that is empty.
    ///
    /// It looks for those tools at once, so that a missing one can be reported before the build.
    pub fn new(plan: &Plan, sanitizers: Sanitizers, command: Vec<String>) -> Result<Self, Error> {
        let (found, mut prefix) = (&plan.loaded.found, command);
        if let Some(program) = prefix.first_mut() {
            let located = match program.contains(['/', '\\']) {
                true => (std::path::absolute(&*program).ok().filter(|path| path.is_file()))
                    .map(cubuild_os::path_text)
                    .ok_or_else(|| format!("`{program}` does not exist")),
                false => found.tool(program),
            };
            *program = located.map_err(|reason| RunError::Runner { reason })?;
        }
        let is_emulated = found.toolchain.emulator.is_some();
        if let Some(tool) = sanitizers.device_tool().filter(|_| !is_emulated) {
            let program = found.tool("compute-sanitizer");
            prefix.push(program.map_err(|reason| RunError::NoComputeSanitizer { reason })?);
            // A test need not use CUDA at all, and may be a script that starts the program which does.
            let options = format!(
                "--tool {} --error-exitcode {FINDING} --require-cuda-init no --target-processes all",
                tool.name()
            );
            prefix.extend(options.split(' ').map(str::to_owned));
        }
        Ok(Self { prefix, sanitizers, is_emulated, seed: None })
    }

    /// Shuffles the order of emulated threads and blocks by this number.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// What has found something, if a program ends with the status of a finding.
    pub(super) fn finder(&self) -> Option<&'static str> {
        match (self.sanitizers.is_empty(), self.is_emulated) {
            (false, _) => Some("sanitizer"),
            (true, true) => Some("emulator"),
            (true, false) => None,
        }
    }

    /// The command that starts `invocation` through this runner.
    pub fn command(&self, invocation: &Invocation) -> Command {
        let mut args = self.prefix.iter().map(OsString::from).chain(invocation.args.clone());
        let mut command = Command::new(args.next().unwrap_or_default());
        command.args(args).env_clear().envs(self.sanitizers.for_run(invocation.env.clone()).iter());
        command.envs(self.seed.map(|seed| ("CUBUILD_EMULATE_SEED", seed.to_string())));
        let check = self.sanitizers.device_tool().filter(|_| self.is_emulated);
        command.envs(check.map(|tool| ("CUBUILD_EMULATE_CHECK", tool.name())));
        if let Some(dir) = &invocation.dir {
            command.current_dir(dir);
        }
        command
    }
}
