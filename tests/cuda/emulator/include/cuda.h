// The emulator's part of CUDA's driver interface.
#pragma once

using CUresult = int;
using CUcontext = void*;
