//! The kernel writer's loop: how soon `watch` starts, and how fast `kernels` reads.

use std::time::{Duration, Instant};

use cubuild_tests::{Background, Sandbox, tools};

use super::{heading, medians, row, time};

const STARTED: &str = "\"event\":\"started\"";

pub(super) fn watch() {
    let manifest =
        "[target.app]\nkind = 'executable'\nsources = 'src/*.cu'\narchitectures = '80'\n";
    let project = Sandbox::new(manifest, &[("src/main.cu", "int main() {}\n")]);
    (0..20).for_each(|file| {
        project.write_now(&format!("src/k{file}.cu"), format!("__global__ void k{file}() {{}}\n"))
    });
    let by_hand = project.sibling("by-hand");
    project.sh("cp -r . ../by-hand").ok();
    by_hand.cubuild("build").ok();
    let watch = Background::start(project.cubuild_command("watch build --message-format json"));
    watch.until("\"waiting\"");
    let mut edits = 0;
    let mut save = |sandbox: &Sandbox| {
        edits += 1;
        std::thread::sleep(Duration::from_millis(300));
        sandbox
            .write_now("src/.k0.tmp", format!("__global__ void k0(int* p) {{ *p = {edits}; }}\n"));
        std::fs::rename(sandbox.path("src/.k0.tmp"), sandbox.path("src/k0.cu")).expect("a file");
        Instant::now()
    };
    let seconds = medians(11, || {
        let saved = save(&by_hand);
        let build = Background::start(by_hand.cubuild_command("build --message-format json"));
        build.until(STARTED);
        let at_once = saved.elapsed().as_secs_f64();
        build.until("\"done\"");
        let saved = save(&project);
        watch.until(STARTED);
        let watching = saved.elapsed().as_secs_f64();
        watch.until("\"waiting\"");
        vec![at_once, watching]
    });
    drop(watch);
    project.cubuild("cache stop").ok();
    heading(
        "From a save to the start of its compile",
        &["`cubuild build`, started at once", "`cubuild watch`"],
    );
    row("21 sources", &seconds);
}

pub(super) fn kernels() {
    let manifest = "[target.many]\nkind = 'shared'\narchitectures = '80-real'\ncuda-flags = '-Xfatbin=-compress-all'\n\
        instances = [{ source = 'k.cu', matrix = { PART = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9] } }]\n";
    let source = "#include <utility>\ntemplate <class T, int Part, int N> __global__ void scale(T* p) { p[threadIdx.x] *= N + 2; }\n\
        template <int... N> static void* pick(int i, std::integer_sequence<int, N...>) { void* all[] = {(void*)scale<float, PART, N>...}; return all[i]; }\n\
        static void* volatile kept = pick(kept != 0, std::make_integer_sequence<int, 500>());\n";
    let project = Sandbox::new(manifest, &[("k.cu", source)]);
    project.cubuild("kernels").ok().has("5000 kernels");
    let theirs = format!(
        "{} -res-usage build/release/lib/libmany.so | c++filt",
        tools::program("cuobjdump").display()
    );
    heading("Reading kernels", &["`cuobjdump -res-usage` and c++filt", "`cubuild kernels`"]);
    row(
        "5,000 in a library that is up to date",
        &medians(5, || {
            vec![time(|| project.sh(&theirs)), time(|| project.cubuild("kernels").idle())]
        }),
    );
}
