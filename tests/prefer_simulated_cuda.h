// Lets the simulator's hooks outrank those of PyTorch's CUDA build. At equal rank, the second to load ends the process.
#include <ATen/detail/CUDAHooksInterface.h>

#undef REGISTER_CUDA_HOOKS
#define REGISTER_CUDA_HOOKS(name) C10_REGISTER_CLASS_WITH_PRIORITY(CUDAHooksRegistry, name, c10::REGISTRY_PREFERRED, name)
