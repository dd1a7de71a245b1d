//! Cache hits for a whole compile, which need no preprocessing.
//!
//! The command and the source lead to a list of earlier footprints. If the file system still
//! matches one of them, its object is the result.

use std::path::Path;
use std::sync::Arc;

use cubuild_os::{Digest, Hasher};
use nvcc_phases::Invocation;

use crate::Cache;
use crate::footprint::{Checked, Footprint, Group, Search};
use crate::freshness::add_env;
use crate::job::Job;
use crate::perform::Ran;

/// Footprints kept for one command and source, as for several branches with other headers.
const KEPT: usize = 12;

/// With these, a tool reads or writes files that no dependency file lists, or depends on the machine.
const UNCACHEABLE: [&str; 24] = [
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
    /// The key for any checkout, if the command allows one, and the key for this one.
    keys: (Option<Digest>, Digest),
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
                || arg.ends_with("=native")
                || hidden_file(arg)
        };
        if let Some(flag) = args.iter().chain(host_args).find(blocks) {
            job.explain(format!("not cached, because of `{flag}`"));
            return None;
        }
        let mut hasher = Hasher::default();
        hasher.add("whole file").add(job.facts.tools).all(roots.hide_args(&args));
        hasher.all(job.action.write_files.iter().map(|(_, text)| roots.hide(text)));
        for input in &job.facts.inputs {
            hasher.all(input);
        }
        add_env(&mut hasher, job.action);
        if hints.nvcc {
            hasher.add(&hints.identity).add([u8::from(hints.share_ptx)]);
        }
        // Without this flag `__FILE__` has the root, and code may compute with it unseen.
        let anywhere = host_args
            .contains(&format!("-fmacro-prefix-map={}/=", job.cwd()))
            .then(|| hasher.finish());
        Some(Self {
            job,
            cache,
            keys: (anywhere, hasher.all(roots.dirs()).add(job.cwd()).finish()),
        })
    }

    /// Writes the object from the cache, and returns its footprint and its diagnostics.
    pub(crate) fn restore(&self, search: &Search, object: &str) -> Option<(Footprint, String)> {
        let (roots, search) = (&self.job.build.roots, Arc::new(search.clone()));
        let mut miss = None;
        for (groups, result) in
            self.keys.0.into_iter().chain([self.keys.1]).flat_map(|key| self.listed(key))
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
        let key =
            self.keys.0.filter(|_| ran.portable && !roots.appear_in(&bytes)).unwrap_or(self.keys.1);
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
        if let Ok(encoded) = postcard::to_stdvec(&listed) {
            self.cache.put(key, &[encoded]);
        }
    }

    fn listed(&self, key: Digest) -> Listed {
        self.cache
            .get(key)
            .and_then(|parts| postcard::from_bytes(parts.first()?).ok())
            .unwrap_or_default()
    }
}
