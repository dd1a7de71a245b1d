//! What the compile pass reads for one node, and its result.

use std::rc::Rc;

use crate::lists::unique;
use crate::path::FilePath;
use crate::plan::context::Context;
use crate::plan::relocatable::Relocatable;
use crate::plan::resolve::nodes::{ByNode, Node, Resolved};
use crate::product::{DeviceFile, SourceReport};
use crate::settings::Usage;
use crate::toolchain::Emulator;

#[derive(Clone, Copy)]
pub(crate) struct CompilePass<'a> {
    pub(crate) cx: &'a Context<'a>,
    pub(crate) resolved: &'a Resolved<'a>,
    pub(crate) node: &'a Node<'a>,
    /// The results for the nodes that come before it.
    pub(crate) earlier: &'a ByNode<Compiled>,
}

/// The result of the compile pass for one node, as far as later nodes read it too.
#[derive(Default)]
pub(crate) struct Compiled {
    pub(crate) objects: Vec<Object>,
    /// Whether it has or depends on CUDA code.
    pub(crate) uses_cuda: bool,
    /// What it alone gives to the compiles of a dependent.
    pub(crate) exported: Inherited,
    /// All that it and its public dependencies give to them.
    pub(crate) passed_on: Rc<Inherited>,
}

/// The rest of that result, which moves into a target's product.
#[derive(Default)]
pub(crate) struct DeviceReport {
    /// What each CUDA source is built for.
    pub(crate) sources: Vec<SourceReport>,
    pub(crate) files: Vec<DeviceFile>,
}

#[derive(Clone)]
pub(crate) struct Object {
    pub(crate) path: FilePath,
    pub(crate) relocatable: Option<Rc<Relocatable>>,
}

/// The part of some usage requirements that concerns compiles.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Inherited {
    pub(crate) usage: Usage,
    /// Generated files that must exist before a compile.
    pub(crate) generated: Vec<FilePath>,
    /// Whether a CMake package has a part in `usage`. That part is right only for a program in C++.
    pub(super) has_packages: bool,
}

impl<'a> CompilePass<'a> {
    /// The emulator, if it runs the node's kernels. A target of device code alone is built for a GPU.
    pub(super) fn emulator(self) -> Option<&'a Emulator> {
        let has_host_code = self.node.target().is_some_and(|target| !target.kind.is_device());
        self.cx.toolchain.emulator.as_ref().filter(|_| has_host_code)
    }
}

impl Inherited {
    pub(super) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// These with `other` behind them.
    pub(super) fn and(mut self, other: &Self) -> Self {
        self.usage.extend(&other.usage);
        self.generated.extend_from_slice(&other.generated);
        self.has_packages |= other.has_packages;
        self
    }

    /// Of equal directories, defines and files, the first stays. Flags all stay.
    pub(super) fn without_repeats(mut self) -> Self {
        let usage = &mut self.usage;
        for paths in [&mut usage.include_dirs, &mut usage.system_include_dirs, &mut self.generated]
        {
            *paths = unique(std::mem::take(paths));
        }
        usage.defines = unique(std::mem::take(&mut usage.defines));
        self
    }
}
