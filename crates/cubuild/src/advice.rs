//! The setting that mends a failure, where the tool's own words leave only one likely.

use cuda_model::BuildError;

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
    let mut missing = output.split("undefined reference to `").skip(1);
    let library = missing.find_map(|symbol| {
        let of_driver =
            symbol.strip_prefix("cu").is_some_and(|rest| rest.starts_with(char::is_uppercase));
        let known = SYMBOLS.iter().find(|(start, _)| symbol.starts_with(start));
        known.map(|(_, name)| *name).or(of_driver.then_some("cuda_driver"))
    })?;
    Some(format!("`cuda::{library}` may be missing from `deps`"))
}
