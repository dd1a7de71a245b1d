//! A machine that exists only as data. It answers the effects of expansions, and writes down each one.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::rc::Rc;
use std::sync::Arc;

use cubuild_engine::{
    Answer, Board, Cache, CacheKey, Command, Effect, EffectId, Expansion, Footprint, Made, Miss,
    Request, RunResult, Settings, Storage, Strategy, Summary,
};
use cubuild_os::Digest;
use cuda_model::{
    Action, ActionGraph, ActionKind, CompileHints, Environment, Event, FilePath, Layout, Platform,
};
use nvcc_phases::{ArchUses, BuiltIn, Decline, Invocation, Phases};

use crate::FastPath;
use crate::layers::portable::ties::Survey;
use crate::layers::pruning;

/// What cicc makes of the probe of the language itself, for any architecture.
const PROBE_PTX: &str = ".version 9.0\n.visible .entry cubuild_probe_base()\n{\nret;\n}\n";

type Override = Box<dyn Fn(&Command, &mut RunResult)>;

pub(crate) struct Script {
    pub(crate) fast_path: FastPath,
    pub(crate) settings: Settings,
    /// The bytes of the build, which has one job.
    pub(crate) memory: u64,
    /// The source's comments, which its loose digest leaves out.
    pub(crate) comments: &'static str,
    /// The source's code. If it names `__CUDA_ARCH__`, each architecture has a text of its own.
    pub(crate) code: &'static str,
    /// The texts of files that can be read.
    pub(crate) files: BTreeMap<&'static str, &'static str>,
    /// The commands that have run in the last transcript, and what it has stored.
    pub(crate) commands: Vec<Command>,
    pub(crate) stored: Vec<Storage>,
    /// The kind of command that ends only when nothing else is left to do.
    pub(crate) slow_command: &'static str,
    delayed: Vec<(EffectId, Answer)>,
    change_result: Override,
    answers: BTreeMap<&'static str, Box<dyn Fn() -> Answer>>,
    cache: BTreeMap<String, RunResult>,
}

/// A graph of one action, which runs `command` to make `build/out`.
pub(crate) fn graph(kind: ActionKind, command: &str) -> ActionGraph {
    let layout = Layout::new("/project", "/project/build");
    let mut graph = ActionGraph::new(layout, Platform::new("x86_64-unknown-linux-gnu"));
    let args = command.split(' ').map(str::to_owned).collect();
    graph.actions.push(Action::new(kind, kind.name().to_owned(), args, FilePath::build("out")));
    graph
}

/// A graph that compiles `k.cu` with these flags, which name each architecture as `-code=sm_NN`.
pub(crate) fn compile(flags: &str) -> ActionGraph {
    let mut graph = graph(ActionKind::Compile, &format!("nvcc {flags} -c k.cu -o build/out"));
    graph.actions[0].inputs.push("k.cu".into());
    graph.actions[0].compile = Some(CompileHints::nvcc("k.cu".into(), "k".to_owned()));
    graph
}

impl Script {
    /// A machine with a cache, on which every command succeeds in silence.
    pub(crate) fn new() -> Self {
        let cache = Some(Cache::new("/no such folder"));
        let mut script = Self {
            fast_path: FastPath::default(),
            settings: Settings { cache, ..Settings::new(Environment::default()) },
            memory: 0,
            comments: "",
            code: "kernel",
            files: BTreeMap::new(),
            commands: Vec::new(),
            stored: Vec::new(),
            slow_command: "",
            delayed: Vec::new(),
            change_result: Box::new(|_, _| {}),
            answers: BTreeMap::new(),
            cache: BTreeMap::new(),
        };
        let rewritten = Ok::<_, Decline>(Summary::default());
        script
            .answer("prepare", ())
            .answer("embed", rewritten.clone())
            .answer("put the bodies back", rewritten.clone())
            .answer("rename the module", rewritten);
        script
            .answer("list built-ins", Ok::<Vec<BuiltIn>, Decline>(Vec::new()))
            .answer("prune", pruning::Outcome::TooShort)
            .answer("survey the roots", Survey::default())
            .answer("count the kernels", false)
            .answer("see if it is new", false);
        script
    }

    /// The phases that the compile of a graph has.
    pub(crate) fn phases(graph: &ActionGraph) -> Phases {
        let args = &graph.actions[0].args;
        let invocation = Invocation::parse(args, &mut |_| None).unwrap();
        Phases::parse(&dry_run(args), &invocation, "work", "k", "k.cu", &[]).unwrap()
    }

    /// The same without a cache.
    pub(crate) fn uncached() -> Self {
        Self { settings: Settings::new(Environment::default()), ..Self::new() }
    }

    /// Gives `value` to each computation with this name. Its type must be the computation's own.
    pub(crate) fn answer<T: Clone + Send + 'static>(
        &mut self,
        name: &'static str,
        value: T,
    ) -> &mut Self {
        self.answers.insert(name, Box::new(move || Box::new(value.clone())));
        self
    }

    /// Has `change_result` change the result of each run.
    pub(crate) fn override_results(
        &mut self,
        change_result: impl Fn(&Command, &mut RunResult) + 'static,
    ) {
        self.change_result = Box::new(change_result);
    }

    /// The names of the commands that the graph's actions run, in order.
    pub(crate) fn runs(&mut self, graph: &ActionGraph) -> String {
        self.transcript(graph);
        self.commands.iter().map(name).collect::<Vec<_>>().join(", ")
    }

    /// Expands the graph's actions side by side. Each line has the effects that one asked for at one time.
    pub(crate) fn transcript(&mut self, graph: &ActionGraph) -> String {
        let (fast_path, settings, board) =
            (self.fast_path.clone(), self.settings.clone(), Rc::<Board>::default());
        let expansion = |index| {
            let request = Request {
                graph,
                index,
                settings: &settings,
                work: "work".to_owned(),
                shared_dir: Some("shared".to_owned()),
                source: Some(Digest::of_parts([self.comments, self.code])),
                jobs: 1,
                memory: self.memory,
                board: board.clone(),
            };
            Expansion::new(request, |context| fast_path.expand(context))
        };
        let mut expansions: Vec<_> = (0..graph.actions.len()).map(expansion).collect();
        let mut text = String::new();
        (self.commands, self.stored) = Default::default();
        for _ in 0..1000 {
            expansions.retain_mut(|expansion| self.advance(expansion, &mut text));
        }
        assert!(expansions.is_empty(), "an expansion waits for ever:\n{text}");
        text.trim_end().to_owned()
    }

    /// Answers what an expansion asks for next, and tells whether it goes on.
    fn advance(&mut self, expansion: &mut Expansion<'_>, text: &mut String) -> bool {
        let progress = expansion.advance(1);
        for event in progress.events {
            if let Event::Explained { text: words, .. } | Event::Notice(words) = event {
                writeln!(text, "  # {words}").unwrap();
            }
        }
        let line = match &progress.result {
            Some(Ok(built)) => if built.cached.is_some() { "cached" } else { "built" }.to_owned(),
            Some(Err(failure)) => format!("failed: {}{}", failure.output, failure.notes.concat()),
            None if progress.effects.is_empty() => {
                self.delayed.drain(..).for_each(|(id, answer)| expansion.answer(id, answer));
                return true;
            }
            None => {
                let describe = |(id, effect)| {
                    let is_slow =
                        matches!(&effect, Effect::Run(it, _) if it.kind.name == self.slow_command);
                    let (description, answer) = self.perform(effect);
                    match is_slow {
                        true => self.delayed.push((id, answer)),
                        false => expansion.answer(id, answer),
                    }
                    description
                };
                progress.effects.into_iter().map(describe).collect::<Vec<_>>().join(" | ")
            }
        };
        writeln!(text, "{line}").unwrap();
        progress.result.is_none()
    }

    fn perform(&mut self, effect: Effect) -> (String, Answer) {
        match effect {
            Effect::Read(path) => {
                let text = self.files.get(path.as_str()).copied();
                let text = text
                    .or((path.contains("probe") || path.contains("check-")).then_some(PROBE_PTX));
                (
                    format!("read {path}"),
                    Box::new((text.map(str::to_owned), Arc::<Footprint>::default())),
                )
            }
            Effect::Write { path, .. } => (format!("write {path}"), Box::new(())),
            Effect::Run(command, _) => {
                self.commands.push(Command::clone(&command));
                let description = match command.kind.name {
                    "nvcc" | "link" | "generate" => format!("RUN `{}`", command.args.join(" ")),
                    _ => format!("RUN {}", name(&command)),
                };
                (description, Box::new(self.run(&command)))
            }
            Effect::Restore(key) => {
                let result = self
                    .cache
                    .get(&spelled_out(&key))
                    .cloned()
                    .ok_or(Miss { cause: "unknown".to_owned(), ..Miss::default() });
                let verb = if result.is_ok() { "hit" } else { "miss" };
                (format!("{verb} {}", key_name(&key)), Box::new(result))
            }
            Effect::Store(storage) => {
                self.cache.insert(spelled_out(&storage.key), storage.result.clone());
                self.stored.push(Storage::clone(&storage));
                (format!("store {}", key_name(&storage.key)), Box::new(true))
            }
            Effect::Join(parts) => (
                "join".to_owned(),
                Box::new(Arc::new(Footprint::union(parts.iter().map(Arc::as_ref)))),
            ),
            Effect::Publish(moves) => {
                let moves = moves.iter().map(|moved| format!(" {} as {}", moved.from, moved.to));
                (format!("publish{}", String::from_iter(moves)), Box::new(Vec::<Made>::new()))
            }
            Effect::Compute { name, .. } => {
                let answer = self.compute(&name);
                (name, answer)
            }
        }
    }

    fn compute(&self, name: &str) -> Answer {
        match (self.answers.get(name), name.split_once(" to ")) {
            (Some(answer), _) => answer(),
            _ if name == "scan" => Box::new(Some(ArchUses::scan(self.code.as_bytes()))),
            (_, Some((_, follower))) if name.starts_with("retarget") => {
                Box::new(Some(vec![self.summary(follower), self.summary("")]))
            }
            _ => panic!("the script has no answer for `{name}`; give it one with `Script::answer`"),
        }
    }

    fn run(&self, command: &Command) -> RunResult {
        let arch = command.hints.arch.map(|arch| arch.to_string()).unwrap_or_default();
        let mut result = RunResult::default();
        match command.kind.name {
            "dry run" => result.printed = dry_run(&command.args),
            "preprocess" => {
                let sees_arch = arch.is_empty() || self.code.contains("__CUDA_ARCH__");
                let code = self.summary(if sees_arch { &arch } else { "device" });
                let digest = Digest::of_parts([self.comments.as_bytes(), code.digest.as_ref()]);
                result.summaries.push(Summary { digest, ..code });
            }
            "cudafe++" => {
                let digest = Digest::of_parts([self.comments, self.code]);
                result.summaries.push(Summary { digest, ..self.summary("host") });
            }
            "cicc" => result.summaries = vec![self.summary(&arch), self.summary("")],
            _ => result.summaries.push(self.summary(&command.args.join(" "))),
        }
        (self.change_result)(command, &mut result);
        result
    }

    /// The summary of a file that follows from the code and from `variant` alone.
    fn summary(&self, variant: &str) -> Summary {
        let digest = Digest::of_parts([self.code, variant]);
        Summary { digest, loose_digest: Some(digest), ..Summary::default() }
    }
}

/// A command's kind with its architecture, such as `cicc 80`.
pub(crate) fn name(command: &Command) -> String {
    let arch = command.hints.arch.map(|arch| format!(" {arch}")).unwrap_or_default();
    format!("{}{arch}", command.kind.name)
}

fn key_name(key: &CacheKey) -> String {
    let is_loose = key.settings.iter().any(|setting| setting == "loose");
    name(&key.command) + if is_loose { " (loose)" } else { "" }
}

fn spelled_out(CacheKey { command, settings, .. }: &CacheKey) -> String {
    let inputs: Vec<_> = command.inputs.iter().map(|input| input.digest).collect();
    let outputs: Vec<_> = command.outputs.iter().map(|output| &output.path).collect();
    format!("{:?}", (command.kind.name, &command.args, inputs, outputs, settings))
}

/// A dry run in nvcc's shape.
fn dry_run(args: &[String]) -> String {
    let archs: Vec<&str> = args.iter().filter_map(|arg| arg.strip_prefix("-code=sm_")).collect();
    let output = &args[args.iter().position(|arg| arg == "-o").unwrap() + 1];
    let debug = if args.iter().any(|arg| arg == "-g") { "-g" } else { "" };
    let (last, id) = (archs.last().unwrap(), "--module_id_file_name work/k.module_id");
    let id = format!("{id} --orig_src_file_name k.cu --orig_src_path_name /project/k.cu");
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
