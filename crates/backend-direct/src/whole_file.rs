//! Cache hits for a whole compile, which need no preprocessing.
//!
//! The command and the source lead to a list of earlier footprints. If the file system still
//! matches one of them, its object is the result.

use std::path::Path;
use std::sync::Arc;

use cubuild_os::{Digest, Hasher};
use cuda_model::FilePath;
use nvcc_phases::Invocation;

use crate::Cache;
use crate::footprint::{Checked, Footprint, Group, Search};
use crate::freshness::env_digest;
use crate::job::Job;
use crate::perform::Ran;

/// Footprints kept for one command and source, as for several branches with other headers.
const KEPT: usize = 12;

/// With these, a tool reads or writes files that no dependency file lists, or depends on the machine.
const UNCACHEABLE: &[&str] = &[
    "--save-temps",
    "-aux-info",
    "-fsave-optimization-record",
    "-Wa,-a",
    "-fsanitize-coverage-",
    "-fxray-",
    "-fdiagnostics-format",
    "-MJ",
    "--coverage",
    "-coverage",
    "-ftest-coverage",
    "-fprofile",
    "-fauto-profile",
    "-fbranch-probabilities",
    "-gsplit-dwarf",
    "-save-temps",
    "-fstack-usage",
    "-fdump",
    "-fopt-info",
    "-ftime-",
    "-fplugin",
    "-specs",
    "--specs",
    "-fmodule",
    "-B",
    "-fsanitize-ignorelist",
    "-fsanitize-blacklist",
    "-fcallgraph",
    "-include-pch",
    "-src-in-ptx",
    "--source-in-ptx",
    "/Zi",
];

pub(crate) struct WholeFile<'a> {
    job: &'a Job<'a>,
    cache: &'a Cache,
    /// Of the command and its inputs, without the paths of this checkout.
    command: Digest,
    /// Whether the command allows a result to serve other checkouts.
    portable: bool,
}

type Listed = Vec<(Vec<Group>, Digest)>;

impl<'a> WholeFile<'a> {
    /// The cache's place for a compile, if it may have one.
    pub(crate) fn new(
        job: &'a Job<'a>,
        invocation: Option<&Invocation>,
        host_args: &[String],
    ) -> Option<Self> {
        let (cache, roots, hints) = (job.cache()?, &job.build.roots, job.action.compile.as_ref()?);
        let args = invocation.map_or_else(|| job.action.args.clone(), Invocation::args);
        let hidden_file = |arg: &str| arg.starts_with('@') && job.action.write_files.is_empty();
        let blocks = |arg: &&String| {
            UNCACHEABLE.iter().any(|start| arg.starts_with(start))
                || arg.rsplit('=').next() == Some("native")
                || hidden_file(arg)
        };
        // Behind nvcc, these make the host compiler write a dependency file of its own.
        let second_depfile = host_args
            .iter()
            .filter(|_| hints.nvcc)
            .find(|arg| arg.starts_with("-M") || arg.starts_with("-Wp,-M"));
        if let Some(flag) = args.iter().chain(host_args).find(blocks).or(second_depfile) {
            job.explain(format!("not cached, because of `{flag}`"));
            return None;
        }
        // Without this flag `__FILE__` has the root, and code may compute with it unseen.
        let mapping = format!("-fmacro-prefix-map={}/=", job.cwd());
        let portable = host_args.contains(&mapping);
        // How it is quoted for nvcc depends on the root.
        let quoted = cuda_arch::escape::host_flag(&mapping, job.build.graph.platform.shell()).ok();
        let args: Vec<String> = args
            .into_iter()
            .map(|arg| if Some(&arg) == quoted.as_ref() { mapping.clone() } else { arg })
            .collect();
        let mut hasher = Hasher::default();
        hasher.add("whole file").add(job.facts.tools).all(roots.hide_args(&args));
        hasher.all(job.action.write_files.iter().map(|(_, text)| roots.hide(text)));
        for input in &job.facts.inputs {
            hasher.all(input);
        }
        hasher.add(env_digest(job.action));
        if hints.nvcc {
            hasher.add(&hints.identity).add([u8::from(hints.share_ptx)]);
        }
        Some(Self { job, cache, command: hasher.finish(), portable })
    }

    /// The key of results that hold for any checkout or this one, and any build directory or this one.
    fn key(&self, any_root: bool, any_build_dir: bool) -> Digest {
        let layout = &self.job.build.graph.layout;
        let root = (!(any_root && self.portable)).then(|| layout.root());
        let build_dir = (!any_build_dir).then(|| layout.argument(&FilePath::build(".")));
        Hasher::default().add(self.command).all(root).all(build_dir).finish()
    }

    /// Writes the object from the cache, and returns its footprint and its diagnostics.
    pub(crate) fn restore(&self, search: &Search, object: &str) -> Option<(Footprint, String)> {
        let (roots, search) = (&self.job.build.roots, Arc::new(search.clone()));
        let mut miss = None;
        let scopes = [(false, true), (false, false), (true, true), (true, false)]
            .into_iter()
            .filter(|(any_root, _)| self.portable || !any_root);
        for (groups, result) in scopes
            .flat_map(|(any_root, any_build_dir)| self.listed(self.key(any_root, any_build_dir)))
        {
            let groups = groups
                .iter()
                .map(|group| Arc::new(group.relocated(|dir| roots.restore(dir))))
                .collect();
            let footprint = Footprint { search: search.clone(), groups };
            if let Some(reason) =
                footprint.difference(self.job.build.files, &mut Checked::default())
            {
                miss.get_or_insert(reason.to_string());
            } else if let Some([bytes, output]) = self.cache.get(result).as_deref()
                && cubuild_os::write_atomically(Path::new(object), bytes).is_ok()
            {
                return Some((footprint, roots.restore(&String::from_utf8_lossy(output))));
            }
        }
        let cause = miss
            .unwrap_or_else(|| "the cache has no result for this source and command".to_owned());
        self.job.explain(format!("no whole-file hit: {cause}"));
        None
    }

    pub(crate) fn store(&self, footprint: &Footprint, ran: &Ran, object: &str) {
        let roots = &self.job.build.roots;
        let Ok(bytes) = std::fs::read(object) else { return };
        let build_dir = self.job.build.graph.layout.build_dir();
        let generated = footprint.paths().any(|path| path.starts_with(build_dir));
        let key = self.key(
            ran.portable && !roots.appear_in(&bytes),
            !generated && !roots.build_dir_appears_in(&bytes),
        );
        let parts = [bytes, roots.hide(&ran.output).into_bytes()];
        let result =
            Hasher::default().add("object").all(parts.iter().map(|part| Digest::of(part))).finish();
        self.cache.put(result, &parts);

        let groups: Vec<Group> =
            footprint.groups.iter().map(|group| group.relocated(|dir| roots.hide(dir))).collect();
        let mut listed = self.listed(key);
        listed.retain(|(other, _)| *other != groups);
        listed.insert(0, (groups, result));
        listed.truncate(KEPT);
        if let Ok(encoded) = borsh::to_vec(&listed) {
            self.cache.put(key, &[encoded]);
        }
    }

    fn listed(&self, key: Digest) -> Listed {
        self.cache
            .get(key)
            .and_then(|parts| borsh::from_slice(parts.first()?).ok())
            .unwrap_or_default()
    }
}
