//! Turns nvcc's stubs into those of a lazy object, which register nothing until it is used.

use cubuild_os::search;

/// The section of a lazy object that holds its device text and its commands.
pub const PACKAGE_SECTION: &str = ".cubuild_lazy";

/// What the host compiler puts into that section.
pub const PLACEHOLDER: [u8; 8] = [0; 8];

/// The text that follows the empty fatbin. The stubs include that after the macros that it replaces.
///
/// The empty fatbin is still registered, so that the runtime starts and ends when it always does. nvcc's own
/// launch keeps a handle of each kernel, and takes most of the host compiler's time where they are many.
const STUB_OVERRIDES: &str = r#"
#pragma GCC system_header
asm(".pushsection .cubuild_lazy, \"a\"\n.balign 8\n__cubuild_package:\n.quad 0\n.popsection\n");
extern "C" {
extern const char __cubuild_package[];
void *__cubuild_open(const char *package, const void *empty_fatbin);
void __cubuild_add_kernel(void *file, const void *address, const char *name);
void __cubuild_add_variable(void *file, const void *address, const char *name, size_t size, int is_constant);
void __cubuild_close(void *file);
}
static void *__cubuild_file;
static void __cubuild_end(void) { __cubuild_close(__cubuild_file); }
static __attribute__((noinline, unused)) void __cubuild_launch(const void *kernel, void **arguments) {
    dim3 __grid, __block;
    size_t __shared_bytes;
    cudaStream_t __stream;
    if (__cudaPopCallConfiguration(&__grid, &__block, &__shared_bytes, &__stream) == cudaSuccess)
        (void) cudaLaunchKernel(kernel, __grid, __block, arguments, __shared_bytes, __stream);
}
#undef __cudaLaunch
#define __cudaLaunch(kernel, ...) { (void) __args_idx; __cubuild_launch(kernel, __args_arr); }
#define __cudaRegisterFatBinary(fatbin) \
    (__cubuild_file = __cubuild_open(__cubuild_package, fatbin), __cudaRegisterFatBinary(fatbin))
#define __cudaRegisterFatBinaryEnd(module) (__cudaRegisterFatBinaryEnd(module), atexit(__cubuild_end))
#define __cudaRegisterFunction(module, address, device, name, ...) __cubuild_add_kernel(__cubuild_file, address, name)
#define __cudaRegisterVar(module, address, device, name, is_extern, size, is_constant, is_global) \
    __cubuild_add_variable(__cubuild_file, address, name, size, is_constant)
"#;

/// fatbinary's C for an empty fatbin, with those macros after it. There is none if it is not understood.
///
/// Its assembly would end in the section for code. GCC does not know that, and where it emits [`unoptimized`]
/// stubs in their order, it would put their next variable there.
pub fn with_stub_overrides(empty: &str) -> Option<String> {
    let (before, rest) = empty.split_once("\".section ")?;
    let (data, after) = rest.split_once("\".text\\n\"")?;
    Some([before, "\".pushsection ", data, "\".popsection\\n\"", after, STUB_OVERRIDES].concat())
}

/// The stubs with pragmas that spare GCC's optimiser. They only collect the arguments of a launch.
pub fn unoptimized(stubs: &[u8]) -> Vec<u8> {
    let for_gcc = |pragmas| format!("\n#ifndef __clang__\n{pragmas}\n#endif\n");
    let before = for_gcc("#pragma GCC push_options\n#pragma GCC optimize(\"O0\")");
    [before.as_bytes(), stubs, for_gcc("#pragma GCC pop_options").as_bytes()].concat()
}

/// Whether host code can name a variable on the device.
pub fn registers_variables(stubs: &[u8]) -> bool {
    search::contains(stubs, "__cudaRegisterVariable")
}

/// Why the code of a file with these stubs must be there when the program starts, if it must.
pub fn why_stubs_cannot_wait(stubs: &[u8]) -> Option<&'static str> {
    const REGISTER: &[u8] = b"__cudaRegister";
    let is_other = |at: &usize| {
        !["Entry(", "Variable(", "Binary(", "All("]
            .iter()
            .any(|known| stubs[at + REGISTER.len()..].starts_with(known.as_bytes()))
    };
    if search::contains(stubs, "__cudaRegisterManagedVariable") {
        Some("it has a managed variable, which host code reads without a call")
    } else {
        let other = search::find_all(stubs, REGISTER).find(is_other);
        other.map(|_| "it has something on the device that is no kernel and no variable")
    }
}
