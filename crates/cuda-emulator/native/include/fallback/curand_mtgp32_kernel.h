// clang's headers include this one of cuRAND's in every CUDA source. This empty file is found only
// if the toolkit has no cuRAND.
