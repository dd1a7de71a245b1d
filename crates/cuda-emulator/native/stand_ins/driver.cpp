// The library `libcuda.so.1`. It has only that name, and finds its functions in the emulator's
// runtime, on which it depends.
extern "C" void cubuild_report(const char* text);

// The linker keeps the dependency only if something uses it.
[[gnu::used]] static const auto kUseOfRuntime = cubuild_report;
