//! Turns an action into steps, and goes on as their outcomes become known.
//!
//! An expansion is pure. It touches no file, starts no process and takes no lock: it only asks for
//! tasks and is given their answers. So it is tested by answering it from a script.

mod command;
mod compile;
mod context;
mod coroutine;
mod headers;
mod layers;
mod messages;
mod phases;
mod placement;
mod servers;
mod split;
#[cfg(test)]
mod tests;

use std::pin::Pin;
use std::rc::Rc;
use std::task::{Poll, Waker};

use cuda_model::{Event, Failure};

use self::context::Context;
pub(crate) use self::context::{Built, Request, Switches, TaskId};
pub(crate) use self::headers::Headers;
pub(crate) use self::layers::measurements::Measurements;
pub(crate) use self::layers::precompiled_header::headers_dir;
pub(crate) use self::layers::verify::plain_objects_dir;
pub(crate) use self::servers::Servers;
use crate::task::{Answer, Task};

/// The expansion of one action, paused until it has the answers that it waits for.
pub(crate) struct Expansion<'a> {
    context: Rc<Context<'a>>,
    coroutine: Pin<Box<dyn Future<Output = Result<Built, Failure>> + 'a>>,
}

/// What an expansion has come to since it was last advanced.
pub(crate) struct Progress<'a> {
    /// The new tasks, which may be done in any order.
    pub(crate) tasks: Vec<(TaskId, Task<'a>)>,
    pub(crate) events: Vec<Event>,
    /// The action's result, once it has one. The expansion must not be advanced after that.
    pub(crate) result: Option<Result<Built, Failure>>,
}

impl<'a> Expansion<'a> {
    /// An expansion that has not begun. All those of a build share `measurements`.
    pub(crate) fn new(request: Request<'a>, measurements: Rc<Measurements>) -> Self {
        let context = Rc::new(Context::new(request));
        let own = context.clone();
        let coroutine = async move {
            own.prepare().await;
            match &own.action.compile {
                Some(hints) => compile::expand(&own, hints, &measurements).await,
                None => command::expand(&own).await,
            }
        };
        Self { context, coroutine: Box::pin(coroutine) }
    }

    pub(crate) fn answer(&mut self, task: TaskId, answer: Answer) {
        self.context.answers.borrow_mut().insert(task, answer);
    }

    /// Goes on as far as the answers so far allow. `idle_slots` more processes could start now.
    pub(crate) fn advance(&mut self, idle_slots: usize) -> Progress<'a> {
        self.context.idle_slots.set(idle_slots);
        let mut poll =
            || self.coroutine.as_mut().poll(&mut std::task::Context::from_waker(Waker::noop()));
        let mut polled = poll();
        while polled.is_pending() && self.context.has_news.take() {
            polled = poll();
        }
        let result = if let Poll::Ready(result) = polled { Some(result) } else { None };
        Progress { tasks: self.context.asked.take(), events: self.context.events.take(), result }
    }
}
