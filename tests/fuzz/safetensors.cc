#include "formats/checkpoint.h"
#include "support.h"

void bandloom::fuzz::take(std::string_view input) {
  if (input.starts_with("{\"")) formats::read_shard_index(input);
  const formats::Checkpoint checkpoint(as_file(input), "input");
  for (const auto& [name, tensor] : checkpoint.tensors()) {
    if (!tensor.sparse) {
      std::vector<uint8_t> bytes(tensor.info.bytes);
      checkpoint.read_dense(tensor, bytes.data());
    }
    use(checkpoint.read_sparse(tensor));
  }
}
