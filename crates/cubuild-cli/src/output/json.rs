//! Plans and events as JSON, for programs. Fields may be added; any other change raises the version.

use std::io::{BufWriter, Write};

use cubuild::model::{ActionGraph, Dependencies, Event, FilePath, Outcome, Product};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use cubuild::Plan;

/// The `version` of every exported plan and event.
const FORMAT_VERSION: u32 = 1;

/// A plan whose actions are made into JSON one at a time, since all at once would fill the memory.
#[derive(Serialize)]
struct ExportedPlan<I: Iterator<Item = Value> + Clone> {
    #[serde(serialize_with = "one_by_one")]
    actions: I,
    #[serde(flatten)]
    rest: Value,
}

fn one_by_one<S: Serializer>(
    items: &(impl Iterator<Item = Value> + Clone),
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(items.clone())
}

/// Prints the toolchain, the targets and every action. All paths are absolute.
pub(crate) fn print_plan(plan: &Plan) {
    let (graph, toolchain) = (&plan.graph, &plan.loaded.found.toolchain);
    let paths = |paths: &[FilePath]| {
        paths.iter().map(|path| graph.layout.absolute(path)).collect::<Vec<_>>()
    };
    let texts = |files: &[(FilePath, String)]| {
        files
            .iter()
            .map(|(path, text)| json!({ "path": graph.layout.absolute(path), "text": text }))
            .collect::<Vec<_>>()
    };
    let actions = graph.actions.iter().map(|action| {
            json!({
                "kind": action.kind.name(),
                "description": action.description,
                "arguments": action.args,
                "environment": action.env.iter().map(|(name, value)| (name.clone(), json!(value))).collect::<serde_json::Map<_, _>>(),
                "inputs": paths(&action.inputs),
                "optional_inputs": paths(&action.optional_inputs),
                "order_only": paths(&action.order_only),
                "outputs": paths(&action.outputs),
                "delete_first": action.delete_first,
                "always": action.always,
                "stdout": action.stdout.as_ref().map(|path| graph.layout.absolute(path)),
                "write_files": texts(&action.write_files),
                "dependencies": match &action.dependencies {
                    Dependencies::Gcc(file) => json!({ "format": "gcc", "file": graph.layout.absolute(file) }),
                    Dependencies::Msvc => json!({ "format": "msvc" }),
                    _ => Value::Null,
                },
            })
        });
    let rest = json!({
        "version": FORMAT_VERSION,
        "project": plan.loaded.project.name,
        "profile": plan.loaded.options.profile,
        "root": graph.layout.root(),
        "build_dir": graph.layout.build_dir(),
        "platform": graph.platform.triple(),
        "cuda": { "root": toolchain.toolkit.root, "version": toolchain.toolkit.version().to_string() },
        "host_compiler": toolchain.host.cxx,
        "notices": graph.notices,
        "targets": graph.products.iter().map(|product| product_json(graph, product)).collect::<Vec<_>>(),
        "files": texts(&graph.files),
    });
    let mut stdout = BufWriter::with_capacity(1 << 16, std::io::stdout().lock());
    // A reader that has gone away is no error, as with `say!`.
    drop(serde_json::to_writer_pretty(&mut stdout, &ExportedPlan { actions, rest }));
    drop(writeln!(stdout));
}

/// An `artifact` event for each target that `goals` have built. No goal means all.
pub(crate) fn artifacts(plan: &Plan, goals: &[String]) -> Vec<Value> {
    let graph = &plan.graph;
    let needed = graph.needed_for(goals).unwrap_or_default();
    let built: std::collections::HashSet<&FilePath> =
        needed.iter().flat_map(|index| &graph.actions[*index].outputs).collect();
    let made = graph
        .products
        .iter()
        .filter(|product| product.artifacts.iter().any(|path| built.contains(path)));
    made.map(|product| tagged("artifact", product_json(graph, product))).collect()
}

fn product_json(graph: &ActionGraph, product: &Product) -> Value {
    let sources = product.sources.iter().map(|source| {
        let architectures: Vec<String> = source.architectures.to_string().split(' ').filter(|name| *name != "OFF").map(str::to_owned).collect();
        json!({ "path": graph.layout.absolute(&source.path), "architectures": architectures, "omitted": source.omitted })
    });
    json!({
        "target": product.name,
        "kind": product.kind.name(),
        "test": product.test,
        "path": product.file.as_ref().map(|path| graph.layout.absolute(path)),
        "files": product.artifacts.iter().map(|path| graph.layout.absolute(path)).collect::<Vec<_>>(),
        "cuda_sources": sources.collect::<Vec<_>>(),
    })
}

/// What [`Event::MissedForPaths`] says to a user.
pub(crate) const HIDING_WOULD_HELP: &str =
    "with `--hide-paths` in both places, it would have been a hit";

/// An event of a build of `graph`.
pub(crate) fn event(graph: &ActionGraph, event: &Event) -> Value {
    let about = |index: usize, mut fields: Value| {
        fields["action"] = json!(index);
        fields["description"] = json!(graph.actions.get(index).map(|action| &action.description));
        fields
    };
    match event {
        Event::Progress { done, total } => {
            tagged("progress", json!({ "done": done, "total": total }))
        }
        Event::Started { action, reason } => {
            tagged("started", about(*action, json!({ "reason": reason.to_string() })))
        }
        Event::Explained { action, text } => {
            tagged("explained", about(*action, json!({ "text": text })))
        }
        Event::MissedForPaths { action } => {
            tagged("explained", about(*action, json!({ "text": HIDING_WOULD_HELP })))
        }
        Event::Span(span) => {
            let (start, seconds) = (span.start.as_secs_f64(), span.duration.as_secs_f64());
            let fields = json!({ "phase": span.phase, "architecture": span.arch.map(|arch| arch.to_string()), "start": start, "seconds": seconds, "peak_memory": span.peak_memory });
            tagged("process", about(span.action, fields))
        }
        Event::Parsed { action, includes } => {
            let include = |(path, share): &(String, f64)| json!({ "path": path, "share": share });
            let includes: Vec<Value> = includes.iter().map(include).collect();
            tagged("parsed", about(*action, json!({ "includes": includes })))
        }
        Event::Finished { action, outcome, output } => {
            let outcome = match outcome {
                Outcome::Built => "built",
                Outcome::Cached => "cached",
                _ => "failed",
            };
            tagged("finished", about(*action, json!({ "outcome": outcome, "output": output })))
        }
        Event::Output(text) => tagged("output", json!({ "text": text })),
        Event::Notice(text) => tagged("notice", json!({ "text": text })),
        other => tagged("notice", json!({ "text": format!("{other:?}") })),
    }
}

/// An event of this name, with the version.
pub(crate) fn tagged(event: &str, mut fields: Value) -> Value {
    fields["version"] = json!(FORMAT_VERSION);
    fields["event"] = json!(event);
    fields
}

/// Prints an event on a line of its own.
pub(crate) fn emit(event: &str, fields: Value) {
    say!("{}", tagged(event, fields));
}
