//! What free-form flags for nvcc say about things that the planner decides too.

/// Options that are read here or whose value looks like one, by short and long name.
const WITH_VALUE: [(&str, &str); 12] = [
    ("-arch", "--gpu-architecture"),
    ("-code", "--gpu-code"),
    ("-gencode", "--generate-code"),
    ("-rdc", "--relocatable-device-code"),
    ("-Xcompiler", "--compiler-options"),
    ("-Xptxas", "--ptxas-options"),
    ("-Xcicc", "--cicc-options"),
    ("-Xcudafe", "--cudafe-options"),
    ("-Xnvlink", "--nvlink-options"),
    ("-Xlinker", "--linker-options"),
    ("-Xfatbin", "--fatbin-options"),
    ("-O", "--optimize"),
];

/// Each option with its value, however it was spelled.
pub(super) struct UserFlags<'a>(Vec<(&'a str, &'a str)>);

impl<'a> UserFlags<'a> {
    pub(super) fn new(flags: impl IntoIterator<Item = &'a String>) -> Self {
        let (mut flags, mut options) = (flags.into_iter().map(String::as_str), Vec::new());
        while let Some(flag) = flags.next() {
            let (name, joined) =
                flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)));
            options.push(
                match WITH_VALUE.iter().find(|(short, long)| name == *short || name == *long) {
                    Some((short, _)) => {
                        (*short, joined.or_else(|| flags.next()).unwrap_or_default())
                    }
                    None => (flag, ""),
                },
            );
        }
        Self(options)
    }

    /// The flags that choose architectures.
    pub(super) fn architectures(&self) -> Vec<String> {
        let chosen =
            self.0.iter().filter(|(name, _)| ["-arch", "-code", "-gencode"].contains(name));
        chosen.map(|(name, value)| format!("{name}={value}")).collect()
    }

    pub(super) fn relocatable(&self) -> bool {
        self.0.iter().rfind(|(name, _)| *name == "-rdc").is_some_and(|(_, value)| *value == "true")
    }

    pub(super) fn device_debug(&self) -> bool {
        self.0.iter().any(|(name, _)| ["-G", "--device-debug"].contains(name))
    }

    /// Whether they say how far host code is optimised.
    pub(super) fn sets_level(&self) -> bool {
        self.0.iter().any(|(name, value)| match *name {
            "-Xcompiler" => value.split([',', ' ', '"', '\'']).any(is_level),
            _ => is_level(name),
        })
    }
}

/// `-Ofc` is nvcc's option for device code.
pub(super) fn is_level(flag: &str) -> bool {
    flag.starts_with("-O") && !flag.starts_with("-Ofc")
}
