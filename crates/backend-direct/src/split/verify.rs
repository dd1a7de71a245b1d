//! The same compile again by plain nvcc, to compare the device code.

use std::path::Path;

use cuda_model::{BuildError, Event};
use nvcc_phases::Invocation;

use super::Split;
use crate::job::{Step, Stop};

impl Split<'_> {
    pub(super) fn verify(&self, invocation: &Invocation) -> Result<(), Stop> {
        let job = self.job;
        let plain = format!("{}/plain", self.work);
        let dir = job.path(&plain);
        std::fs::create_dir_all(&dir).map_err(BuildError::io("create", &dir))?;
        let args = invocation.keeping(&plain);
        let exit = job.run(&Step {
            args: &args,
            env: &job.env,
            phase: "nvcc",
            arch: None,
            ahead: 100,
            stdout: None,
        })?;
        let comparison =
            exit.success().then(|| nvcc_phases::compare(self.phases, Path::new(job.cwd()), &dir));
        let difference =
            match comparison.transpose().map_err(BuildError::io("compare the files in", &dir))? {
                Some(comparison) if comparison.differences.is_empty() => {
                    let verdict = format!(
                        "{}: verified, {} files equal plain nvcc's",
                        job.action.description, comparison.compared
                    );
                    (job.events)(Event::Notice(verdict));
                    return Ok(());
                }
                Some(comparison) => format!(
                    "the fast path and plain nvcc differ in {}\n",
                    comparison.differences.join(", ")
                ),
                None => format!("plain nvcc fails where the fast path does not:\n{}", exit.output),
            };
        let mut failure = job.failure(1, difference);
        failure.notes.push("set `share-ptx = false` for this file, or build with `--no-split`, and please report it".to_owned());
        Err(Stop::Failed(failure))
    }
}
