#include <unistd.h>

#include <cstdio>
#include <fstream>
#include <numeric>
#include <string>

#include "runtime/checksum.h"
#include "runtime/handmade.h"

namespace kiln {
namespace {

uint64_t ChecksumOf(const std::string& bytes) {
  kiln_checksum sum = {};
  kiln_checksum_add(&sum, bytes.data(), bytes.size());
  return kiln_checksum_value(&sum);
}

TEST(WeightsTest, TheChecksumIsWhatStoredProgramsHold) {
  std::string bytes(200, 0);
  std::iota(bytes.begin(), bytes.end(), 0);
  EXPECT_EQ(ChecksumOf(bytes), 0x29707c7963964382U);
}

TEST(WeightsTest, EveryFlippedBitIsNoticedThoughTheFileWasWholeBefore) {
  const std::string path = testing::TempDir() + "kiln_weights_" + std::to_string(getpid());
  const kiln_weights_header header = {.version = KILN_WEIGHTS_VERSION, .bytes = 128};
  const std::string weights(header.bytes, 'w');
  Handmade program({}, {});
  program.header.weights_path = path.c_str();
  program.header.weights_header = &header;
  program.header.weights_checksum = ChecksumOf(weights);
  const auto status_with = [&](const std::string& contents) {
    std::ofstream(path).write(reinterpret_cast<const char*>(&header), sizeof header) << contents;
    kiln_context* context = nullptr;
    const int status = kiln_context_create(program.Finish(), nullptr, &context);
    kiln_context_destroy(context);
    return status;
  };
  for (size_t bit = 0; bit < 8 * weights.size(); ++bit) {
    std::string damaged = weights;
    damaged[bit / 8] = static_cast<char>('w' ^ 1 << bit % 8);
    ASSERT_EQ(status_with(weights), KILN_OK);
    ASSERT_EQ(status_with(damaged), KILN_WEIGHTS_MISMATCH) << bit;
  }
  program.header.version = 1;
  program.header.weights_checksum = 0;
  EXPECT_EQ(status_with(weights), KILN_OK);
  std::remove(path.c_str());
}

}  // namespace
}  // namespace kiln
