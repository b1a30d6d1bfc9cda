#include "pipeline/damage.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <set>
#include <utility>

#include "cpu/shuffle/views.h"
#include "pipeline/block_spectra.h"

namespace bandloom::pipeline {
namespace {

// Damage is a root mean square in levels of luma. These three are those of models/damage.py.
constexpr double kFullDamage = 10;
constexpr double kDamageAt50 = 5.3;
constexpr double kDamagePower = 0.45;
// Below this, the models for clean pictures do better.
constexpr double kLeastDamage = 1.75;

constexpr double kMostJudgedPixels = 4e6;
constexpr size_t kLeastBlocks = 16;

// The five lowest frequencies but for the mean, with their steps at quality 50.
constexpr std::array<std::pair<int, double>, 5> kLowSteps{
    {{1, 11}, {2, 10}, {8, 12}, {9, 12}, {16, 14}}};

// The step whose multiples one coefficient gathers at; 0 if there is none.
int step_of(const std::vector<Spectrum>& spectra, int coefficient) {
  std::map<int, int> halves;
  for (const Spectrum& spectrum : spectra)
    ++halves[static_cast<int>(std::lround(2 * std::abs(spectrum[coefficient])))];
  int best = 0;
  double best_score = 0.35;
  // Rounding to whole levels blurs a smaller step, and a larger one is that of quality 5.
  for (int step = 3; step <= 128; ++step) {
    double score = 0;
    double count = 0;
    std::set<int> multiples;
    for (auto entry = halves.upper_bound(step); entry != halves.end(); ++entry) {
      score += entry->second * std::cos(std::numbers::pi * entry->first / step);
      count += entry->second;
      if (multiples.size() < 3) multiples.insert((entry->first + step) / (2 * step));
    }
    // A drawing may repeat one or two blocks, which would fit many steps.
    if (count < kLeastBlocks || multiples.size() < 3) break;
    // Chance gives a sum with a deviation of 0.7 times that root.
    if (score / count <= best_score || score < 2.4 * std::sqrt(count)) continue;
    best_score = score / count;
    best = step;
  }
  return best;
}

// Of a picture that was once a JPEG with this grid; else 0.
double coarseness_in(const std::vector<Spectrum>& spectra) {
  std::array<double, kLowSteps.size()> ratios;
  std::ranges::transform(kLowSteps, ratios.begin(), [&](const auto& entry) {
    return step_of(spectra, entry.first) / entry.second;
  });
  std::ranges::sort(ratios);
  return ratios[3] <= 1.5 * ratios[1] ? ratios[2] : 0;
}

// The variance of the noise that the flattest tenth of the blocks would have, going by the
// frequencies whose two indices add up to a sum in `band`.
double floor_in(const std::vector<Spectrum>& spectra, Range band) {
  std::vector<double> energies(spectra.size());
  double terms = 0;
  for (int i = 0; i < kBlockSide * kBlockSide; ++i) {
    const int sum = i / kBlockSide + i % kBlockSide;
    if (sum < band.begin || sum >= band.end) continue;
    ++terms;
    for (size_t block = 0; block < spectra.size(); ++block)
      energies[block] += spectra[block][i] * spectra[block][i];
  }
  const auto tenth = energies.begin() + std::ssize(energies) / 10;
  std::ranges::nth_element(energies, tenth);
  // That quantile of chi-square, by Wilson and Hilferty's formula.
  const double spread = 2 / (9 * terms);
  return *tenth / (terms * std::pow(1 - spread - 1.2816 * std::sqrt(spread), 3));
}

// Noise is as strong at all frequencies, while texture falls off from one band to the next.
// Compression erases the highest ones.
double noise_in(const Spectra& blocks, bool is_compressed) {
  // A blown sky or a black bar hides the noise. Where most is clipped, the rest is text or lines.
  const auto& spectra =
      2 * blocks.unclipped.size() > blocks.all.size() ? blocks.unclipped : blocks.all;
  if (spectra.size() < kLeastBlocks) return 0;
  const double lower = floor_in(spectra, is_compressed ? Range{2, 4} : Range{5, 8});
  const double higher = floor_in(spectra, is_compressed ? Range{4, 6} : Range{9, 15});
  // A high floor is more likely texture, so its fall counts for more. Fitted on training pictures.
  const double weight = std::min(0.15 + std::pow(lower / 100, 2) / 3, 2.0);
  // The codec's own error is part of the floor, and is counted already.
  const double share = is_compressed ? 0.8 : 1;
  return share * std::sqrt(std::clamp(higher - weight * (lower - higher), 0.0, higher));
}

double strength_of(const ConstView& picture, double coarseness) {
  const LumaStrips strips(picture);
  Spectra spectra = strips.spectra({});
  // A file may be a finer copy of a coarser one, and may have been cropped in between.
  coarseness = std::max(coarseness, coarseness_in(spectra.all));
  if (const Size origin = strips.likeliest_origin(); origin != Size{}) {
    Spectra shifted = strips.spectra(origin);
    if (const double earlier = coarseness_in(shifted.all); earlier > coarseness) {
      coarseness = earlier;
      spectra = std::move(shifted);
    }
  }
  const double damage = std::hypot(kDamageAt50 * std::pow(coarseness, kDamagePower),
                                   noise_in(spectra, coarseness > 0));
  return damage < kLeastDamage ? 0 : std::min(std::round(100 * damage / kFullDamage) / 100, 1.0);
}

class PeekedRows final : public RowSource {
 public:
  PeekedRows(Source source, int64_t count) : source_(std::move(source)) {
    shape = source_->shape;
    top_ = memory_.rows(shape, count);
    source_->read(top_);
  }

  ConstView top() const { return top_; }

  void read(const View& rows) override {
    const int64_t count = rows.layout.shape[0];
    const int64_t held = std::min(top_.layout.shape[0] - next_, count);
    if (held > 0) detail::copy_view(rows_of(top_, {next_, next_ + held}), rows_of(rows, {0, held}));
    if (held < count) source_->read(rows_of(rows, {held, count}));
    next_ += held;
  }

 private:
  Source source_;
  RowBuffer memory_;
  View top_;
  int64_t next_ = 0;
};

}  // namespace

double coarseness_of_table(std::span<const uint16_t, 64> steps) {
  // Of the frequencies below, in the table of the standard's Annex K.
  constexpr double kSumAt50 = 226;
  double sum = 0;
  for (int i = 0; i < kBlockSide * kBlockSide; ++i)
    sum += i / kBlockSide + i % kBlockSide <= 4 ? steps[i] : 0;
  return sum / kSumAt50;
}

double coarseness_of_quality(double quality) {
  return quality < 50 ? 50 / quality : (100 - quality) / 50;
}

double estimated_strength(Source& source, double coarseness) {
  if (const std::optional<ConstView> whole = source->whole())
    return strength_of(*whole, coarseness);
  const Size size = source->shape.size;
  const auto rows =
      static_cast<int64_t>(std::ceil(kMostJudgedPixels / static_cast<double>(size.width)));
  auto peeked = std::make_unique<PeekedRows>(std::move(source), std::min(rows, size.height));
  const double strength = strength_of(peeked->top(), coarseness);
  source = std::move(peeked);
  return strength;
}

}  // namespace bandloom::pipeline
