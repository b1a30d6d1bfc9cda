// The whole public interface.
#pragma once

#include "bandloom/buffer.h"
#include "bandloom/conv.h"
#include "bandloom/cpu.h"
#include "bandloom/epilogue.h"
#include "bandloom/error.h"
#include "bandloom/executor.h"
#include "bandloom/interpolate.h"
#include "bandloom/matmul.h"
#include "bandloom/pixel_shuffle.h"
#include "bandloom/preprocess.h"
#include "bandloom/resize.h"
#include "bandloom/resize_cursor.h"
#include "bandloom/resize_options.h"
#include "bandloom/sparse.h"
#include "bandloom/tensor.h"
