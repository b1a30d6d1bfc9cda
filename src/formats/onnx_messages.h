// The fields of ONNX's messages, and the small messages that hold no others.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "bandloom/custom_op.h"
#include "bandloom/model.h"

namespace bandloom::formats {

std::vector<std::string_view> all_of(std::string_view message, int64_t number);
std::optional<std::string_view> last_of(std::string_view message, int64_t number);
/// Empty if the field is absent.
std::string text_of(std::string_view message, int64_t number);
int64_t integer_of(std::string_view message, int64_t number, int64_t otherwise);
/// Empty for ONNX's own.
std::string domain_of(std::string_view message, int64_t number);

Port read_port(std::string_view message);
/// Empty for the kinds that no operator of ours takes, such as graphs.
std::optional<Attribute> read_attribute(std::string_view message);

}  // namespace bandloom::formats
