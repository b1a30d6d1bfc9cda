/* Bandloom's operators for C and other languages. Link libbandloom.so; docs/c.md has an example.
 *
 * Tensors are DLPack's, on the host, with any strides. The caller allocates every output. A
 * function that fails returns a status other than BANDLOOM_OK, and `bandloom_last_error` says why.
 *
 * Set an options struct to zeros, and then its `struct_size` to its size. A member that is 0 or
 * NULL has its default, and so has every member if the pointer to the struct is NULL. Later
 * releases only append members. Names, such as a filter's, are those that Python takes.
 *
 * Any thread may call any function. Handles are immutable, and may be used by several at once.
 * Freeing NULL does nothing. */
#ifndef BANDLOOM_C_H
#define BANDLOOM_C_H

#include <dlpack/dlpack.h>
#include <stddef.h>
#include <stdint.h>

/* NOLINTBEGIN(modernize-use-using,readability-identifier-naming,performance-enum-size) */
#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef enum bandloom_status {
  BANDLOOM_OK = 0,
  BANDLOOM_BAD_ARGUMENT = 1,
  BANDLOOM_BAD_TYPE = 2,
  BANDLOOM_TOO_LARGE = 3,
  BANDLOOM_UNSUPPORTED = 4,
  BANDLOOM_FILE_ERROR = 5,
  BANDLOOM_CANCELLED = 6,
  BANDLOOM_INTERNAL_ERROR = 7
} bandloom_status;

/* Of this thread's last call that failed, until another fails. It is never NULL. */
const char* bandloom_last_error(void);
const char* bandloom_version(void);
/* The most threads that a call may use, unless its options have `max_workers`. */
bandloom_status bandloom_set_num_threads(int32_t count);

typedef struct bandloom_resize_options {
  size_t struct_size;
  /* By default, those on which the output has another size than the input. */
  const int64_t* axes;
  size_t axis_count;
  const char* filter;      /* "linear" */
  const char* coordinates; /* "half_pixel" */
  const char* edge;        /* "exclude" */
  const char* convention;  /* "exact" */
  double fill;
  int32_t no_antialias;
  /* These two take the last axis for the channels. */
  int32_t alpha;
  int32_t linear_light;
  int32_t max_workers;
} bandloom_resize_options;

/* To the shape and the type of `output`. */
bandloom_status bandloom_resize(const DLTensor* input, const DLTensor* output,
                                const bandloom_resize_options* options);

typedef struct bandloom_preprocess_options {
  size_t struct_size;
  /* Each image is resized to this, and its centre is kept. By default it is resized to the batch.
   */
  int64_t shorter_side;
  /* One entry for each channel, from 0 to 1. */
  const double* mean;
  const double* std;
  const char* filter;
  const char* like;
  double fill;
  int32_t letterbox;
  int32_t max_workers;
} bandloom_preprocess_options;

/* `images` is `count` tensors of uint8 with shape (H, W, C). `batch` has shape (N, C, H, W). */
bandloom_status bandloom_preprocess(const DLTensor* images, size_t count, const DLTensor* batch,
                                    const bandloom_preprocess_options* options);

typedef struct bandloom_pixel_shuffle_options {
  size_t struct_size;
  const char* order; /* "crd" */
  int32_t max_workers;
} bandloom_pixel_shuffle_options;

/* The last three axes are channels, height and width. */
bandloom_status bandloom_pixel_shuffle(const DLTensor* input, const DLTensor* output,
                                       int64_t factor,
                                       const bandloom_pixel_shuffle_options* options);
bandloom_status bandloom_pixel_unshuffle(const DLTensor* input, const DLTensor* output,
                                         int64_t factor,
                                         const bandloom_pixel_shuffle_options* options);

/* Of the three products, which take float32, float16 and bfloat16. Each output is
 * `activation(sum + bias) + residual`. */
typedef struct bandloom_product_options {
  size_t struct_size;
  /* Vectors with an entry for each channel. `slope` may have one for all. */
  const DLTensor* bias;
  const DLTensor* slope;
  const char* activation; /* "none" */
  /* The activation "clamp" needs both, and takes 0 as 0. */
  float min;
  float max;
  /* It has the output's shape. A sparse product takes none. */
  const DLTensor* residual;
  int32_t max_workers;
} bandloom_product_options;

/* A constant right operand, packed once. */
typedef struct bandloom_matmul_weight bandloom_matmul_weight;

bandloom_status bandloom_matmul(const DLTensor* a, const DLTensor* b, const DLTensor* output,
                                const bandloom_product_options* options);
bandloom_status bandloom_matmul_pack(const DLTensor* b, bandloom_matmul_weight** packed);
bandloom_status bandloom_matmul_packed(const DLTensor* a, const bandloom_matmul_weight* b,
                                       const DLTensor* output,
                                       const bandloom_product_options* options);
void bandloom_matmul_free(bandloom_matmul_weight* packed);

/* Pairs are for height and width. Strides, dilations, groups and `shuffle` are 1 by default. */
typedef struct bandloom_conv2d_window {
  size_t struct_size;
  int64_t stride[2];
  int64_t padding_before[2];
  int64_t padding_after[2];
  int64_t dilation[2];
  int64_t output_padding[2];
  int64_t groups;
  int64_t shuffle;          /* the factor of a pixel shuffle of the result */
  const char* padding_mode; /* "zeros" */
  int32_t transposed;
  int32_t no_winograd;
} bandloom_conv2d_window;

/* A constant weight, packed once. */
typedef struct bandloom_conv2d_weight bandloom_conv2d_weight;

/* The shapes are torch's: (N, C, H, W), and (C_out, C_in / groups, KH, KW). */
bandloom_status bandloom_conv2d(const DLTensor* input, const DLTensor* weight,
                                const DLTensor* output, const bandloom_conv2d_window* window,
                                const bandloom_product_options* options);
bandloom_status bandloom_conv2d_pack(const DLTensor* weight, bandloom_conv2d_weight** packed);
bandloom_status bandloom_conv2d_packed(const DLTensor* input, const bandloom_conv2d_weight* weight,
                                       const DLTensor* output, const bandloom_conv2d_window* window,
                                       const bandloom_product_options* options);
void bandloom_conv2d_free(bandloom_conv2d_weight* packed);

/* A sparse (M, K) matrix. */
typedef struct bandloom_spmm_weight bandloom_spmm_weight;

bandloom_status bandloom_spmm_pack(const DLTensor* dense, bandloom_spmm_weight** packed);
/* From a safetensors, Matrix Market or .smtx file. `name` picks a tensor, and may be NULL. */
bandloom_status bandloom_spmm_load(const char* path, const char* name,
                                   bandloom_spmm_weight** packed);
/* `x` is (K, N), and `output` (M, N). */
bandloom_status bandloom_spmm(const bandloom_spmm_weight* w, const DLTensor* x,
                              const DLTensor* output, const bandloom_product_options* options);
void bandloom_spmm_free(bandloom_spmm_weight* packed);

typedef struct bandloom_model bandloom_model;

typedef struct bandloom_model_options {
  size_t struct_size;
  const char* precision; /* "f32" */
  int32_t max_workers;
} bandloom_model_options;

/* Of an ONNX file. */
bandloom_status bandloom_model_load(const char* path, const bandloom_model_options* options,
                                    bandloom_model** model);
bandloom_status bandloom_model_load_bytes(const void* bytes, size_t size,
                                          const bandloom_model_options* options,
                                          bandloom_model** model);
bandloom_status bandloom_model_counts(const bandloom_model* model, size_t* inputs, size_t* outputs);
/* Sets the type, `ndim` and the shape of output `index` for these inputs. `output->shape` must have
 * room for `output->ndim` sizes. */
bandloom_status bandloom_model_describe_output(const bandloom_model* model, const DLTensor* inputs,
                                               size_t input_count, size_t index, DLTensor* output);
bandloom_status bandloom_model_run(const bandloom_model* model, const DLTensor* inputs,
                                   size_t input_count, const DLTensor* outputs,
                                   size_t output_count);
void bandloom_model_free(bandloom_model* model);

typedef struct bandloom_upscaler bandloom_upscaler;

typedef struct bandloom_upscale_options {
  size_t struct_size;
  /* From 0 to 1, or -1 for the strength that suits the picture. */
  double restore;
  /* It gets the share that is done, on the caller's thread, and returns 0 to cancel. */
  int32_t (*progress)(double share, void* context);
  void* context;
  int32_t max_workers;
} bandloom_upscale_options;

/* `name` is "x2", "x3", "x4" or "fast". `precision` is "f32" if it is NULL. */
bandloom_status bandloom_upscale_built_in(const char* name, const char* precision,
                                          bandloom_upscaler** upscaler);
/* `max_value` is the model's value of white, mostly 1. The model may be freed afterwards. */
bandloom_status bandloom_upscale_from_model(const bandloom_model* model, int32_t is_bgr,
                                            double max_value, bandloom_upscaler** upscaler);
/* From (H, W) or (H, W, C) to the size of `output`. Without an upscaler, it takes the built-in
 * model that suits that size. */
bandloom_status bandloom_upscale(const bandloom_upscaler* upscaler, const DLTensor* image,
                                 const DLTensor* output, const bandloom_upscale_options* options);
void bandloom_upscale_free(bandloom_upscaler* upscaler);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-use-using,readability-identifier-naming,performance-enum-size) */

#endif
