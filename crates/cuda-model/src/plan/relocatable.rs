//! Device code that needs a device link, and what that link must know of its compiles.
//!
//! Plain nvcc compiles and links in one command, so users give it all their flags in one list. Here
//! each flag goes to the steps that the table of nvcc's options names for it.

use cuda_arch::nvcc::{Argument, Arguments, Handling, Steps};
use cuda_arch::{ArchSet, Error, Flags, escape};

use super::options::PlanOptions;

/// Options of the device link that the planner gives it itself, or that it must not get. Warnings
/// of nvlink, such as one on the stack of a recursive function, cannot be mended in a source.
const NOT_FOR_THE_DEVICE_LINK: [&str; 7] =
    ["-o", "-optf", "-ccbin", "-l", "-L", "-cudadevrt", "-Werror"];

/// How some relocatable device code was compiled.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Relocatable {
    pub(super) architectures: ArchSet,
    pub(super) flags: DeviceLinkFlags,
}

/// The flags of a compile that the device link of its object needs too.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct DeviceLinkFlags {
    /// The user's flags that choose architectures.
    pub(super) architectures: Vec<String>,
    pub(super) device_debug: bool,
    pub(super) lto: bool,
    /// The flags that every device link needs.
    pub(super) always: Vec<String>,
    /// The flags for generating machine code, which LTO leaves to the link.
    pub(super) under_lto: Vec<String>,
}

impl DeviceLinkFlags {
    /// Picks them from the flags for nvcc and for ptxas.
    pub(super) fn new(options: &PlanOptions, flags: &Flags) -> Result<Self, Error> {
        let user = options.read_nvcc_flags(ptxas_flags(flags)?.iter().chain(&flags.cuda));
        let mut always = for_device_link(&user, |steps| steps.compile && steps.device_link);
        always.retain(|flag| !matches!(flag.as_str(), "-G" | "--device-debug"));
        let under_lto =
            for_device_link(&user, |steps| steps.compile && steps.lto_link && !steps.device_link);
        Ok(Self { device_debug: user.has("-G"), always, under_lto, ..Self::default() })
    }
}

/// The flags for ptxas, as arguments of nvcc.
pub(super) fn ptxas_flags(flags: &Flags) -> Result<Vec<String>, Error> {
    flags.ptxas.iter().map(|flag| escape::ptxas_flag(flag)).collect()
}

/// The user's flags that a device link can take, of the options whose steps are `wanted`.
pub(super) fn for_device_link(user: &Arguments, wanted: impl Fn(Steps) -> bool) -> Vec<String> {
    let is_for_link = |flag: &&Argument| {
        flag.handling() == Handling::Keyed
            && flag.option.is_some_and(|option| wanted(option.steps))
            && !NOT_FOR_THE_DEVICE_LINK.contains(&flag.name())
            && !flag.chooses_architectures()
            && !flag.asks_for_lto()
    };
    user.iter().filter(is_for_link).flat_map(|flag| flag.spelled.clone()).collect()
}
