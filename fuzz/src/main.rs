//! The fuzz targets, in one program. `FUZZ_TARGET` chooses. No input may panic, hang or break a rule.

#![no_main]

use std::sync::LazyLock;

use cubuild::arch::{Arch, Gpus, Request, Support, Supports, Version, VersionReq};
use nvcc_phases::{ArchUses, Invocation, Phases, Preprocessed};

static TARGET: LazyLock<fn(&[u8])> =
    LazyLock::new(|| match std::env::var("FUZZ_TARGET").as_deref() {
        Ok("architectures") => architectures,
        Ok("depfile") => cubuild_engine::fuzzing::depfile,
        Ok("dry-run") => dry_run,
        Ok("command") => command,
        Ok("state") => cubuild_engine::fuzzing::state,
        Ok("source") => source,
        Ok("pruning") => pruning,
        Ok("binary") => |bytes| drop(cuda_kernels::inspect(bytes)),
        Ok("kernels") => kernels,
        Ok("output") => cuda_fast_path::fuzz_output,
        Ok("manifest") => manifest,
        Ok("template") => |bytes| {
            let template = cubuild::model::Template::default().value("A", "@A@").value("B", 0);
            drop(template.fill_bytes(bytes));
        },
        Ok("lock-file") => cubuild_fetch::fuzzing::lock_file,
        Ok("archive") => cubuild_fetch::fuzzing::archive,
        Ok("remote-file") => cubuild_remote::fuzz,
        Ok("remote-entry") => cubuild_engine::fuzzing::remote_entry,
        Ok("observer-log") => cubuild_observe::fuzz,
        Ok("cmake-answer") => |bytes| cuda_toolchain::fuzz(bytes, &FOUND.toolchain),
        Ok("ptx") => cuda_emulator::fuzz,
        other => panic!("FUZZ_TARGET names no target: {other:?}"),
    });

static FOUND: LazyLock<cuda_toolchain::Found> =
    LazyLock::new(|| cuda_toolchain::Query::new(std::env::vars_os().collect()).find().unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));

/// A request, and after a line break what a file supports.
fn architectures(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let (request, supports) = text.split_once('\n').unwrap_or((&text, ""));
    let version = Version::new(13, 0, 88);
    drop(request.parse::<VersionReq>().map(|wanted| wanted.matches(version)));
    let toolkit = Support::new(
        version,
        [75, 80, 86, 87, 90, 100, 103, 110, 120, 121].map(Arch::new),
        Arch::new(75),
    );
    let resolve = |text: &str| {
        Some(
            text.parse::<Request>()
                .ok()?
                .resolve(&toolkit, &Gpus::Found(vec![Arch::new(89)]))
                .ok()?
                .set,
        )
    };
    let supports = supports.parse::<Supports>();
    let Some(set) = resolve(request) else { return };
    assert_eq!(resolve(&set.to_string()).as_ref(), Some(&set));
    if let Ok(supports) = supports {
        let asked = |arch: Arch| set.iter().any(|(other, _)| other.number() == arch.number());
        assert!(
            supports
                .restrict(&set)
                .iter()
                .chain(supports.prefer_specific(&set).iter())
                .all(|(arch, _)| asked(arch))
        );
    }
}

/// The output of `nvcc --dryrun --keep --keep-dir work -c k.cu -o k.o`.
fn dry_run(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let invocation =
        Invocation::parse(&["nvcc", "-c", "k.cu", "-o", "k.o"].map(str::to_owned), &mut |_| None)
            .unwrap();
    let Ok(phases) = Phases::parse(&text, &invocation, "work", "identity", "k.cu", &[]) else {
        return;
    };
    phases.keeps_lines();
    for device in &phases.devices {
        assert!(
            device.cicc.inputs == device.preprocess.outputs
                && device.ptxas.iter().all(|phase| phase.inputs == [device.ptx()])
        );
        drop((
            device.sharing_key(),
            device.derive_output(&phases.devices[0], 1, &text),
            nvcc_phases::Probe::phase(device, "probe"),
        ));
        ArchUses::of_command(device).alike(device, &phases.devices[0]);
    }
}

/// A binary, or what nvdisasm has printed.
fn kernels(bytes: &[u8]) {
    for kernel in cuda_kernels::kernels(bytes).unwrap_or_default() {
        let occupancy =
            kernel.occupancy(cuda_kernels::Launch { block_size: 100, dynamic_shared: 0 });
        assert!(occupancy.is_none_or(|own| own.fraction <= 1.0) && kernel.matches("*"));
    }
    cuda_kernels::ptx_texts(bytes)
        .for_each(|(_, text)| drop(cuda_kernels::ptx_listing(&text, "_Z1kPf")));
    drop(cuda_kernels::sass_listing(&String::from_utf8_lossy(bytes), "_Z1kPf"));
}

/// One argument a line.
fn command(bytes: &[u8]) {
    let args: Vec<String> = String::from_utf8_lossy(bytes).lines().map(str::to_owned).collect();
    // Each options file holds its own name, which may be more options.
    let parse = |args: &[String]| Invocation::parse(args, &mut |name| Some(name.to_owned()));
    cubuild_launch::fuzz(&args);
    let Ok(invocation) = parse(&args) else { return };
    drop((invocation.host_args(), invocation.dry_run("work")));
    let again = parse(&invocation.args(&[])).map(|again| again.words_for_key());
    assert_eq!(again, Ok(invocation.words_for_key()));
}

/// A header, a preprocessed file, cicc's list of device code, or a compiler's messages.
fn source(bytes: &[u8]) {
    nvcc_phases::has_only_directives(bytes);
    ArchUses::scan(bytes).escapes();
    let text = String::from_utf8_lossy(bytes);
    drop((
        Preprocessed::read(bytes, &str::to_owned),
        nvcc_phases::reached_built_ins(&text),
        nvcc_phases::Probe::new(&[None]).digests(&text),
    ));
    if let Some(ptx) = nvcc_phases::Ptx::parse(&text) {
        drop(nvcc_phases::why_kernel_cannot_stand_alone(&ptx, &text));
        assert!(ptx.without_unused_data().len() <= text.len());
    }
    assert!(nvcc_phases::without_repeats(&text).len() <= text.len());
}

/// Preprocessed C++, of which all but the main file is a library's. No line may be lost.
fn pruning(bytes: &[u8]) {
    use cxx_prune::{Gate, Options, Origin, Reader, Selection};
    let lines = |text: &[u8]| text.iter().filter(|byte| **byte == b'\n').count();
    for reader in [Reader::Cxx, Reader::CudaHost, Reader::CudaDevice] {
        let options = Options {
            reader,
            has_debug_information: false,
            lists_device_names: true,
            least_loss: 0,
        };
        if let Ok(pruned) = cxx_prune::prune(bytes, options, |_, _| Origin::Library) {
            assert_eq!(lines(&pruned.text), lines(bytes));
        }
    }
    if let Ok(outline) = cxx_prune::outline(bytes, Gate::ById, |_, _| Origin::User) {
        assert_eq!(lines(&outline.text), lines(bytes));
    }
    drop(cxx_prune::select(bytes, Selection { symbol: "k", id: Some(1), is_early: false }));
}

/// It is evaluated and planned in the working directory, with the toolkit of the environment.
fn manifest(bytes: &[u8]) {
    // These would read outside the directory, or start other programs.
    let text = String::from_utf8_lossy(bytes);
    let outside = ["/", "\\", "..", "env", "cuda."];
    let programs = ["pkg", "python", "torch", "mpi", "cmake", "git", "url", "check", "folder"];
    if (outside.iter().chain(&programs)).any(|word| text.to_lowercase().contains(word)) {
        return;
    }
    std::fs::write("cubuild.toml", bytes).unwrap();
    let config = cubuild::Config::new(std::env::vars_os().collect())
        .architectures("80".parse().unwrap(), "the fuzzer");
    let Ok(plan) =
        cubuild::Manifest::read("cubuild.toml").and_then(|manifest| config.load(&manifest)?.plan())
    else {
        return;
    };
    for output in plan.graph.actions.iter().flat_map(|action| &action.outputs) {
        assert!(plan.graph.layout.absolute(output).starts_with(plan.graph.layout.build_dir()));
    }
}
