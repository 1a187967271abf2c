// Checks that a program takes a particular path through the compiler, and is right on it.
#ifndef KILN_TEST_CPU_PATHS_H_
#define KILN_TEST_CPU_PATHS_H_

#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kiln/compiler.h"
#include "kiln/runner.h"

namespace kiln {

inline constexpr char kCombiners[] = R"(HloModule m
  sum { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT r = add(a, b) }
  max { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT r = maximum(a, b) }
)";

// `sign` is text that the optimised module has only if the path was taken.
inline void ExpectPathAgrees(const std::string& body, const std::string& sign) {
  const auto module = ParseModule(kCombiners + body);
  ASSERT_TRUE(module.ok()) << module.status();
  for (const char* cpu : {"native", "generic"}) {
    EXPECT_EQ(RunAndCompare(**module, {.cpu = cpu, .verify_each_pass = true}), absl::OkStatus())
        << cpu << body;
  }
  ASSERT_EQ(RunPasses(**module, {"default"}, {.cpu = "x86-64-v3", .target = "x86_64-linux-gnu"}),
            absl::OkStatus());
  EXPECT_THAT(PrintModule(**module), testing::ContainsRegex(sign));
}

}  // namespace kiln

#endif  // KILN_TEST_CPU_PATHS_H_
