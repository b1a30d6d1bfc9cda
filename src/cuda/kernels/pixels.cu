// Alpha and linear light, before and after a resize. A thread takes one pixel.
#include "families.h"
#include "taps.h"

namespace bandloom::gpu {
namespace {

// The sRGB curves of IEC 61966-2-1, on values from 0 to `white`. The straight part continues below
// zero.
BANDLOOM_DEVICE float to_linear(float value, float white) {
  if (!(value > 0.04045F * white)) return value / 12.92F;
  return powf((value / white + 0.055F) / 1.055F, 2.4F) * white;
}

BANDLOOM_DEVICE float to_srgb(float value, float white) {
  if (!(value > 0.04045F / 12.92F * white)) return value * 12.92F;
  return (1.055F * powf(value / white, 1 / 2.4F) - 0.055F) * white;
}

BANDLOOM_KERNEL(kThreads, 4) void convert_pixels(BANDLOOM_JOB PixelJob job) {
  const Filtering& filter = job.filter;
  const int pixel = block_index() * kThreads + thread_index();
  if (pixel >= job.pixels.count) return;
  const Offsets offsets = job.pixels.offsets_of(pixel);
  const auto value_of = [&](int channel) {
    return with_type(filter.from, [&]<class In>(In) {
      return widen(
          load_global(element_at<In>(job.at.in, offsets.in + channel * filter.in.channel)));
    });
  };

  const int colours = filter.channels - (job.alpha ? 1 : 0);
  const float opacity = job.alpha ? value_of(colours) : 1;
  for (int channel = 0; channel < filter.channels; ++channel) {
    float value = value_of(channel);
    if (channel < colours && job.encodes) {
      value = opacity <= 0 ? 0 : value / opacity;
      if (job.linear_light) value = to_srgb(value, job.white);
    } else if (channel < colours) {
      value = (job.linear_light ? to_linear(value, job.white) : value) * opacity;
    }
    store_one(filter.to, job.at.out, offsets.out + channel * filter.out.channel,
              finished(value, affine_of(filter, job.at.tables, channel)));
  }
}

}  // namespace

Kernel<PixelJob> kernel_for(const PixelJob& /*job*/) {
  return &convert_pixels;
}

}  // namespace bandloom::gpu
