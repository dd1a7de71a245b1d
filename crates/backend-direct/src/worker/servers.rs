//! The fork servers on this machine: their names, their labels, and whether they are up to date.

use std::io;

use cubuild_observe::{Observer, Server};
use cubuild_os::{Digest, Hasher, Stamp};
use cuda_model::Environment;

use super::workplace::Machine;
use crate::cache::{seal, unseal};
use crate::footprint::Group;
use crate::step::{Lifetime, ServerId};

const MAGIC: &[u8] = b"cubuild label 1\n";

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

    /// A file that is no longer as the server found it.
    pub(super) fn changed_file(&self, machine: &Machine<'_>) -> Option<String> {
        let difference = self.groups.iter().find_map(|group| machine.world().difference(group));
        difference.map(|difference| difference.path)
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

pub(super) fn name(machine: &Machine<'_>, id: ServerId) -> String {
    format!("{}{}", prefix(machine, id.lifetime), id.digest)
}

pub(super) fn stop(machine: &Machine<'_>, id: ServerId) {
    let (env, digest) = (&machine.options.env, id.digest.to_string());
    // Among launches, one may make way for itself by ending a server of another directory or lifetime.
    let elsewhere = machine.options.group().filter(|_| id.lifetime != Lifetime::Build).into_iter();
    let elsewhere =
        elsewhere.flat_map(|group| [group.server_prefix().to_owned(), kept_prefix(env)]);
    let elsewhere = elsewhere.flat_map(|prefix| Server::all(&prefix));
    let found = Server::find(&name(machine, id)).into_iter();
    found.chain(elsewhere.filter(|server| server.name().ends_with(&digest))).for_each(Server::stop);
}

/// Ends the project's kept servers that are out of date, and lists the others with their memory.
pub(super) fn survey(machine: &Machine<'_>) -> Vec<(Digest, u64)> {
    let examine = |server: Server| {
        let label = Label::of(&server)?;
        let is_edited =
            |(path, stamp): &(String, Option<Stamp>)| machine.files.stamp(path) != *stamp;
        if label.headers.iter().any(is_edited) || label.changed_file(machine).is_some() {
            server.stop();
            return None;
        }
        Some((label.id, label.memory))
    };
    Server::all(&prefix(machine, Lifetime::Kept)).into_iter().filter_map(examine).collect()
}

/// How the names start of those servers that this build may use.
fn prefix(machine: &Machine<'_>, lifetime: Lifetime) -> String {
    let (options, scope) = (machine.options, scope_of_servers(machine));
    match (lifetime, options.group()) {
        (Lifetime::Kept, _) => format!("{}{:.16}-", kept_prefix(&options.env), scope.to_string()),
        (Lifetime::Group, Some(group)) => format!("{}-", group.server_prefix()),
        _ => format!(
            "build-{}-",
            Hasher::default().add(scope).add(machine.nonce.to_le_bytes()).finish()
        ),
    }
}

/// The digest of all that a server's state rests on besides its command, its head and its footprint.
pub(crate) fn scope_of_servers(machine: &Machine<'_>) -> Digest {
    let env = &machine.options.env;
    let mut scope = Hasher::default();
    scope.add(Observer::version()).add(crate::key::RULES).add(machine.graph.layout.root());
    scope.all(cubuild_observe::users_preload(env));
    // A front end settles at its start how it will print.
    scope.add(machine.message_style());
    // Another container may share this one's sockets and have other files under the same paths.
    scope.all(std::fs::read_link("/proc/self/ns/mnt").ok().map(cubuild_os::path_text));
    scope.add([u8::from(machine.options.keep_warm)]).finish()
}
