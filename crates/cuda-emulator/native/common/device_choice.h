// Tells the runtime at start-up which architecture the emulated device has. Every CUDA source starts with
// this, and a binary without any gets it as a source of its own.
#if !defined(__CUDA_ARCH__) && !defined(CUBUILD_HAS_CHOSEN_DEVICE)
#define CUBUILD_HAS_CHOSEN_DEVICE

extern "C" void cubuild_choose_device(unsigned architecture);

__attribute__((constructor(101))) static void cubuild_choose_own_device() {
  cubuild_choose_device(CUBUILD_EMULATED);
}
#endif
