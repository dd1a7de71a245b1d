//! The result of planning: actions, the edges between them, and names for their outputs.

use std::collections::{BTreeMap, HashMap};

use crate::action::Action;
use crate::path::{FilePath, Layout};
use crate::platform::Platform;
use crate::product::Product;
use crate::toolchain::Toolchain;

/// Every action of one profile of a project.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct ActionGraph {
    /// The roots of its paths.
    pub layout: Layout,
    /// The system that the outputs are for.
    pub platform: Platform,
    /// The actions. Each stands after those that make its inputs.
    pub actions: Vec<Action>,
    /// The names that users build.
    pub goals: Vec<Goal>,
    /// Files with fixed text that a backend writes before it runs anything.
    pub files: Vec<(FilePath, String)>,
    /// The programs of the toolchain, used or not.
    pub tools: Vec<String>,
    /// The top directory of the toolkit, which cache keys name instead of spelling it out.
    pub toolkit_root: Option<String>,
    /// Likewise, the directory in which the host compiler is installed.
    pub host_root: Option<String>,
    /// The directories that compilers search for headers without being told.
    pub include_path: Vec<String>,
    /// What each target comes to. Backends have no use for these.
    pub products: Vec<Product>,
    /// What the planner chose or left out. Show these to the user.
    pub notices: Vec<String>,
    notice_kinds: BTreeMap<String, NoticeKind>,
}

/// How much a notice needs the user's attention.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum NoticeKind {
    /// It confirms what the user asked for.
    Requested,
    /// It tells of a choice that was made for the user.
    #[default]
    Chosen,
    /// Something that the user wrote has no effect.
    Warning,
}

/// A name for some outputs.
#[derive(Debug, Clone, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Goal {
    /// The name of a target or a command.
    pub name: String,
    /// The files to bring up to date for it.
    pub outputs: Vec<FilePath>,
}

impl Goal {
    /// A name for these files.
    pub fn new(name: impl Into<String>, outputs: Vec<FilePath>) -> Self {
        Self { name: name.into(), outputs }
    }
}

impl ActionGraph {
    /// A graph without actions.
    pub fn new(layout: Layout, platform: Platform) -> Self {
        let (actions, goals, files, tools, include_path, products, notices) = Default::default();
        let (toolkit_root, host_root) = (None, None);
        Self {
            layout,
            platform,
            actions,
            goals,
            files,
            tools,
            toolkit_root,
            host_root,
            include_path,
            products,
            notices,
            notice_kinds: BTreeMap::new(),
        }
    }

    /// A graph without actions, that knows where the tools of `toolchain` are.
    pub fn for_toolchain(layout: Layout, toolchain: &Toolchain) -> Self {
        let (toolkit, host) = (&toolchain.toolkit, &toolchain.host);
        let host_dir = host.cxx.rsplit_once('/').map(|(dir, _)| dir);
        Self {
            tools: toolchain.cuda_tools(),
            toolkit_root: Some(toolkit.root.clone()).filter(|root| !root.is_empty()),
            host_root: host_dir.map(|dir| dir.strip_suffix("/bin").unwrap_or(dir).to_owned()),
            include_path: [&toolkit.include_dirs[..], &host.include_dirs].concat(),
            ..Self::new(layout, toolchain.platform.clone())
        }
    }

    /// The kind of one of the [`notices`](Self::notices).
    pub fn notice_kind(&self, notice: &str) -> NoticeKind {
        self.notice_kinds.get(notice).copied().unwrap_or_default()
    }

    /// Adds a notice, unless the graph has it already.
    pub(crate) fn notify(&mut self, kind: NoticeKind, notice: String) {
        if self.notice_kinds.insert(notice.clone(), kind).is_none() {
            self.notices.push(notice);
        }
    }

    /// The index of the action that makes each output.
    pub fn producers(&self) -> HashMap<&FilePath, usize> {
        let actions = self.actions.iter().enumerate();
        actions
            .flat_map(|(index, action)| action.outputs.iter().map(move |output| (output, index)))
            .collect()
    }

    /// For each action, the indices of those that must finish before it.
    pub fn prerequisites(&self) -> Vec<Vec<usize>> {
        let producers = self.producers();
        let of = |action: &Action| {
            let needed = action.inputs.iter().chain(&action.order_only);
            let built = needed.filter(|path| path.is_built());
            let mut before: Vec<usize> =
                built.filter_map(|path| producers.get(path).copied()).collect();
            before.sort_unstable();
            before.dedup();
            before
        };
        self.actions.iter().map(of).collect()
    }

    /// The product of the target with this name.
    pub fn product(&self, name: &str) -> Option<&Product> {
        self.products.iter().find(|product| product.name == name)
    }
}
