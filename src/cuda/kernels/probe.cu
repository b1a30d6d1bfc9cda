// Runs one wrapper of PTX, so that the self-test can compare it with its definition.
#include "elements.h"
#include "families.h"

namespace bandloom::gpu {
namespace {

template <class Sum, class Multiply>
BANDLOOM_DEVICE ProbeWords product_of(const ProbeWords& a, const ProbeWords& b,
                                      const Multiply& multiply) {
  Sum sums[4] = {1, 1, 1, 1};
  multiply(sums, a.words, b.words[0], b.words[1]);
  return bits_as<ProbeWords>(sums);
}

BANDLOOM_KERNEL(kWarp, 1) void probe_wrapper(BANDLOOM_JOB ProbeJob job) {
  const int lane = thread_index();
  const ProbeWords* const given = element_at<ProbeWords>(job.at.in, lane);
  const ProbeWords a = load_global(given);
  const ProbeWords b = load_global(given + kWarp);
  const auto low = bits_as<float>(a.words[0]);
  const auto high = bits_as<float>(a.words[1]);
  ProbeWords* const own = reinterpret_cast<ProbeWords*>(shared_memory()) + lane;
  ProbeWords result{};
  switch (job.wrapper) {
    case Wrapper::widen_half:
      result.words[0] = bits_as<uint32_t>(widen_half(static_cast<uint16_t>(a.words[0])));
      break;
    case Wrapper::narrow_halves:
      result.words[0] = narrow_halves(low, high);
      break;
    case Wrapper::narrow_bfloats:
      result.words[0] = narrow_bfloats(low, high);
      break;
    case Wrapper::round_to_level:
      result.words[0] = round_to_level(low);
      break;
    case Wrapper::move_pointer:
      result = load_global(moved(given + kWarp, -2 * lane - 1));
      break;
    case Wrapper::copy_async:
      copy_async(own, given, lane % 17);
      commit_copies();
      wait_for_copies<0>();
      result = load_shared(own);
      break;
    case Wrapper::from_lane:
      result.words[0] = from_lane(a.words[0], lane - 3);
      break;
    case Wrapper::load_matrices:
    case Wrapper::load_transposed:
      store_shared(own, a);
      sync_block();
      job.wrapper == Wrapper::load_matrices ? load_matrices<false>(result.words, own)
                                            : load_matrices<true>(result.words, own);
      break;
    case Wrapper::multiply_sparse_halves:
    case Wrapper::multiply_sparse_bfloats: {
      float sums[4] = {1, 1, 1, 1};
      const uint32_t metadata = load_global(given + 2 * kWarp).words[0];
      job.wrapper == Wrapper::multiply_sparse_halves
          ? multiply_sparse_halves(sums, a.words, b.words, metadata)
          : multiply_sparse_bfloats(sums, a.words, b.words, metadata);
      result = bits_as<ProbeWords>(sums);
      break;
    }
    case Wrapper::multiply_halves:
      result = product_of<float>(a, b, [](auto&... all) { multiply_halves(all...); });
      break;
    case Wrapper::multiply_bfloats:
      result = product_of<float>(a, b, [](auto&... all) { multiply_bfloats(all...); });
      break;
    case Wrapper::multiply_bytes:
      result = product_of<int>(a, b, [](auto&... all) { multiply_bytes(all...); });
      break;
  }
  store_global(element_at<ProbeWords>(job.at.out, lane), result);
}

}  // namespace

Kernel<ProbeJob> kernel_for(const ProbeJob& /*job*/) {
  return &probe_wrapper;
}

}  // namespace bandloom::gpu
