use std::process::ExitCode;

use cudarc::driver::{CudaContext, DriverError, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;

include!(concat!(env!("OUT_DIR"), "/cubuild.rs"));

fn main() -> Result<ExitCode, DriverError> {
    // SAFETY: this only tries to load NVIDIA's driver, without which any other call would panic.
    let has_driver = unsafe { cudarc::driver::sys::is_culib_present() };
    let Some(context) = has_driver.then(|| CudaContext::new(0).ok()).flatten() else {
        println!("launch: no GPU is available, so nothing was computed");
        return Ok(ExitCode::SUCCESS);
    };
    let square =
        context.load_module(Ptx::from_binary(kernels::SQUARE.to_vec()))?.load_function("square")?;
    let stream = context.default_stream();
    let numbers: Vec<i32> = (0..100).collect();
    let mut values = stream.clone_htod(&numbers)?;
    let config = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (100, 1, 1), shared_mem_bytes: 0 };
    // SAFETY: the kernel takes one pointer, and has one element for each thread.
    unsafe { stream.launch_builder(&square).arg(&mut values).launch(config) }?;

    let right = stream.clone_dtoh(&values)?.into_iter().eq(numbers.iter().map(|n| n * n));
    println!(
        "launch: 100 squares from a fatbin for {CUDA_ARCHITECTURES:?}, {}",
        if right { "correct" } else { "WRONG" }
    );
    Ok(ExitCode::from(u8::from(!right)))
}
