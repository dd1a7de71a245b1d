//! A model test: seeded random edits to a small project, each build compared with one from scratch.
//!
//! An edit may also be to a variable, to `PATH` or to a wrapper, or may move the project to another environment.
//! Besides edits, a step may switch to another checkout or build directory, damage an output, edit
//! while a build runs, or kill one. After an edit that Ninja and Make are documented to miss, their
//! sources are touched. The direct backend gets no such help. It takes every shortcut, whether or not
//! that pays, and with an odd seed it keeps its front ends warm from one build to the next.

mod checkout;
mod project;
mod reference;

use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use self::checkout::Checkout;
use self::project::{CUDA_SETTINGS, HOST_SETTINGS, Project, Setting};
use crate::{Sandbox, Seeded};

/// One run of the model test.
#[derive(Debug, Clone, Copy)]
pub struct Soak {
    /// The backend, as `--backend` names it.
    pub backend: &'static str,
    /// Whether the project has a CUDA source besides its C and C++ ones.
    pub cuda: bool,
    /// It decides every edit. The moments at which builds are disturbed vary with the machine too.
    pub seed: u64,
    /// How many builds are compared.
    pub steps: usize,
}

/// What happens in a step besides, or instead of, an edit.
#[derive(Debug, Clone, Copy)]
enum Event {
    Edit(Setting),
    /// Several edits at once, as from `git switch`.
    SeveralEdits,
    OtherCheckout,
    OtherBuildDirectory,
    BuildDirectoryRemoved,
    OutputLost,
    EditDuringBuild,
    /// An edit during the build, which is taken back afterwards.
    EditAndUndo,
    KillCubuild,
    KillProcessGroup,
}

const DISTURBANCES: [Event; 9] = [
    Event::SeveralEdits,
    Event::OtherCheckout,
    Event::OtherBuildDirectory,
    Event::BuildDirectoryRemoved,
    Event::OutputLost,
    Event::EditDuringBuild,
    Event::EditAndUndo,
    Event::KillCubuild,
    Event::KillProcessGroup,
];

const BUILD_DIRS: [&str; 2] = ["build", "../outside"];

struct Model {
    soak: Soak,
    random: Seeded,
    settings: Vec<Setting>,
    project: Project,
    /// The present checkout first.
    checkouts: [Checkout; 2],
    build_dir: usize,
    /// How long a build with work to do has lately taken.
    build_time: Duration,
    /// What has been done so far, for the report of a mismatch.
    history: Vec<String>,
}

impl Soak {
    /// Runs all steps, and describes the first mismatch if there is one.
    pub fn run(self) -> Result<(), String> {
        let keep_warm = (self.seed % 2).to_string();
        let first =
            Sandbox::named("first").with("CUBUILD_EAGER", "1").with("CUBUILD_KEEP_WARM", keep_warm);
        let result = self.run_in(&first);
        first.cubuild("cache stop").ok();
        result
    }

    fn run_in(self, first: &Sandbox) -> Result<(), String> {
        let settings =
            HOST_SETTINGS.into_iter().chain(CUDA_SETTINGS.into_iter().filter(|_| self.cuda));
        let mut model = Model {
            soak: self,
            random: Seeded(self.seed),
            settings: settings.collect(),
            project: Project {
                cuda: self.cuda,
                has_sharers: self.backend == "direct",
                ..Project::default()
            },
            checkouts: [first.clone(), first.sibling("second one")].map(Checkout::new),
            build_dir: 0,
            build_time: Duration::from_millis(200),
            history: Vec::new(),
        };
        model.save();
        model.compare()?;
        // Events are dealt as from a shuffled deck, so that a short run has each kind once.
        let mut deck = Vec::new();
        for _ in 1..self.steps {
            if deck.is_empty() {
                deck.extend(model.settings.iter().copied().map(Event::Edit).chain(DISTURBANCES));
                deck.extend(DISTURBANCES.into_iter().skip(5));
            }
            let event = deck.swap_remove(model.random.below(deck.len()));
            model.apply(event);
            model.compare()?;
        }
        Ok(())
    }
}

impl Model {
    fn apply(&mut self, event: Event) {
        self.history.push(format!("{event:?}"));
        // A build that fails shows little, so a missing header comes back with the next step.
        self.project.values.remove(&Setting::Missing);
        match event {
            Event::Edit(setting) => self.change(setting),
            Event::SeveralEdits => (0..4).for_each(|_| self.change_any()),
            Event::OtherCheckout => self.checkouts.swap(0, 1),
            Event::OtherBuildDirectory => self.build_dir = 1 - self.build_dir,
            Event::BuildDirectoryRemoved => self.in_build_dir("rm -rf release"),
            Event::OutputLost => self.lose_output(),
            Event::EditDuringBuild | Event::EditAndUndo => self.edit_during_build(event),
            Event::KillCubuild | Event::KillProcessGroup => self.kill_build(event),
        }
        self.save();
        if matches!(event, Event::OtherCheckout | Event::OtherBuildDirectory) {
            // This directory has missed any number of edits, some of which were taken back.
            self.help_ninja_and_make();
        }
    }

    fn change(&mut self, setting: Setting) {
        let value = (self.project.value(setting) + 1 + self.random.below(2)) % 3;
        self.project.values.insert(setting, value);
        self.history.push(format!("  {setting:?} = {value}"));
    }

    fn change_any(&mut self) {
        let setting = self.settings[self.random.below(self.settings.len())];
        self.change(setting);
    }

    /// Brings the present checkout up to date with the model.
    fn save(&mut self) {
        // Ninja and Make would miss an edit within the same tick as the end of the last build.
        if self.soak.backend != "direct" {
            std::thread::sleep(Duration::from_millis(12));
        }
        let (old, new) = (&self.checkouts[0].project, &self.project);
        let escapes = |setting: &Setting| {
            let (old, new) = (old.value(*setting), new.value(*setting));
            old != new && setting.escapes_ninja_and_make(old, new)
        };
        let needs_help = self.settings.iter().any(escapes);
        self.checkouts[0].follow(&self.project);
        if needs_help {
            self.help_ninja_and_make();
        }
    }

    fn help_ninja_and_make(&self) {
        if self.soak.backend != "direct" {
            self.checkouts[0].touch_sources();
        }
    }

    fn lose_output(&mut self) {
        let outputs = [
            "bin/app",
            "obj/app/src/main.cpp.o",
            "gen/script/counted.h",
            "lib/libcore.so",
            "gen/table/tool.h",
        ];
        let output = outputs[self.random.below(outputs.len())];
        // Only the direct backend looks at the contents of outputs.
        let damage = if self.soak.backend == "direct" && self.random.below(2) == 0 {
            "truncate -cs 9"
        } else {
            "rm -f"
        };
        self.history.push(format!("  {damage} {output}"));
        self.in_build_dir(&format!("{damage} release/{output}"));
    }

    fn in_build_dir(&self, script: &str) {
        self.checkouts[0]
            .sandbox
            .sh(&format!("if cd '{}'; then {script}; fi", self.build_dir()))
            .ok();
    }

    /// Each checkout has a directory of its own outside it.
    fn build_dir(&self) -> String {
        let name = self.checkouts[0].sandbox.root.file_name().unwrap_or_default().to_string_lossy();
        [BUILD_DIRS[0].to_owned(), format!("{}/{}", BUILD_DIRS[1], &name[..5])][self.build_dir]
            .clone()
    }

    fn arguments(&self) -> String {
        format!(
            "build --explain -j2 --backend {} --build-dir {}",
            self.soak.backend,
            self.build_dir()
        )
    }

    /// Gives a build some work, starts it, and returns at some moment while it probably runs.
    fn start_build(&mut self) -> Child {
        self.change(Setting::Header);
        self.change_any();
        if self.random.below(2) == 0 {
            self.lose_output();
        }
        self.save();
        let mut command = self.checkouts[0].sandbox.cubuild_command(&self.arguments());
        let build = command.stderr(Stdio::null()).process_group(0).spawn().expect("cubuild starts");
        std::thread::sleep(self.build_time * self.random.below(100) as u32 / 100);
        build
    }

    fn edit_during_build(&mut self, event: Event) {
        let mut build = self.start_build();
        let before = self.project.clone();
        (0..3).for_each(|_| self.change_any());
        self.save();
        build.wait().expect("it was started");
        if matches!(event, Event::EditAndUndo) {
            self.project = before;
            self.save();
        }
        self.help_ninja_and_make();
    }

    fn kill_build(&mut self, event: Event) {
        let mut build = self.start_build();
        let sign = if matches!(event, Event::KillProcessGroup) { "-" } else { "" };
        self.checkouts[0].sandbox.sh(&format!("kill -KILL {sign}{}", build.id()));
        build.wait().expect("it was started");
        if self.random.below(2) == 0 {
            self.change_any();
        }
    }

    /// Builds, and compares the result with that of plain tools.
    fn compare(&mut self) -> Result<(), String> {
        let (sandbox, cuda, start) = (&self.checkouts[0].sandbox, self.soak.cuda, Instant::now());
        let build = sandbox.cubuild(&self.arguments());
        if build.steps().len() > 2 {
            self.build_time = (self.build_time + start.elapsed()) / 2;
        }
        let profile_dir = sandbox.path(&self.build_dir()).join("release");
        let built = if build.status == 0 {
            reference::behaviour(sandbox, &profile_dir, cuda)
        } else {
            None
        };
        let expected = reference::from_scratch(sandbox, cuda);
        let printed = |behaviour: &reference::Behaviour| {
            behaviour.as_ref().map(|(printed, _)| printed.clone())
        };
        let fault = if expected.is_none() != (self.project.value(Setting::Missing) == 2) {
            format!("the model is wrong: plain tools give {:?}", printed(&expected))
        } else if printed(&built) != printed(&expected) {
            format!(
                "the program prints {:?}, and should print {:?}",
                printed(&built),
                printed(&expected)
            )
        } else if built != expected {
            "the device code differs".to_owned()
        } else {
            // A build that is right only because it does everything again is no good either.
            let again = sandbox.cubuild(&self.arguments());
            if built.is_none() || again.steps().is_empty() {
                return Ok(());
            }
            format!("the next build has work to do:\n{}", again.text)
        };
        let latest = &self.history[self.history.len().saturating_sub(30)..];
        Err(format!(
            "{:?}: {fault}\nThe last steps:\n{}\nThe build said:\n{}",
            self.soak,
            latest.join("\n"),
            build.text
        ))
    }
}
