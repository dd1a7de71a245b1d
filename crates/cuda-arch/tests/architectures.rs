//! Spellings, resolution against toolkits, and what runs where.

use cuda_arch::{Arch, ArchSet, Gpus, Request, Support, Supports, Version, VersionReq};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

fn cuda13() -> Support {
    let listed = [75, 80, 86, 87, 88, 89, 90, 100, 110, 103, 120, 121].map(Arch::new);
    Support::new(Version::new(13, 0, 88), listed, Arch::new(75))
}

fn cuda12() -> Support {
    let listed = [50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90].map(Arch::new);
    Support::new(Version::new(12, 6, 85), listed, Arch::new(52))
}

fn resolve(text: &str, support: &Support, gpus: &Gpus) -> String {
    match text.parse::<Request>().and_then(|request| request.resolve(support, gpus)) {
        Ok(resolved) => [vec![resolved.set.to_string()], resolved.notices].concat().join(" | "),
        Err(error) => format!("error: {error}"),
    }
}

fn set(text: &str) -> ArchSet {
    text.parse::<Request>().unwrap().resolve(&cuda13(), &Gpus::NotProbed).unwrap().set
}

#[test]
fn each_spelling_means_what_it_means_at_home() {
    for (text, expected) in [
        ("80", "80"),
        ("80-real", "80-real"),
        ("80-VIRTUAL", "80-virtual"),
        ("90;80", "80 90"),
        ("90, 80 86;", "80 86 90"),
        ("SM_86", "86-real"),
        ("compute_80", "80-virtual"),
        ("sm_80,compute_80", "80"),
        ("8.6", "86-real"),
        ("9.0+PTX", "90"),
        ("9.0a", "90a-real"),
        ("12.0+ptx", "120"),
        ("Hopper", "90"),
        ("ampere", "80-real 86"),
        ("Ampere+Tegra", "87-real"),
        ("100f-real 100a", "100f-real 100a"),
        ("80 80 8.0", "80"),
        ("Off", "OFF"),
        ("all-major", "75-real 80-real 90-real 100-real 110-real 120"),
        (
            "ALL",
            "75-real 80-real 86-real 87-real 88-real 89-real 90-real 100-real 103-real 110-real 120 121-real",
        ),
    ] {
        assert_eq!(set(text).to_string(), expected, "{text}");
    }
}

#[test]
fn wrong_spellings_name_the_word_and_the_fix() {
    for (text, expected) in [
        ("", "name one at least"),
        ("80;hoper", "`hoper` is not a GPU architecture"),
        ("8", "write `80`"),
        ("860", "write `86`"),
        ("80a", "`a` starts at 90"),
        ("90f", "`f` at 100"),
        ("sm_80-virtual", "`sm_80-virtual` is not"),
        ("8.60", "`8.60` is not"),
        ("OFF;80", "stand alone"),
        ("arch=compute_80,code=sm_80", "write `sm_80`"),
    ] {
        let message = resolve(text, &cuda13(), &Gpus::NotProbed);
        assert!(message.starts_with("error") && message.contains(expected), "{text}: {message}");
    }
}

#[test]
fn nothing_is_dropped_silently() {
    let on13 = |text| resolve(text, &cuda13(), &Gpus::NotProbed);
    let on12 = |text| resolve(text, &cuda12(), &Gpus::NotProbed);
    assert!(on13("60 70 80").contains("for 60, 70 (the last toolkit that does is CUDA 12.9)"));
    assert!(on12("120").contains("120 (the first toolkit that does is CUDA 12.8)"));
    assert!(on12("100f").contains("CUDA 12.9"));
    assert!(on13("85").contains("85 (no such architecture"));
    assert_eq!(
        on13("70? 80"),
        "80 | the optional architecture 70 is left out: CUDA 13.0 cannot build it"
    );
    assert_eq!(on12("70? 80"), "70 80");
    assert!(on13("70?").contains("none of the optional"));
    assert_eq!(
        on13("103 103f"),
        "103-virtual 103f | machine code for 103 comes from 103f: nvcc cannot build both"
    );
}

#[test]
fn native_takes_each_gpu_once() {
    let with = |gpus: &[u16], text| {
        resolve(text, &cuda13(), &Gpus::Found(gpus.iter().copied().map(Arch::new).collect()))
    };
    assert_eq!(with(&[86, 86], "native"), "86-real");
    assert_eq!(with(&[89, 86], "native;80-virtual"), "80-virtual 86-real 89-real");
    assert_eq!(with(&[121], "native"), "121-real");
    assert!(with(&[130], "native").starts_with("121-virtual | the local GPU is 130"));
    assert!(with(&[61], "native").contains("the last toolkit that does"));
    let message = resolve("native", &cuda13(), &Gpus::Absent("there is no driver".to_owned()));
    assert!(message.contains("`native` needs a local GPU, but there is no driver"), "{message}");
}

#[test]
fn supports_restricts_and_upgrades() {
    for (supports, request, expected) in [
        ("90a", "90 120", "90a"),
        (">= 80", "75 80 90a", "80 90a"),
        (">=80", "75", "OFF"),
        ("80..90", "75 80 90 100", "80 90"),
        ("<80 >90", "75 80 90 100", "75 100"),
        ("103f", "103", "103f"),
        ("100f", "100 103 110", "100f 103f"),
        ("100f", "100a", "100a"),
        ("100f 103a", "100 103", "100f 103a"),
        (">=80 90a", "80 90 100", "80 90a 100"),
    ] {
        let supports: Supports = supports.parse().unwrap();
        assert_eq!(
            supports.restrict(&set(request)).to_string(),
            expected,
            "{supports} of {request}"
        );
    }
    let prefer: Supports = "120 121 80".parse().unwrap();
    assert_eq!(prefer.prefer_specific(&set("80 90 120-real")).to_string(), "80 90 120a-real");
    for wrong in ["", ">=90a", "90..80", ">=80,<=90"] {
        assert!(wrong.parse::<Supports>().is_err(), "{wrong}");
    }
}

#[test]
fn what_runs_where() {
    for (built, yes, no) in [
        ("80-real", &[80, 86, 89][..], &[75, 87, 90][..]),
        ("86-real", &[86, 89], &[80]),
        ("80-virtual", &[80, 87, 120], &[75]),
        ("90a", &[90], &[100, 120]),
        ("100f", &[100, 103], &[110, 120]),
        ("100a", &[100], &[103]),
    ] {
        assert!(yes.iter().all(|gpu| set(built).runs_on(Arch::new(*gpu))), "{built}");
        assert!(!no.iter().any(|gpu| set(built).runs_on(Arch::new(*gpu))), "{built}");
    }
}

#[test]
fn version_requirements() {
    for (text, yes, no) in [
        ("12.6", "12.6.85", "12.8.0"),
        ("12.x", "12.9.1", "13.0.0"),
        ("12", "12.0.0", "11.8.0"),
        (">=12.4", "12.4.0", "12.3.9"),
        (">= 12.4, <13", "12.9.0", "13.0.88"),
        ("<=12.6", "12.6.85", "12.8.0"),
    ] {
        let req: VersionReq = text.parse().unwrap();
        assert!(req.matches(yes.parse().unwrap()) && !req.matches(no.parse().unwrap()), "{text}");
    }
    assert!("twelve".parse::<VersionReq>().is_err());
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_resolved_set_ignores_order_and_reads_back(
        words in prop::collection::vec("(75|80|86|90a?|10[03][af]?|12[01][af]?)(-real|-virtual|)", 1..8)
    ) {
        let forward = set(&words.join(";"));
        let backward: Vec<String> = words.into_iter().rev().collect();
        prop_assert_eq!(&forward, &set(&backward.join(" ")));
        prop_assert_eq!(&forward, &set(&forward.to_string()));
    }

    #[test]
    fn no_text_panics(text in "[0-9a-fsm_.;,<>=?+é -]{0,12}") {
        let _ = (text.parse::<Supports>(), text.parse::<VersionReq>());
        let message = resolve(&text, &cuda13(), &Gpus::NotProbed);
        prop_assert!(!message.is_empty());
    }
}
