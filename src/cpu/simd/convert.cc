// Converts gapless rows between element types.
#include "cpu/simd/dispatch.h"
#include "cpu/simd/matrix.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/convert.cc"
#include <hwy/foreach_target.h>

#include "cpu/simd/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {
namespace {

using Floats = hn::ScalableTag<float>;

// Stores `apply(read, result)` over the matrix, where `read` loads as many elements as are left.
template <class From, class To, class D, class Apply>
HWY_INLINE void map(D /*d*/, ConstMatrix from, Matrix to, int64_t rows, int64_t columns,
                    const Apply& apply) {
  for (int64_t row = 0; row < rows; ++row, from = from.from(1, 0), to = to.from(1, 0)) {
    const auto* source = reinterpret_cast<const From*>(from.data);
    auto* result = reinterpret_cast<To*>(to.data);
    int64_t at = 0;
    for (; at + kLanes<D> <= columns; at += kLanes<D>) {
      hwy::Prefetch(from.from(2, at).data);
      const auto read = [&](const auto* line) BANDLOOM_INLINE_LAMBDA {
        return hn::LoadU(hn::Rebind<hwy::RemoveCvRef<decltype(*line)>, D>(), line + at);
      };
      put(apply(read(source), [&]() BANDLOOM_INLINE_LAMBDA { return read(result); }), result + at,
          false);
    }
    if (at == columns) continue;
    const auto read = [&](const auto* line) BANDLOOM_INLINE_LAMBDA {
      return load_first(hn::Rebind<hwy::RemoveCvRef<decltype(*line)>, D>(), line + at,
                        columns - at);
    };
    put_first(apply(read(source), [&]() BANDLOOM_INLINE_LAMBDA { return read(result); }),
              result + at, columns - at);
  }
}

template <class From, bool kAdds>
void widen_floats(const Conversion& /*conversion*/, ConstMatrix from, Matrix to, int64_t rows,
                  int64_t columns) {
  const Floats d;
  map<From, float>(d, from, to, rows, columns, [&](auto v, const auto& old) BANDLOOM_INLINE_LAMBDA {
    return kAdds ? hn::Add(widen(d, v), old()) : widen(d, v);
  });
}

template <class To>
void narrow_floats(const Conversion& /*conversion*/, ConstMatrix from, Matrix to, int64_t rows,
                   int64_t columns) {
  const Floats d;
  const int64_t paired = columns - columns % (2 * kLanes<Floats>);
  for (int64_t row = 0; row < rows; ++row) {
    const auto* source = reinterpret_cast<const float*>(from.from(row, 0).data);
    for (int64_t at = 0; at < paired; at += 2 * kLanes<Floats>) {
      const hn::Vec<Floats> pair[2] = {load(d, source + at), load(d, source + at + kLanes<Floats>)};
      store(d, pair, reinterpret_cast<To*>(to.from(row, at).data), false);
    }
  }
  if (paired == columns) return;
  map<float, To>(d, from.from(0, paired), to.from(0, paired), rows, columns - paired,
                 [&](auto v, const auto&) BANDLOOM_INLINE_LAMBDA { return narrow<To>(d, v); });
}

template <class From, class To>
void widen_bytes(const Conversion& conversion, ConstMatrix from, Matrix to, int64_t rows,
                 int64_t columns) {
  const hn::ScalableTag<To> d;
  const hn::RebindToSigned<decltype(d)> di;
  const auto zero_point = hn::Set(di, static_cast<hn::TFromD<decltype(di)>>(conversion.zero_point));
  map<From, To>(d, from, to, rows, columns, [&](auto v, const auto&) BANDLOOM_INLINE_LAMBDA {
    const auto centred = hn::Sub(hn::PromoteTo(di, v), zero_point);
    if constexpr (hwy::IsFloat<To>()) {
      return hn::ConvertTo(d, centred);
    } else {
      return centred;
    }
  });
}

void make_unsigned(const Conversion& /*conversion*/, ConstMatrix from, Matrix to, int64_t rows,
                   int64_t columns) {
  const hn::ScalableTag<uint8_t> d;
  map<uint8_t, uint8_t>(d, from, to, rows, columns,
                        [&](auto v, const auto&)
                            BANDLOOM_INLINE_LAMBDA { return hn::Xor(v, hn::Set(d, 0x80)); });
}

// A NaN becomes the zero point.
template <class To>
void requantize(const Conversion& conversion, ConstMatrix from, Matrix to, int64_t rows,
                int64_t columns) {
  const Floats d;
  const hn::RebindToSigned<Floats> di;
  const auto scale = hn::Set(d, conversion.scale);
  const auto zero_point = hn::Set(di, conversion.zero_point);
  map<float, To>(d, from, to, rows, columns, [&](auto v, const auto&) BANDLOOM_INLINE_LAMBDA {
    const auto steps = hn::Div(hn::IfThenElseZero(hn::Eq(v, v), v), scale);
    const auto near = hn::Clamp(steps, hn::Set(d, -512.0F), hn::Set(d, 512.0F));
    return hn::DemoteTo(hn::Rebind<To, Floats>(), hn::Add(hn::NearestInt(near), zero_point));
  });
}

template <class From>
ConvertKernel choose_from_bytes(DType to) {
  if (to == DType::f32) return widen_bytes<From, float>;
  return to == kWords ? widen_bytes<From, int16_t> : make_unsigned;
}

template <class From>
ConvertKernel choose_from_floats(bool adds) {
  return adds ? widen_floats<From, true> : widen_floats<From, false>;
}

ConvertKernel choose_conversion(const Conversion& conversion) {
  if (conversion.from == conversion.to && !conversion.adds) return nullptr;
  if (conversion.from == DType::u8) return choose_from_bytes<uint8_t>(conversion.to);
  if (conversion.from == DType::i8) return choose_from_bytes<int8_t>(conversion.to);
  if (conversion.from == DType::f16) return choose_from_floats<hwy::float16_t>(conversion.adds);
  if (conversion.from == DType::bf16) return choose_from_floats<hwy::bfloat16_t>(conversion.adds);
  switch (conversion.to) {
    case DType::f16:
      return narrow_floats<hwy::float16_t>;
    case DType::bf16:
      return narrow_floats<hwy::bfloat16_t>;
    case DType::u8:
      return requantize<uint8_t>;
    case DType::i8:
      return requantize<int8_t>;
    default:
      return widen_floats<float, true>;
  }
}

}  // namespace
}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bandloom::detail {

ConvertKernel convert_kernel(Isa isa, const Conversion& conversion) {
  return BANDLOOM_FOR_ISA(isa, choose_conversion)(conversion);
}

}  // namespace bandloom::detail
#endif
