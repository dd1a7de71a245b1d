use super::flow::blocks_of;
use super::{Options, Paths, Reach, translate};
use crate::ptx::Program;

fn kernel(body: &str) -> String {
    format!(
        ".version 8.0\n.target sm_80\n.visible .entry k(.param .u8 a, .param .u64 b) {{\n\
         .reg .b32 %r<9>; .reg .b64 %rd<9>; .reg .pred %p<9>;\n{body}\n}}"
    )
}

fn translated(body: &str) -> String {
    let text = kernel(body);
    let program = Program::read([&*text]).unwrap();
    let reach = Reach::of(&program, 0, Options::default()).unwrap();
    translate(&program, &reach, Options::default(), &Paths::default()).unwrap().source
}

#[test]
fn a_block_knows_its_loops_from_the_outermost_on() {
    let text = kernel("bra test; outer: inner: @%p1 bra inner; test: @%p2 bra outer; ret;");
    let program = Program::read([&*text]).unwrap();
    let blocks = blocks_of(program.body(0).unwrap());
    let loops = Vec::from_iter(blocks.iter().map(|block| &block.loops[..]));
    assert_eq!(loops, [&[][..], &[3], &[3, 2], &[3], &[]]);
}

#[test]
fn only_a_kernel_in_which_no_thread_can_wait_is_a_loop() {
    let is_loop = |body: &str| translated(body).contains("FOR_EACH_THREAD");
    let count = "atom.global.add.u32 %r1, [%rd1], 1; setp.eq.u32 %p1, %r1, 0;";
    assert!(is_loop(count));
    assert!(!is_loop(&format!("again: {count} @%p1 bra again;")));
    assert!(is_loop("again: atom.global.add.u32 %r1, [%rd1], 1; @%p1 bra again;"));
    assert!(!is_loop("bar.sync 0;"));
}

#[test]
fn shared_accesses_have_one_check_until_their_base_changes() {
    let checks = |between: &str| {
        let body = format!("ld.shared.u32 %r2, [%r1]; {between} ld.shared.u32 %r3, [%r1+8];");
        translated(&body).matches("SHARED(").count()
    };
    assert_eq!(
        ["add.u32 %r4, %r1, 1;", "add.u32 %r1, %r1, 1;", "@%p1 exit;"].map(checks),
        [1, 2, 2]
    );
}

#[test]
fn what_is_unknown_is_named_where_it_would_run() {
    assert!(translated("add.frob.s32 %r1, %r1, 1;").contains("\"the PTX `add.frob.s32`\""));
    assert!(translated("mov.u32 %r1, %frob;").contains("\"the use of `%frob`\""));
    assert!(translated("min.f32 %r1, %r2, %r3, %r4;").contains("\"the PTX `min.f32`\""));
    assert!(translated("call frob;").contains("`frob`, which has no PTX"));
}

#[test]
fn a_strong_definition_wins_and_an_internal_one_stays_in_its_unit() {
    let texts =
        [".weak .global .u32 v; .global .u8 own;", ".visible .global .u32 v; .global .u8 own;"];
    let program = Program::read(texts).unwrap();
    assert_eq!(program.look_up(0, "v"), program.look_up(1, "v"));
    assert!(!program.is_chosen(crate::ptx::Symbol::Variable(0)));
    assert_ne!(program.look_up(0, "own"), program.look_up(1, "own"));
}

#[test]
fn broken_ptx_is_refused_with_its_place() {
    let error = Program::read([".global .u32 v[4] = {1, 2;"]).unwrap_err();
    assert_eq!(error.to_string(), "its PTX cannot be read at `;`");
}
