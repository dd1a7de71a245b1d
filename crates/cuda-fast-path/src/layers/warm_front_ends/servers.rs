//! The fork servers on this machine: their names, their labels, and whether they are up to date.

use std::collections::BTreeSet;
use std::io;

use cubuild_engine::{Group, RULES, Workplace, seal, unseal};
use cubuild_observe::{Observer, Server};
use cubuild_os::{Digest, Hasher, Stamp};
use cuda_model::Environment;
use nvcc_phases::FrontEnd;

use crate::context::CompileContext;

const MAGIC: &[u8] = b"cubuild label 1\n";

/// Names a fork server.
#[derive(Debug, Clone, Copy)]
pub(super) struct ServerId {
    /// The digest of its scope, of its command and of the head that it has read.
    pub(super) digest: Digest,
    pub(super) lifetime: Lifetime,
}

/// How long a fork server lives at most.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Lifetime {
    /// As long as the executor that starts it.
    Build,
    /// As long as that executor has peers.
    Peers,
    /// It outlives the build.
    Kept,
}

/// What a server has done, for whichever build uses it. The server itself holds it.
#[derive(Debug, Clone, Default)]
pub(super) struct Label {
    pub(super) id: Digest,
    /// The facts that its state rests on. They are part of the footprint of each of its forks.
    pub(super) groups: Vec<Group>,
    /// The headers whose preprocessed text it has read. Once one has changed, nobody will want it.
    pub(super) headers: Vec<(String, Option<Stamp>)>,
    /// When it started, by the clock that stamps files.
    pub(super) start: i64,
    pub(super) millis: u64,
    pub(super) memory: u64,
}

cubuild_os::stored!(Label { id, groups, headers, start, millis, memory });

impl Label {
    /// A server that has only just started has none yet.
    pub(super) fn of(server: &Server) -> Option<Self> {
        borsh::from_slice(unseal(MAGIC, &server.label().ok()?)?).ok()
    }

    pub(super) fn attach(&self, server: &Server) -> io::Result<()> {
        server.set_label(&seal(MAGIC, &[&borsh::to_vec(self)?]))
    }
}

/// Ends the warm front ends that builds with the same home directory as `env` have left running.
/// The result is their number.
pub fn stop_warm_front_ends(env: &Environment) -> usize {
    Server::all(&kept_prefix(env)).into_iter().map(Server::stop).count()
}

/// How the names of all servers start that outlive the builds of this home directory.
fn kept_prefix(env: &Environment) -> String {
    let home = Digest::of(env.get("HOME").unwrap_or_default().as_bytes());
    format!("kept-{:.8}-", home.to_string())
}

impl ServerId {
    pub(super) fn name(self, place: &Workplace<'_>) -> String {
        format!("{}{}", prefix(place, self.lifetime), self.digest)
    }

    pub(super) async fn stop(self, context: &CompileContext<'_>) {
        let stop = move |place: &Workplace<'_>| {
            let (settings, digest) = (place.settings(), self.digest.to_string());
            // Among peers, one may make way for itself by ending a server of another lifetime.
            let peers = settings.peers.iter().filter(|_| self.lifetime != Lifetime::Build);
            let prefixes = peers
                .flat_map(|peers| [peers.server_prefix().to_owned(), kept_prefix(&settings.env)]);
            let elsewhere = prefixes.flat_map(|prefix| Server::all(&prefix));
            let elsewhere = elsewhere.filter(|server| server.name().ends_with(&digest));
            Server::find(&self.name(place)).into_iter().chain(elsewhere).for_each(Server::stop);
            Ok(())
        };
        context.compute("stop a server", stop).await
    }
}

/// The servers that earlier builds have left.
#[derive(Debug, Clone, Default)]
pub(super) struct Kept {
    /// Those that are up to date, each with its memory.
    pub(super) running: Vec<(Digest, u64)>,
    /// The files whose changes have ended the others.
    pub(super) changed_files: BTreeSet<String>,
}

/// Lists the user's kept servers, which share one budget of memory, and ends those that are out of date.
pub(super) fn survey(place: &Workplace<'_>) -> Kept {
    let mut kept = Kept::default();
    for server in Server::all(&prefix(place, Lifetime::Kept)) {
        let Some(label) = Label::of(&server) else { continue };
        let edited = label.headers.into_iter().find(|(path, stamp)| place.stamp(path) != *stamp);
        match edited.map(|(path, _)| path).or_else(|| place.changed_file(&label.groups)) {
            Some(path) => {
                server.stop();
                kept.changed_files.insert(path);
            }
            None => kept.running.push((label.id, label.memory)),
        }
    }
    kept
}

/// How the names start of those servers that this build may use.
fn prefix(place: &Workplace<'_>, lifetime: Lifetime) -> String {
    match (lifetime, &place.settings().peers) {
        (Lifetime::Kept, _) => kept_prefix(&place.settings().env),
        (Lifetime::Peers, Some(peers)) => format!("{}-", peers.server_prefix()),
        _ => format!("build-{:016x}-", place.build_id()),
    }
}

/// The digest of all that the state of a server of `front_end` rests on, besides its command, its head and its footprint.
pub(super) fn scope(place: &Workplace<'_>, lifetime: Lifetime, front_end: &FrontEnd) -> Digest {
    let mut scope = Hasher::default();
    scope.add(Observer::version()).add(RULES).all((!front_end.is_movable()).then(|| place.cwd()));
    scope.all(cubuild_observe::users_preload(&place.settings().env));
    // A front end settles at its start how it will print.
    scope.add(place.message_style());
    // Another container may share this one's sockets and have other files under the same paths.
    scope.all(std::fs::read_link("/proc/self/ns/mnt").ok().map(cubuild_os::path_text));
    scope.add([u8::from(lifetime == Lifetime::Kept)]).finish()
}
