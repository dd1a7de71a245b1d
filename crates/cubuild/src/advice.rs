//! The setting that mends a failure, where the tool's own words leave only one likely.

use cuda_model::BuildError;
use cuda_toolchain::Found;

/// How the symbols of a library start, and its name in `deps`.
const SYMBOLS: [(&str, &str); 9] = [
    ("cublasLt", "cublasLt"),
    ("cublas", "cublas"),
    ("cudnn", "cudnn"),
    ("cufft", "cufft"),
    ("curand", "curand"),
    ("cusolver", "cusolver"),
    ("cusparse", "cusparse"),
    ("nccl", "nccl"),
    ("nvrtc", "nvrtc"),
];

pub(crate) fn advise(mut error: BuildError) -> BuildError {
    if let BuildError::Failed(failures) = &mut error {
        failures.iter_mut().for_each(|failure| failure.notes.extend(advice(&failure.output)));
    }
    error
}

fn advice(output: &str) -> Option<String> {
    if output.contains("Unresolved extern function") {
        return Some(
            "if that device function is in another file, set `separable = true` for both"
                .to_owned(),
        );
    }
    if output.contains("cannot find -lcudart") {
        return Some(
            "remove `cudart` from `libs`: CUDA code gets the runtime that `runtime` names, and other code gets \
             it from `deps = [\"cuda::cudart\"]`"
                .to_owned(),
        );
    }
    let not_found = output.split("cannot find -l").skip(1).find_map(|rest| {
        let name = rest.split([':', '\n', ' ']).next()?;
        let name = format!("cuda::{}", if name == "cuda" { "cuda_driver" } else { name });
        (!Found::is_misspelled(&name)).then_some(name)
    });
    if let Some(name) = not_found {
        return Some(format!(
            "for a library of the toolkit, write `{name}` in `deps`, not in `libs`"
        ));
    }
    if undefined(output).any(|symbol| symbol.starts_with("__cudaRegisterLinkedBinary")) {
        return Some(
            "a library holds relocatable device code; set `device-link = true` on this target"
                .to_owned(),
        );
    }
    if undefined(output).any(|symbol| symbol.trim_start_matches('_').starts_with("cuda")) {
        return Some(
            "`cuda::cudart_static` or `cuda::cudart` may be missing from `deps`".to_owned(),
        );
    }
    let mut missing = undefined(output);
    let library = missing.find_map(|symbol| {
        let of_driver =
            symbol.strip_prefix("cu").is_some_and(|rest| rest.starts_with(char::is_uppercase));
        let known = SYMBOLS.iter().find(|(start, _)| symbol.starts_with(start));
        known.map(|(_, name)| *name).or(of_driver.then_some("cuda_driver"))
    })?;
    Some(format!("`cuda::{library}` may be missing from `deps`"))
}

/// The text from each symbol on that GNU ld or lld could not find.
fn undefined(output: &str) -> impl Iterator<Item = &str> {
    let by_lld = output.split("undefined symbol: ").skip(1);
    output.split("undefined reference to `").skip(1).chain(by_lld)
}
