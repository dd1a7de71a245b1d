//! The fork servers on this machine: their names, their labels, and whether they are up to date.

use std::io;

use cubuild_engine::{Group, RULES, Workplace, seal, unseal};
use cubuild_observe::{Observer, Server};
use cubuild_os::{Digest, Hasher, Stamp};
use cuda_model::Environment;

use crate::context::CompileContext;

const MAGIC: &[u8] = b"cubuild label 1\n";

/// Names a fork server among those of a project.
#[derive(Debug, Clone, Copy)]
pub(super) struct ServerId {
    /// The digest of its command and of the head that it has read.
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
            // Among peers, one may make way for itself by ending a server of another directory or lifetime.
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

/// Ends the project's kept servers that are out of date, and lists the others with their memory.
pub(super) fn survey(place: &Workplace<'_>) -> Vec<(Digest, u64)> {
    let examine = |server: Server| {
        let label = Label::of(&server)?;
        let is_edited = |(path, stamp): &(String, Option<Stamp>)| place.stamp(path) != *stamp;
        if label.headers.iter().any(is_edited) || place.changed_file(&label.groups).is_some() {
            server.stop();
            return None;
        }
        Some((label.id, label.memory))
    };
    Server::all(&prefix(place, Lifetime::Kept)).into_iter().filter_map(examine).collect()
}

/// How the names start of those servers that this build may use.
fn prefix(place: &Workplace<'_>, lifetime: Lifetime) -> String {
    let (settings, scope) = (place.settings(), scope(place, lifetime));
    match (lifetime, &settings.peers) {
        (Lifetime::Kept, _) => format!("{}{:.16}-", kept_prefix(&settings.env), scope.to_string()),
        (Lifetime::Peers, Some(peers)) => format!("{}-", peers.server_prefix()),
        _ => format!(
            "build-{}-",
            Hasher::default().add(scope).add(place.build_id().to_le_bytes()).finish()
        ),
    }
}

/// The digest of all that a server's state rests on besides its command, its head and its footprint.
pub(super) fn scope(place: &Workplace<'_>, lifetime: Lifetime) -> Digest {
    let mut scope = Hasher::default();
    scope.add(Observer::version()).add(RULES).add(place.cwd());
    scope.all(cubuild_observe::users_preload(&place.settings().env));
    // A front end settles at its start how it will print.
    scope.add(place.message_style());
    // Another container may share this one's sockets and have other files under the same paths.
    scope.all(std::fs::read_link("/proc/self/ns/mnt").ok().map(cubuild_os::path_text));
    scope.add([u8::from(lifetime == Lifetime::Kept)]).finish()
}
