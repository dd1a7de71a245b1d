use cuda_arch::Arch;

use super::library::wrapped_functions;
use super::package::Texts;
use crate::script::{Script, compile};

#[test]
fn texts_are_packed_with_each_header_once() {
    let header: String =
        (0..9000_u32).map(|n| format!("int n{};\n", n.wrapping_mul(2_654_435_761))).collect();
    let text =
        |own: &str| format!("{own}\n# 1 \"h\" 1\n{header}\n# 1 \"end\" 1\n{own}").into_bytes();
    let texts = [text("first"), text("second"), Vec::new()];
    let size = |texts: &[Vec<u8>]| borsh::to_vec(&Texts::pack(texts)).unwrap().len();
    assert!(size(&texts) < size(&texts[..1]) + 200);
    let packed = Texts::pack(&texts);
    assert_eq!(Vec::from_iter((0..4).map_while(|number| packed.unpack(number))), texts);
}

#[test]
fn a_device_half_keeps_the_images_that_the_driver_would_choose() {
    let phases =
        Script::phases(&compile("-code=sm_80 -code=sm_86 -code=sm_90")).device_half().unwrap();
    let stored: nvcc_phases::Phases = borsh::from_slice(&borsh::to_vec(&phases).unwrap()).unwrap();
    assert_eq!(stored, phases);
    let chosen = |gpus: &[u16]| {
        let phases = stored.for_gpus(&Vec::from_iter(gpus.iter().copied().map(Arch::new)))?;
        Some(crate::pipeline::list(phases.devices.iter().map(|device| device.arch)))
    };
    assert_eq!(chosen(&[89]).unwrap(), "86");
    assert_eq!(chosen(&[75, 80, 90]).unwrap(), "80, 90");
    assert_eq!(chosen(&[75]), None);
}

#[test]
fn the_library_lists_each_function_once() {
    let names = Vec::from_iter(wrapped_functions());
    assert_eq!(names.len(), std::collections::BTreeSet::from_iter(&names).len());
    assert!(
        names.contains(&"cudaLaunchKernel") && names.iter().all(|name| name.starts_with("cuda"))
    );
}
