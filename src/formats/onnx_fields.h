// The field numbers of onnx.proto that we use.
#pragma once

#include <cstdint>

namespace bandloom::formats::field {

namespace model {
enum : uint8_t {
  ir_version = 1,
  producer_name = 2,
  graph = 7,
  opset_import = 8,
  metadata_props = 14,
  functions = 25
};
}
namespace function {
enum : uint8_t {
  name = 1,
  input = 4,
  output = 5,
  node = 7,
  opset_import = 9,
  domain = 10,
  attribute_proto = 11,
  overload = 13
};
}
namespace graph {
enum : uint8_t {
  node = 1,
  name = 2,
  initializer = 5,
  input = 11,
  output = 12,
  sparse_initializer = 15
};
}
namespace node {
enum : uint8_t {
  input = 1,
  output = 2,
  name = 3,
  op_type = 4,
  attribute = 5,
  doc_string = 6,
  domain = 7,
  overload = 8,
  metadata_props = 9
};
}
namespace attribute {
enum : uint8_t {
  name = 1,
  f = 2,
  i = 3,
  s = 4,
  t = 5,
  floats = 7,
  ints = 8,
  type = 20,
  ref_attr_name = 21
};
}
namespace attribute_type {
enum : uint8_t { real = 1, integer = 2, text = 3, reals = 6, integers = 7 };
}
namespace tensor {
enum : uint8_t {
  dims = 1,
  data_type = 2,
  float_data = 4,
  int32_data = 5,
  int64_data = 7,
  name = 8,
  raw_data = 9,
  double_data = 10,
  uint64_data = 11,
  external_data = 13,
  data_location = 14,
};
}
/// Of ValueInfoProto and the messages inside it.
namespace port {
enum : uint8_t {
  name = 1,
  type = 2,
  tensor_type = 1,
  elem_type = 1,
  shape = 2,
  dim = 1,
  dim_value = 1
};
}
/// Of a string pair, and of an opset's domain and version.
namespace entry {
enum : uint8_t { key = 1, value = 2 };
}

}  // namespace bandloom::formats::field
