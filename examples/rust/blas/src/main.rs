use std::process::ExitCode;

unsafe extern "C" {
    safe fn gpu_count() -> i32;
    safe fn vector_length(n: i32) -> f32;
}

fn main() -> ExitCode {
    if gpu_count() == 0 {
        println!("blas: no GPU is available, so nothing was computed");
        return ExitCode::SUCCESS;
    }
    let length = vector_length(200);
    let right = (length - 50.0).abs() < 1e-3;
    println!(
        "blas: the length of 100 pairs (4, 3): {length}, {}",
        if right { "correct" } else { "WRONG" }
    );
    ExitCode::from(u8::from(!right))
}
