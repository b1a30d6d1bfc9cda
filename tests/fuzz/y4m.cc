#include "image/video/y4m.h"

#include "support.h"

void bandloom::fuzz::take(std::string_view input) {
  const formats::File file = as_file(input);
  image::Y4mReader reader(file.get(), "");
  const image::Y4mHeader& header = reader.header();
  const image::Y4mHeader resized = header.resized({32768, 7});
  require(image::Y4mHeader::parse(resized.text()).frame_bytes() == resized.frame_bytes());
  if (!is_small({header.size.height, header.size.width})) return;
  std::vector<std::byte> frame(header.frame_bytes());
  while (reader.read_frame(frame)) {
    const View last = header.plane(frame.data(), header.has_chroma ? 2 : 0);
    require(static_cast<std::byte*>(last.data) + last.layout.byte_count() ==
            frame.data() + frame.size());
  }
}
