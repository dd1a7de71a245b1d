//! What an expansion asks of the executor, and the answers. Each task is done by a worker thread.

use std::sync::Arc;

use cubuild_os::Digest;
use nvcc_phases::{
    ArchUses, BuiltIn, Comparison, Cut, Decline, Device, FrontEnd, HostCode, Phases,
};

use crate::files::Made;
use crate::footprint::Footprint;
use crate::roots::RootSet;
use crate::step::{Outcome, ServerId, Step, Summary};

/// One piece of work that touches the machine. Only [`Run`](Self::Run) starts a process.
#[derive(Debug, Clone)]
pub(crate) enum Task<'a> {
    /// Makes the action's private directory and those of its outputs.
    Prepare,
    /// Reads a file, such as an options file.
    Read(String),
    /// Writes a file in the private directory.
    Write {
        path: String,
        text: String,
    },
    /// Runs the step.
    Run(Arc<Step<'a>>),
    /// Takes the step's result from the cache, and writes its outputs.
    Restore(Arc<Step<'a>>),
    /// Puts a result into the cache, unless its footprint forbids that.
    Store(Storage<'a>),
    /// Joins the footprints of an action's steps.
    Join(Vec<Arc<Footprint>>),
    /// Finds what the files that a preprocessor read do with the architecture.
    ScanArchUses(Arc<Footprint>),
    /// Finds the built-ins in this list of the device code that cicc reached.
    ListBuiltIns(String),
    /// Writes the follower's PTX and stubs from the leader's.
    Retarget {
        leader: Arc<Device>,
        follower: Arc<Device>,
    },
    /// Finds where a head could end in this file, which the front end is to read.
    ListCuts {
        front_end: Arc<FrontEnd>,
        input: String,
    },
    /// Finds where a head could end in this output of cudafe++.
    ListHostCuts {
        code: HostCode,
        input: String,
    },
    /// Writes the head of that output, or its rest, to the first or the second of these files.
    DivideHostCode {
        code: HostCode,
        input: String,
        cut: Digest,
        parts: [Option<String>; 2],
    },
    /// Makes the object of such a rest that of the whole.
    RestoreModuleId {
        code: HostCode,
        object: String,
    },
    /// Replaces the first of these module ids by the second, in the host half of an object.
    RenameModule {
        object: String,
        ids: [String; 2],
    },
    /// Writes the dependency file of a launch. Without a text the launch fails, and its command runs as it is.
    WriteDepfile {
        path: String,
        text: Option<String>,
    },
    /// Lists the symbols that an object defines, and no other in its device link may.
    ListExclusiveSymbols(String),
    /// Finds the roots that hold files with code in them, of those that a compile has read.
    FindRootsOfCode(Arc<Footprint>),
    /// Tells by this preprocessed text whether the head of a C++ source should be precompiled.
    JudgeHead(String),
    /// Writes the footprint of a precompiled header's making to this file.
    KeepFootprint {
        path: String,
        footprint: Arc<Footprint>,
    },
    /// Reads the footprint in this file, and tells whether it still holds.
    RecallFootprint(String),
    /// Looks for a file that was read after a precompiled head, with the text of another in that head.
    /// GCC would take the two for the same `#pragma once` file.
    FindTwin {
        head: Arc<Footprint>,
        rest: Arc<Footprint>,
    },
    /// Ends the kept fork servers that are out of date, and lists the others.
    SurveyServers,
    StopServer(ServerId),
    /// Puts the device code into an object. It was compiled with the C text in the file `empty`.
    Embed {
        object: String,
        empty: String,
        full: String,
    },
    /// Lays out two versions of a preprocessed text alike, given the code that the first reaches.
    Align {
        versions: [String; 2],
        reachable: String,
        aligned: [String; 2],
    },
    /// Finds the share of each `#include` in this preprocessed text.
    WeighIncludes(String),
    /// Compares the files of these phases with those that plain nvcc kept in a directory.
    Compare {
        phases: Arc<Phases>,
        plain_dir: String,
    },
    /// Compares the cubins that two device links kept in their directories.
    CompareLinks {
        own_dir: String,
        plain_dir: String,
    },
    /// Compares the host code in two objects.
    CompareObjects {
        own: String,
        plain: String,
    },
    /// Renames each file into its place, and takes the digests of the action's outputs.
    Publish(Vec<Move>),
    /// Removes the private directory, and after a failure the action's outputs too.
    CleanUp {
        failed: bool,
    },
}

/// A result on its way into the cache.
#[derive(Debug, Clone)]
pub(crate) struct Storage<'a> {
    /// The step whose key it goes under, and whose outputs are stored.
    pub(crate) step: Arc<Step<'a>>,
    pub(crate) outcome: Outcome,
    /// The roots whose places the result is known to depend on. The cache finds others itself.
    pub(crate) ties: RootSet,
    /// Whether it replaces earlier results under this key, instead of joining them.
    pub(crate) replaces: bool,
}

/// An output that was written aside, and its place.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Move {
    pub(crate) from: String,
    pub(crate) to: String,
}

/// The result of a task.
#[derive(Debug)]
pub(crate) enum Answer {
    Done,
    /// The file's text, if it has any, and the fact that it had.
    Text(Option<String>, Arc<Footprint>),
    Ran(Outcome),
    /// The result from the cache, or why there is none.
    Restored(Result<Outcome, String>),
    Joined(Arc<Footprint>),
    /// There are none if a file has changed since it was read.
    ArchUses(Option<ArchUses>),
    BuiltIns(Result<Vec<BuiltIn>, Decline>),
    /// The summaries of the PTX and the stubs, unless the PTX cannot be retargeted.
    Retargeted(Option<Vec<Summary>>),
    Cuts(Vec<Cut>),
    /// The digest of each server's id, and the bytes that it holds.
    Servers(Vec<(Digest, u64)>),
    /// The summary of an object that has been changed in place.
    Rewritten(Result<Summary, Decline>),
    /// Why a shortcut cannot go on, if it cannot.
    Judged(Result<(), String>),
    Roots(RootSet),
    Symbols(Vec<String>),
    /// A footprint that holds, or why there is none.
    Recalled(Result<Arc<Footprint>, String>),
    Includes(Vec<(String, f64)>),
    Compared(Comparison),
    Published(Vec<Made>),
}
