//! What the engine leaves to those who know the tools: which commands an action becomes.

use std::rc::Rc;

use cuda_model::Action;

use crate::expansion::{Context, ExpansionFuture, Placement, run_planned};
use crate::worker::ToolKnowledge;

/// Turns actions into commands.
pub trait Strategy: Sync {
    /// Does the action of `context`. The future may wait for the context and its board, and for
    /// nothing else. What others must wait for is to be put on the board before this returns.
    fn expand<'a>(&'a self, context: Rc<Context<'a>>) -> ExpansionFuture<'a>;

    /// What decides the action's outputs besides its own command. It runs again when this changes.
    fn settings_of<'a>(&self, _action: &'a Action) -> Vec<&'a str> {
        Vec::new()
    }

    /// Whether the action is to be verified, and so runs although it is fresh.
    fn verifies(&self, _action: &Action) -> bool {
        false
    }

    /// What the workers may take for granted about the tools.
    fn tool_knowledge(&self) -> ToolKnowledge {
        ToolKnowledge::NONE
    }
}

/// The strategy that runs each action just as it is planned, and caches nothing.
#[derive(Debug, Clone, Copy)]
pub struct Plain;

impl Strategy for Plain {
    fn expand<'a>(&'a self, context: Rc<Context<'a>>) -> ExpansionFuture<'a> {
        Box::pin(async move {
            let (result, moves) = run_planned(&context, None, Placement::Aside).await?;
            Ok(context.publish(moves, result, false).await)
        })
    }
}
