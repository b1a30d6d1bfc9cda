#include "graph/cuda/gpu_program.h"

#include <algorithm>

#include "core/interruption.h"
#include "core/memory_limit.h"
#include "core/view_lists.h"
#include "graph/arena.h"
#include "graph/passes/passes.h"

namespace bandloom::graph {
namespace {

// Bands of this much already fill any GPU, and leave the rest of its memory to others.
constexpr double kMostBandBytes = 1 << 30;

// The strides of a storage that holds just `rows`.
InlineLayout holding(InlineLayout layout, Range rows) {
  const int64_t row = layout.byte_strides[kRows];
  const bool is_planar = layout.byte_strides[1] >= row;
  layout.byte_strides[0] = rows.size() * row * (is_planar ? layout.shape[1] : 1);
  if (is_planar) layout.byte_strides[1] = rows.size() * row;
  return layout;
}

}  // namespace

GpuProgram::GpuProgram(Graph graph, const GpuTarget& target, int64_t repeats)
    : repeats_(repeats),
      wanted_bytes_(static_cast<int64_t>(
          std::min({kMostBandBytes, target.gpu.facts().memory_bytes / 4, memory_limit() / 4}))) {
  fold_constants(graph);
  for (const auto& [values, layouts] :
       {std::pair{&graph.inputs, &inputs}, {&graph.outputs, &outputs}}) {
    for (const int value : *values) {
      Layout layout = graph.layout(value);
      if (repeats != 1 && (layout.rank() == 0 || layout.shape[0] != 1))
        fail("the model takes only a batch of one");
      if (repeats != 1) layout.shape[0] = repeats;
      layouts->push_back(checked_layout(layout.dtype, layout.shape));
    }
  }
  const auto is_empty = [](const Layout& layout) { return layout.element_count() == 0; };
  if (std::ranges::all_of(outputs, is_empty)) return;
  optimise_for_gpu(graph);
  parts_ = make_gpu_stages(graph, target);
  std::vector<Range> rows;
  rows.reserve(parts_.outputs.size());
  for (const int storage : parts_.outputs)
    rows.push_back({0, parts_.storages[storage].layout.shape[kRows]});
  const auto choices =
      detail::Choices::of("model on ", std::string_view(target.gpu.facts().name), ": ",
                          std::ssize(parts_.stages), " stages to ", InlineLayout(outputs[0]));
  bands_ = bands_of(rows, choices.size("bands", count_bands(rows), 1, rows[0].size()));
}

GpuProgram::Band GpuProgram::band_of(const std::vector<Range>& rows, int64_t number,
                                     int64_t count) const {
  const std::vector<Storage>& storages = parts_.storages;
  const std::vector<GpuStage>& stages = parts_.stages;
  Band band{std::vector<Range>(storages.size()), std::vector<int64_t>(storages.size(), -1)};
  for (size_t i = 0; i < rows.size(); ++i) {
    const auto bound = [&](int64_t part) { return rows[i].begin + rows[i].size() * part / count; };
    band.rows[parts_.outputs[i]] = {bound(number), bound(number + 1)};
  }
  std::vector<const GpuStage*> last_users(storages.size());
  for (auto stage = stages.rbegin(); stage != stages.rend(); ++stage) {
    Range& made = band.rows[stage->result.storage];
    if (made.size() == 0) continue;
    made = {made.begin - made.begin % stage->row_multiple,
            detail::round_up(made.end, stage->row_multiple)};
    for (const auto& [tensor, rows_read] : stage->reads) {
      const Range own = rows_read(made);
      const Range needed = tensor.row_shift
                               ? Range{own.begin + *tensor.row_shift, own.end + *tensor.row_shift}
                               : Range{0, storages[tensor.storage].layout.shape[kRows]};
      band.rows[tensor.storage] = detail::hull(band.rows[tensor.storage], needed);
      if (last_users[tensor.storage] == nullptr) last_users[tensor.storage] = &*stage;
    }
  }

  Arena arena;
  for (const GpuStage& stage : stages) {
    const int made = stage.result.storage;
    const InlineLayout& layout = storages[made].layout;
    if (storages[made].home == Storage::Home::arena && band.offsets[made] < 0 &&
        band.rows[made].size() > 0) {
      band.offsets[made] =
          arena.take(layout.shape[0] * holding(layout, band.rows[made]).byte_strides[0]);
    }
    for (const GpuStage::Read& read : stage.reads) {
      const int storage = read.tensor.storage;
      if (last_users[storage] != &stage || band.offsets[storage] < 0) continue;
      last_users[storage] = nullptr;
      arena.give_back(band.offsets[storage]);
    }
  }
  band.bytes = arena.size();
  return band;
}

std::vector<GpuProgram::Band> GpuProgram::bands_of(const std::vector<Range>& rows,
                                                   int64_t count) const {
  std::vector<Band> bands;
  bands.reserve(count);
  for (int64_t number = 0; number < count; ++number) bands.push_back(band_of(rows, number, count));
  return bands;
}

// Thinner bands stop paying where a model looks at the whole picture, or far around each pixel.
int64_t GpuProgram::count_bands(const std::vector<Range>& rows) const {
  int64_t count = 1;
  for (int64_t bytes = band_of(rows, 0, 1).bytes;
       bytes > wanted_bytes_ && 2 * count <= rows[0].size(); count *= 2) {
    const int64_t fewer = band_of(rows, count, 2 * count).bytes;
    if (fewer > bytes / 4 * 3) break;
    bytes = fewer;
  }
  return count;
}

void GpuProgram::queue_bands(gpu::Call& call, const std::vector<Band>& bands,
                             std::span<const InlineConstView> in,
                             std::span<const InlineView> out) const {
  if (bands.empty()) return;
  std::byte* const arena = call.scratch(std::ranges::max(bands, {}, &Band::bytes).bytes);
  std::vector<InlineView> views(parts_.storages.size());
  for (size_t i = 0; i < views.size(); ++i) {
    const Storage& storage = parts_.storages[i];
    // No stage writes an input or a constant.
    if (storage.home == Storage::Home::input)
      views[i] = {const_cast<void*>(in[storage.number].data), in[storage.number].layout};
    if (storage.home == Storage::Home::output)
      views[i] = {out[storage.number].data, permuted(out[storage.number].layout, storage.order)};
    if (storage.home == Storage::Home::constant) {
      views[i] = {const_cast<std::byte*>(call.use(storage.constant)) + gpu::Tables::kFirstOffset,
                  storage.layout};
    }
  }
  std::vector<InlineView> reads;
  const auto queue_band = [&](const Band& band, int64_t image) {
    const auto view_of = [&](const GpuTensor& tensor) {
      const Storage& storage = parts_.storages[tensor.storage];
      InlineView view = views[tensor.storage];
      if (storage.home == Storage::Home::arena) {
        const Range rows = band.rows[tensor.storage];
        view = {
            arena + band.offsets[tensor.storage] - rows.begin * storage.layout.byte_strides[kRows],
            holding(storage.layout, rows)};
      } else if (repeats_ != 1 && storage.home != Storage::Home::constant) {
        view.data = static_cast<std::byte*>(view.data) + image * view.layout.byte_strides[0];
        view.layout.shape[0] = 1;
      }
      return tensor.view_of(view);
    };
    for (const GpuStage& stage : parts_.stages) {
      const Range rows = band.rows[stage.result.storage];
      if (rows.size() == 0) continue;
      reads.clear();
      for (const GpuStage::Read& read : stage.reads) reads.push_back(view_of(read.tensor));
      call.note(stage.label, ", rows ", rows, '\n');
      stage.queue(call, reads, view_of(stage.result), rows);
    }
  };
  for (int64_t image = 0; image < repeats_; ++image) {
    for (const Band& band : bands) {
      detail::check_interruption();
      queue_band(band, image);
    }
  }
}

void GpuProgram::queue(gpu::Call& call, std::span<const InlineConstView> in,
                       std::span<const InlineView> out) const {
  queue_bands(call, bands_, in, out);
}

void GpuProgram::run(gpu::Call& call, std::span<const ConstView> in,
                     std::span<const View> out) const {
  detail::check_views(inputs, outputs, in, out);
  if (size_rules) size_rules->warn(model_shapes);
  for (const ConstView& view : in) gpu::check_aligned(view.layout, view.data, "an input");
  for (const View& view : out) gpu::check_aligned(view.layout, view.data, "out");
  std::vector<InlineConstView> read;
  std::vector<InlineView> written;
  for (const ConstView& view : in) read.push_back(call.read(view));
  for (const View& view : out) written.push_back(call.write(view));
  queue(call, read, written);
}

gpu::Call::Outline GpuProgram::outline(const gpu::Gpu& gpu) const {
  return gpu::Call::outline(gpu, [&](gpu::Call& call) {
    std::vector<InlineConstView> in;
    std::vector<InlineView> out;
    for (const Layout& layout : inputs) {
      call.note("input ", layout.shape, ' ', layout.dtype, '\n');
      in.push_back(call.read({nullptr, layout}));
    }
    for (const Layout& layout : outputs) {
      call.note("output ", layout.shape, ' ', layout.dtype, '\n');
      out.push_back(call.write({nullptr, layout}));
    }
    call.note("bands: ", bands_.size(), '\n', size_rules ? size_rules->explain() : "");
    queue(call, in, out);
  });
}

Range GpuProgram::input_rows(Range output_rows) const {
  const Range rows = band_of({output_rows}, 0, 1).rows[0];
  // Rows that are all padding read nothing, but a view is never empty.
  return rows.size() > 0 ? rows : Range{0, inputs[0].shape[kRows]};
}

void GpuProgram::queue_rows(gpu::Call& call, const InlineConstView& input, const InlineView& output,
                            Range output_rows) const {
  const auto from_origin = [](auto view, Range rows, const Layout& whole) {
    view.data = static_cast<std::byte*>(const_cast<void*>(static_cast<const void*>(view.data))) -
                rows.begin * view.layout.byte_strides[kRows];
    view.layout.shape = whole.shape;
    return std::array{view};
  };
  queue_bands(call, bands_of({output_rows}, count_bands({output_rows})),
              from_origin(input, input_rows(output_rows), inputs[0]),
              from_origin(output, output_rows, outputs[0]));
}

}  // namespace bandloom::graph
