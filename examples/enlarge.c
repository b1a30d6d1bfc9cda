/* Doubles a grey ramp with the built-in upscaler, through the C interface. */
#include <bandloom/c.h>
#include <stdio.h>

enum { kSide = 32 };

static DLTensor bytes_at(void* data, int64_t shape[2]) {
  return (DLTensor){
      .data = data, .device = {kDLCPU, 0}, .ndim = 2, .dtype = {kDLUInt, 8, 1}, .shape = shape};
}

static int32_t show_progress(double share, void* stream) {
  return fprintf(stream, "%.0f%% done\n", 100 * share) > 0;
}

int main(void) {
  static uint8_t small[kSide][kSide];
  static uint8_t large[2 * kSide][2 * kSide];
  for (int i = 0; i < kSide * kSide; ++i) small[i / kSide][i % kSide] = (uint8_t)(i % kSide * 8);
  const DLTensor image = bytes_at(small, (int64_t[]){kSide, kSide});
  const DLTensor output = bytes_at(large, (int64_t[]){2 * kSide, 2 * kSide});

  const bandloom_upscale_options options = {
      .struct_size = sizeof(options), .progress = show_progress, .context = stdout};
  if (bandloom_upscale(NULL, &image, &output, &options) != BANDLOOM_OK) {
    fprintf(stderr, "%s\n", bandloom_last_error());
    return 1;
  }
  printf("Bandloom %s made the middle %d\n", bandloom_version(), large[kSide][kSide]);
  return 0;
}
