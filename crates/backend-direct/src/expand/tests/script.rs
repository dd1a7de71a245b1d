//! A machine that exists only as data. It answers an expansion's tasks, and writes down each one.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::rc::Rc;
use std::sync::Arc;

use cubuild_os::Digest;
use cuda_model::{ActionGraph, Environment, Event};
use nvcc_phases::{ArchUses, Decline, Tool};

use crate::expand::{Expansion, Headers, Measurements, Request, Servers, Switches};
use crate::footprint::Footprint;
use crate::key::Keys;
use crate::roots::Roots;
use crate::step::{Outcome, Role, Step, Summary};
use crate::task::{Answer, Task};

/// The private directory of every action.
const WORK: &str = "work";

pub(super) struct Script {
    pub(super) switches: Switches,
    /// The source's comments, which its loose digest leaves out.
    pub(super) comments: &'static str,
    /// The source's code. If it names `__CUDA_ARCH__`, each architecture has a text of its own.
    pub(super) code: &'static str,
    /// The options files.
    pub(super) files: BTreeMap<&'static str, &'static str>,
    /// Changes the outcome of a run, which would otherwise succeed in silence.
    pub(super) twist: fn(&Step<'_>, &mut Outcome),
    /// What comes of putting the fatbin into the object.
    pub(super) embedding: Result<Summary, Decline>,
    cache: BTreeMap<Digest, Outcome>,
}

impl Script {
    pub(super) fn new() -> Self {
        Self {
            switches: Switches { cache: true, split: true, ..Switches::default() },
            comments: "",
            code: "kernel",
            files: BTreeMap::new(),
            twist: |_, _| {},
            embedding: Ok(Summary::default()),
            cache: BTreeMap::new(),
        }
    }

    /// Expands the graph's first action. Each line has the tasks that were asked for at one time.
    pub(super) fn transcript(&mut self, graph: &ActionGraph) -> String {
        let source = Some(Digest::of_parts([self.comments, self.code]));
        let request = Request {
            graph,
            index: 0,
            work: WORK.to_owned(),
            source,
            switches: self.switches,
            launching: None,
            servers: Rc::new(Servers::new(0, false)),
            headers: Rc::new(Headers::new(1, false)),
        };
        let mut expansion = Expansion::new(request, Rc::new(Measurements::default()));
        let mut text = String::new();
        loop {
            let progress = expansion.advance(1);
            for event in progress.events {
                if let Event::Explained { text: words, .. } | Event::Notice(words) = event {
                    writeln!(text, "  # {words}").unwrap();
                }
            }
            match progress.result {
                Some(Ok(built)) => {
                    return text + if built.cached.is_some() { "cached" } else { "built" };
                }
                Some(Err(failure)) => {
                    return format!("{text}failed: {}{}", failure.output, failure.notes.concat());
                }
                None => assert!(!progress.tasks.is_empty(), "it waits for nothing:\n{text}"),
            }
            let mut descriptions = Vec::new();
            for (id, task) in progress.tasks {
                let (description, answer) = self.answer(task);
                descriptions.push(description);
                expansion.answer(id, answer);
            }
            writeln!(text, "{}", descriptions.join(" | ")).unwrap();
        }
    }

    fn answer(&mut self, task: Task<'_>) -> (String, Answer) {
        match task {
            Task::Prepare => ("prepare".to_owned(), Answer::Done),
            Task::Read(path) => {
                let text = self.files.get(path.as_str()).map(|text| (*text).to_owned());
                let text = text.or_else(|| path.contains("probe").then(|| PROBE_PTX.to_owned()));
                (format!("read {path}"), Answer::Text(text, Arc::default()))
            }
            Task::Write { path, .. } => (format!("write {path}"), Answer::Done),
            Task::Run(step) => {
                let description = match step.role {
                    Role::Action(_) | Role::Nvcc => format!("RUN `{}`", step.args.join(" ")),
                    _ => format!("RUN {}", name(&step)),
                };
                (description, Answer::Ran(self.run(&step)))
            }
            Task::Restore(step) => {
                let outcome = self.cache.get(&key(&step)).cloned().ok_or("unknown".to_owned());
                let verb = if outcome.is_ok() { "hit" } else { "miss" };
                (format!("{verb} {}", name(&step)), Answer::Restored(outcome))
            }
            Task::Store(storage) => {
                self.cache.insert(key(&storage.step), storage.outcome);
                (format!("store {}", name(&storage.step)), Answer::Done)
            }
            Task::Join(parts) => {
                let joined = Footprint::union(parts.iter().map(Arc::as_ref));
                ("join".to_owned(), Answer::Joined(Arc::new(joined)))
            }
            Task::ScanArchUses(_) => {
                ("scan".to_owned(), Answer::ArchUses(Some(ArchUses::scan(self.code.as_bytes()))))
            }
            Task::ListBuiltIns(_) => {
                ("list built-ins".to_owned(), Answer::BuiltIns(Ok(Vec::new())))
            }
            Task::Retarget { leader, follower } => {
                let summaries = vec![self.summary(&follower.arch.to_string()), self.summary("")];
                let description = format!("retarget {} to {}", leader.arch, follower.arch);
                (description, Answer::Retargeted(Some(summaries)))
            }
            Task::Publish(moves) => {
                let moves = moves.iter().map(|step| format!(" {} as {}", step.from, step.to));
                (format!("publish{}", String::from_iter(moves)), Answer::Published(Vec::new()))
            }
            Task::Embed { .. } => ("embed".to_owned(), Answer::Rewritten(self.embedding.clone())),
            Task::Align { .. } => ("align".to_owned(), Answer::Judged(Ok(()))),
            _ => panic!("no test asks for {task:?}"),
        }
    }

    fn run(&self, step: &Step<'_>) -> Outcome {
        let arch = step.arch.map(|arch| arch.to_string()).unwrap_or_default();
        let mut outcome = Outcome::default();
        match step.role {
            Role::DryRun => outcome.printed = dry_run(&step.args),
            Role::Phase(Tool::Preprocess) => {
                let sees_arch = step.arch.is_none() || self.code.contains("__CUDA_ARCH__");
                let code = self.summary(if sees_arch { &arch } else { "device" });
                let digest = Digest::of_parts([self.comments.as_bytes(), code.digest.as_ref()]);
                outcome.summaries.push(Summary { digest, ..code });
            }
            Role::Phase(Tool::FrontEnd) => {
                let digest = Digest::of_parts([self.comments, self.code]);
                outcome.summaries.push(Summary { digest, ..self.summary("host") });
            }
            Role::Phase(Tool::Cicc) => {
                outcome.summaries = vec![self.summary(&arch), self.summary("")]
            }
            _ => outcome.summaries.push(self.summary(&step.args.join(" "))),
        }
        (self.twist)(step, &mut outcome);
        outcome
    }

    /// The summary of a file that follows from the code and from `variant` alone.
    fn summary(&self, variant: &str) -> Summary {
        let digest = Digest::of_parts([self.code, variant]);
        Summary { digest, loose_digest: Some(digest), ..Summary::default() }
    }
}

/// What cicc makes of the probe of the language itself, for any architecture.
const PROBE_PTX: &str = ".version 9.0\n.visible .entry cubuild_probe_base()\n{\nret;\n}\n";

fn key(step: &Step<'_>) -> Digest {
    Keys::new(&Roots::NONE, "/project", &Environment::default()).of(step).digest()
}

pub(super) fn name(step: &Step<'_>) -> String {
    let arch = step.arch.map(|arch| format!(" {arch}")).unwrap_or_default();
    let is_loose = step.settings.last().is_some_and(|setting| setting == "loose");
    format!("{}{arch}{}", step.role.name(), if is_loose { " (loose)" } else { "" })
}

/// A dry run in nvcc's shape, for a command that names each architecture as `-code=sm_NN`.
fn dry_run(args: &[String]) -> String {
    let archs: Vec<&str> = args.iter().filter_map(|arg| arg.strip_prefix("-code=sm_")).collect();
    let output = &args[args.iter().position(|arg| arg == "-o").unwrap() + 1];
    let debug = if args.iter().any(|arg| arg == "-g") { "-g" } else { "" };
    let (last, id) = (archs.last().unwrap(), "--module_id_file_name work/k.module_id");
    let list = format!("-D__CUDA_ARCH_LIST__={}0", archs.join("0,"));
    let mut lines = vec![
        format!("g++ -E -D__CUDACC__ {list} k.cu -o work/k.ii"),
        format!(
            "cudafe++ {id} --gen_c_file_name work/k.compute_{last}.cudafe1.cpp \
             --stub_file_name k.compute_{last}.cudafe1.stub.c work/k.ii"
        ),
    ];
    let mut images = String::new();
    for arch in &archs {
        let stem = format!("work/k.compute_{arch}");
        lines.extend([
            format!("g++ -E -D__CUDACC__ -D__CUDA_ARCH__={arch}0 {list} k.cu -o {stem}.ii"),
            format!(
                "cicc -arch compute_{arch} {id} --stub_file_name {stem}.cudafe1.stub.c \
                 --gen_device_file_name {stem}.gpu {stem}.ii -o {stem}.ptx"
            ),
            format!("ptxas -arch=sm_{arch} {stem}.ptx -o {stem}.cubin"),
        ]);
        images += &format!(" --image3=file={stem}.cubin");
    }
    lines.push(format!("fatbinary --embedded-fatbin=work/k.fatbin.c{images}"));
    lines.push(format!("g++ -c -x c++ {debug} work/k.compute_{last}.cudafe1.cpp -o {output}"));
    lines.iter().map(|line| format!("#$ {line}\n")).collect()
}
