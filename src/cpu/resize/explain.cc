#include <algorithm>
#include <string>

#include "core/checks.h"
#include "cpu/resize/program.h"

namespace bandloom::detail {
namespace {

std::string describe(std::string_view role, const Axis& axis) {
  if (axis.index == kNoAxis) return {};
  const std::string start = concat("  ", role, ": axis ", axis.index, ", ", axis.in_size);
  if (!axis.band) return start + "\n";
  const std::string taps =
      axis.is_filtered() ? concat("up to ", axis.band->max_taps, " taps") : std::string("copies");
  return concat(start, " to ", axis.out_size, ", ", taps, '\n');
}

}  // namespace

std::string explain(const ResizeProgram& program) {
  std::string text = concat(program.problem.input.dtype, ' ', program.input.shape, " to ",
                            program.problem.output.dtype, ' ', program.output.shape, " on ",
                            name_of(program.isa), '\n');
  if (program.steps.empty()) return text + "  the output is empty\n";
  for (const Axis& axis : program.planes) text += describe("planes", axis);
  text += describe("rows", program.y) + describe("columns", program.x) +
          describe("interleaved channels", program.channel);

  const Dims& strides = program.output.byte_strides;
  const bool scatters =
      !is_gapless({program.x.of(strides), program.channel.of(strides)}, program.x.out_size,
                  program.channel.in_size, program.output.dtype);
  const int scatter = static_cast<int>(program.steps.size()) - 1;
  int number = 0;
  for (int index = 0; index <= scatter; ++index) {
    const bool is_copy = program.ends_with_copy && index + 1 == scatter;
    if (scatters ? is_copy : index == scatter) continue;
    const Step& step = program.steps[index];
    const bool along_row = program.x.band && step.writes_output_columns &&
                           (index == 0 || !program.steps[index - 1].writes_output_columns);
    const bool is_blend = program.blends_rows && index == program.ring_steps;
    text += concat("  step ", ++number, ": ",
                   !along_row ? ""
                   : is_blend ? "both axes at once: "
                              : "columns: ",
                   step.name);
    if (index + 1 == program.ring_steps && !program.accumulates) {
      text += concat(", into a ring of ", program.workspace.results[index].count, " rows");
    }
    text += '\n';
  }
  const bool streams = !scatters && program.streams;
  return concat(text, "  strips of ", program.strip_width, " columns, ", program.output_batch,
                " rows at a time", streams ? ", streamed past the cache" : "",
                "\n  tasks: ", program.tasks, ", workers: ", program.workers,
                ", workspace per worker: ", program.workspace.size, " bytes\n");
}

}  // namespace bandloom::detail
