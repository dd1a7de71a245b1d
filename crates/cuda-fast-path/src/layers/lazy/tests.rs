use cuda_arch::Arch;

use super::kernel::{Stop, module_of};
use super::package::{Origin, Package, Texts, Wanted};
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
fn a_module_is_of_the_builds_compiler_and_has_the_body_of_its_kernel() {
    let phases = Script::phases(&compile("-code=sm_80")).device_half().unwrap();
    let compiler = "// release 13.0".to_owned();
    let bytes =
        Package::new(Origin::default(), phases, compiler, Vec::new(), Texts::default()).bytes();
    assert!(Package::read(&bytes[..bytes.len() - 1]).is_none());
    let (package, wanted) = (Package::read(&bytes).unwrap(), Wanted::Kernel("k".to_owned()));
    let module = |release: &str, name: &str, body: &str| {
        let ptx = format!("// release {release}\n.version 9.0\n.entry {name}()\n{{\n{body}\n}}\n");
        module_of(&package, &wanted, &ptx, Some("")).map(drop)
    };
    assert_eq!(module("13.0", "k", "ret;"), Ok(()));
    assert_eq!(module("13.1", "k", "ret;"), Err(Stop::OtherCompiler));
    assert_eq!(module("13.0", "other", "ret;"), Err(Stop::NotTranslated));
    assert_eq!(module("13.0", "k", cxx_prune::LEFT_OUT), Err(Stop::NotTranslated));
}
