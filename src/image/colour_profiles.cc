#include "image/colour_profiles.h"

#include <lcms2.h>

#include <array>
#include <memory>
#include <utility>

namespace bandloom::image {
namespace {

using Profile = std::unique_ptr<void, decltype(&cmsCloseProfile)>;
using Curve = std::unique_ptr<cmsToneCurve, decltype(&cmsFreeToneCurve)>;

constexpr cmsCIExyY kD65{0.3127, 0.3290, 1};

Profile srgb_profile(bool is_grey) {
  Profile srgb(cmsCreate_sRGBProfile(), cmsCloseProfile);
  if (!is_grey) return srgb;
  const auto* const curve =
      static_cast<const cmsToneCurve*>(cmsReadTag(srgb.get(), cmsSigGreenTRCTag));
  return {cmsCreateGrayProfile(cmsD50_xyY(), curve), cmsCloseProfile};
}

ColourChange change_of(const Bytes& profile, cmsUInt32Number from, cmsUInt32Number to) {
  const Profile given(
      profile.empty() ? nullptr : cmsOpenProfileFromMem(profile.data(), profile.size()),
      cmsCloseProfile);
  if (!given) return {};
  cmsHTRANSFORM made =
      cmsCreateTransform(given.get(), from, srgb_profile(T_CHANNELS(to) == 1).get(), to,
                         INTENT_RELATIVE_COLORIMETRIC, cmsFLAGS_BLACKPOINTCOMPENSATION);
  if (made == nullptr) return {};
  return [transform = std::shared_ptr<void>(made, cmsDeleteTransform)](const void* in, void* out,
                                                                       int64_t pixels) {
    cmsDoTransform(transform.get(), in, out, pixels);
  };
}

class RecolouredRows final : public pipeline::RowSource {
 public:
  RecolouredRows(pipeline::Source source, ColourChange change)
      : source_(std::move(source)), change_(std::move(change)) {
    shape = source_->shape;
  }

  int64_t slab_rows() const override { return source_->slab_rows(); }
  void read(const View& rows) override {
    source_->read(rows);
    for (int64_t y = 0; y < rows.layout.shape[0]; ++y) {
      void* const row = pipeline::row_of<void>(rows, y);
      change_(row, row, shape.size.width);
    }
  }

 private:
  pipeline::Source source_;
  ColourChange change_;
};

}  // namespace

ColourChange inks_to_srgb(const Bytes& profile) {
  return change_of(profile, TYPE_CMYK_8_REV, TYPE_RGB_8);
}

ColourChange colours_to_srgb(const Bytes& profile, const pipeline::PictureShape& shape) {
  const cmsUInt32Number type = COLORSPACE_SH(shape.colours() == 1 ? PT_GRAY : PT_RGB) |
                               CHANNELS_SH(shape.colours()) | EXTRA_SH(shape.has_alpha() ? 1 : 0) |
                               BYTES_SH(size_of(shape.dtype)) |
                               FLOAT_SH(shape.dtype == DType::f32 ? 1 : 0);
  return change_of(profile, type, type);
}

pipeline::Source recoloured(pipeline::Source source, ColourChange change) {
  return std::make_unique<RecolouredRows>(std::move(source), std::move(change));
}

Bytes adobe_rgb_profile() {
  constexpr cmsCIExyYTRIPLE kPrimaries{{0.64, 0.33, 1}, {0.21, 0.71, 1}, {0.15, 0.06, 1}};
  const Curve curve(cmsBuildGamma(nullptr, 563.0 / 256), cmsFreeToneCurve);
  const std::array curves{curve.get(), curve.get(), curve.get()};
  const Profile profile(cmsCreateRGBProfile(&kD65, &kPrimaries, curves.data()), cmsCloseProfile);
  cmsUInt32Number size = 0;
  cmsSaveProfileToMem(profile.get(), nullptr, &size);
  Bytes bytes(size);
  cmsSaveProfileToMem(profile.get(), bytes.data(), &size);
  return bytes;
}

}  // namespace bandloom::image
