//! Running a project's tests and programs, plainly or under sanitizers. It needs the feature `testing`.
//!
//! ```no_run
//! use cubuild::Manifest;
//! use cubuild::model::Environment;
//! use cubuild::testing::{Filter, Runner, Sanitizer, Sanitizers, TestOptions};
//!
//! let env: Environment = std::env::vars_os().collect();
//! let sanitizers = Sanitizers::new(&[Sanitizer::Address])?;
//! let config = sanitizers.config(env.clone());
//! let mut loaded = config.load(&Manifest::read("cubuild.toml")?)?;
//! sanitizers.instrument(&mut loaded)?;
//! let (plan, direct) = (loaded.plan()?, config.direct()?);
//!
//! let mut cases = plan.tests(&Filter::default(), &env)?;
//! let runner = Runner::new(&plan, sanitizers, Vec::new())?;
//! plan.build_tests(&mut cases, |goals| plan.build(&direct, goals, &mut |_| {}).map(|_| Vec::new()))?;
//! let report = plan.run_tests(&cases, &runner, &TestOptions::default(), &mut |_| {});
//! report.write_junit("results.xml".as_ref())?;
//! # Ok::<(), cubuild::Error>(())
//! ```

mod building;
mod catalog;
mod gpus;
mod junit;
mod process;
mod report;
mod runner;
mod sanitizers;
mod schedule;
mod verdict;

pub use self::catalog::{Filter, TestCase};
pub use self::report::{TestReport, TestResult};
pub use self::runner::{Invocation, Runner};
pub use self::sanitizers::{Sanitizer, Sanitizers};
pub use self::schedule::{TestEvent, TestOptions};
pub use self::verdict::{TestOutcome, Verdict};
