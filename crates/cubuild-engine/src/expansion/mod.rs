//! An expansion turns an action into commands, and goes on as their results become known.
//!
//! It is pure. It touches no file, starts no process and takes no lock: it only asks for effects and
//! is given their answers. So it is tested by answering it from a script.

mod context;
mod coroutine;
mod effect;
mod memo;
mod planned;
mod undeclared;

use std::pin::Pin;
use std::rc::Rc;
use std::task::{Poll, Waker};

use cuda_model::{Event, Failure};

pub use self::context::{Built, Context, Request};
pub use self::coroutine::{all, both, until};
pub use self::effect::{Answer, Effect, EffectId};
pub use self::memo::Memo;
pub use self::planned::{Placement, aside_path, planned_command, run_planned};
use crate::worker;

/// What a strategy does for one action.
pub type ExpansionFuture<'a> = Pin<Box<dyn Future<Output = Result<Built, Failure>> + 'a>>;

/// The expansion of one action, paused until it has the answers that it waits for.
pub struct Expansion<'a> {
    context: Rc<Context<'a>>,
    future: ExpansionFuture<'a>,
}

/// What an expansion has come to since it was last advanced.
pub struct Progress {
    /// The new effects, which may be done in any order.
    pub effects: Vec<(EffectId, Effect)>,
    /// What it has to tell.
    pub events: Vec<Event>,
    /// The action's result, once it has one. The expansion must not be advanced after that.
    pub result: Option<Result<Built, Failure>>,
}

impl<'a> Expansion<'a> {
    /// An expansion that makes the action's directories, and then does what `expand` gives.
    pub fn new(
        request: Request<'a>,
        expand: impl FnOnce(Rc<Context<'a>>) -> ExpansionFuture<'a>,
    ) -> Self {
        let context = Rc::new(Context::new(request));
        let (preparing, rest) = (context.clone(), expand(context.clone()));
        let future = async move {
            preparing.compute("prepare", worker::prepare).await;
            rest.await
        };
        Self { context, future: Box::pin(future) }
    }

    /// Gives it the answer to one of its effects.
    pub fn answer(&mut self, effect: EffectId, answer: Answer) {
        self.context.answers.borrow_mut().insert(effect, answer);
    }

    /// Goes on as far as the answers so far allow. `idle_slots` more processes could start now.
    pub fn advance(&mut self, idle_slots: usize) -> Progress {
        let (context, board) = (&self.context, &self.context.request.board);
        context.idle_slots.set(idle_slots);
        let result = loop {
            let changes = board.changes();
            match self.future.as_mut().poll(&mut std::task::Context::from_waker(Waker::noop())) {
                Poll::Ready(result) => break Some(result),
                Poll::Pending if board.changes() == changes => break None,
                Poll::Pending => {}
            }
        };
        Progress { effects: context.asked.take(), events: context.events.take(), result }
    }
}
