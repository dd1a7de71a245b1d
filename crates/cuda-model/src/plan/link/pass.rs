//! What the link pass reads for one node, and its result.

use std::rc::Rc;

use crate::lists::unique;
use crate::path::FilePath;
use crate::plan::compile::pass::Compiled;
use crate::plan::context::Context;
use crate::plan::relocatable::Relocatable;
use crate::plan::resolve::nodes::{ByNode, Item, Node, Resolved};
use crate::plan::resolve::packages::{Closure, Purpose};
use crate::product::Product;
use crate::toolchain::LinkItem;

#[derive(Clone, Copy)]
pub(crate) struct LinkPass<'a> {
    pub(crate) cx: &'a Context<'a>,
    pub(crate) resolved: &'a Resolved<'a>,
    pub(crate) node: &'a Node<'a>,
    /// The results of the compile pass, for this node and for those that come before it.
    pub(crate) compiled: &'a ByNode<Compiled>,
    /// The results of this pass for the nodes that come before it.
    pub(crate) earlier: &'a ByNode<Linked>,
}

/// The result of the link pass for one node.
#[derive(Default)]
pub(crate) struct Linked {
    /// What it comes to, if it is a target.
    pub(crate) product: Option<Product>,
    /// The files that must exist for it to be used.
    pub(crate) outputs: Vec<FilePath>,
    /// The output of its second link, with another run path.
    pub(crate) relinked: Option<FilePath>,
    /// The file that dependents link.
    pub(super) library: Option<FilePath>,
    /// Whether a dependent takes in objects from it, or through it.
    pub(super) passes_objects: bool,
    /// The relocatable code in its archive.
    pub(super) archived_code: Vec<Rc<Relocatable>>,
    /// Whether it is an archive that holds its own device link.
    pub(super) is_prelinked: bool,
    /// The libraries of the driver that it links, itself or through others.
    pub(super) driver: Vec<LinkItem>,
    /// Whether it loads the shared CUDA runtime.
    pub(super) shared_runtime: bool,
}

impl<'a> LinkPass<'a> {
    pub(super) fn closure(self, purpose: Purpose) -> Closure<'a> {
        Closure::new(self.resolved, self.cx.toolchain, self.node, purpose)
    }

    pub(super) fn uses_cuda(self) -> bool {
        self.compiled[self.node.id].uses_cuda
    }

    /// The outputs of the nodes whose files this one uses.
    pub(super) fn made_first(self) -> Vec<FilePath> {
        unique(self.node.makers.iter().flat_map(|maker| self.earlier[*maker].outputs.clone()))
    }

    /// The file at `path`, or all the outputs if that is the directory of a command or of device code.
    pub(super) fn files_at(self, path: &FilePath) -> Vec<FilePath> {
        let path = self.cx.layout.classify(path);
        let owner =
            path.as_str().split_once('/').and_then(|(_, folder)| self.resolved.owner_of(folder));
        match owner.map(|owner| (owner.item, &self.earlier[owner.id].product)) {
            Some((Item::Command(command), _)) if command.dir() == path => command.all_outputs(),
            Some((Item::Target(target), Some(product)))
                if target.kind.is_device() && target.device_dir() == path =>
            {
                product.artifacts.clone()
            }
            _ => vec![path],
        }
    }
}
