//! The fast path as the engine sees it.

use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use cubuild_engine::{
    Built, Context, ExpansionFuture, Placement, Strategy, ToolKnowledge, run_planned,
};
use cuda_model::{Action, ActionKind, Failure};

use crate::compile;
use crate::context::CompileContext;
use crate::format::Format;
use crate::known_programs::has_wrapper;
use crate::layers::lazy::package;
use crate::layers::verify::compare_device_link;
use crate::options::FastPath;
use crate::placement::placement_for;
use crate::promises::Promises;

impl Strategy for FastPath {
    fn expand<'a>(&'a self, context: Rc<Context<'a>>) -> ExpansionFuture<'a> {
        let Some(hints) = &context.action.compile else {
            return Box::pin(async move { self.expand_other(&context).await });
        };
        let context = CompileContext::new(context, self, hints);
        let promises = Promises::make(&context);
        Box::pin(async move { compile::expand(&context, promises).await })
    }

    fn settings_of<'a>(&self, action: &'a Action) -> Vec<&'a str> {
        let Some(hints) = &action.compile else { return Vec::new() };
        let name = |on: bool| if on { "on" } else { "off" };
        let of_nvcc = [&hints.identity, name(hints.share_ptx), name(self.no_split)];
        let of_nvcc = of_nvcc.into_iter().filter(|_| hints.nvcc);
        let of_nvcc = of_nvcc.chain(self.lazy.as_ref().map(|_| package::MARK));
        of_nvcc.chain(self.switched_off().map(|name| name as &str)).collect()
    }

    fn verifies(&self, action: &Action) -> bool {
        let is_nvcc = action.compile.as_ref().is_some_and(|hints| hints.nvcc);
        self.verify && (is_nvcc || action.kind == ActionKind::DeviceLink)
    }

    fn tool_knowledge(&self) -> ToolKnowledge {
        ToolKnowledge {
            are_known_programs: |report| !has_wrapper(report),
            hides_own_path: nvcc_phases::has_only_directives,
            include_dirs: |action, layout| match action.compile {
                Some(_) => nvcc_phases::include_dirs(&action.args, Path::new(layout.root())),
                None => Vec::new(),
            },
        }
    }
}

impl FastPath {
    /// Does an action that is no compile: a link, an archive, a copy or a user's command.
    async fn expand_other(&self, context: &Context<'_>) -> Result<Built, Failure> {
        let action = context.action;
        // An embedding program may give any command such a kind, but not the toolchain's tools.
        let links =
            matches!(action.kind, ActionKind::Archive | ActionKind::Link | ActionKind::DeviceLink)
                && !action.tools.is_empty();
        // Under LTO a link compiles too, and names its files as a compile does.
        let compiles = action.args.iter().any(|arg| arg.starts_with("-flto"));
        let placement = if compiles { placement_for(&action.args) } else { Placement::Aside };
        let format = links.then(|| Arc::new(Format::Linked) as _);
        let (result, moves) = run_planned(context, format, placement).await?;
        if self.verifies(action) {
            compare_device_link(context).await?;
        }
        Ok(context.publish(moves, result, false).await)
    }
}
