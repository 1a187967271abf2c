#include "runtime/cgroup.h"

#include <unistd.h>

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>

#include "gtest/gtest.h"

namespace kiln {
namespace {

// A folder that stands for /proc/self, with the cgroups' mounts in it.
class CgroupTest : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(self_); }

  void Write(const std::string& name, const std::string& text) {
    std::filesystem::create_directories((self_ / name).parent_path());
    std::ofstream(self_ / name, std::ios::app) << text << "\n";
  }
  void Mount(const std::string& top, const std::string& folder, const std::string& kind) {
    Write("mountinfo",
          "30 24 0:26 " + top + " " + (self_ / folder).string() + " rw shared:4 - " + kind);
  }
  size_t Quota() const { return kiln_cpu_quota(self_.c_str()); }

 private:
  std::filesystem::path self_ = testing::TempDir() + "kiln_cgroups_" + std::to_string(getpid());
};

TEST_F(CgroupTest, TakesTheLeastOfACgroupAndItsParents) {
  EXPECT_EQ(Quota(), SIZE_MAX);
  Write("cgroup", "0::/a.slice/b:c/d");
  Mount("/", "v\\0402", "cgroup2 cgroup2 rw");
  Write("v 2/other/cpu.max", "100000 100000");
  Write("v 2/a.slice/b:c/cpu.max", "max 100000");
  EXPECT_EQ(Quota(), SIZE_MAX);
  Write("v 2/a.slice/b:c/d/cpu.max", "800000 100000");
  EXPECT_EQ(Quota(), 8);
  Write("v 2/a.slice/cpu.max", "250000 100000");
  EXPECT_EQ(Quota(), 3);
  Write("v 2/cpu.max", "1000 100000");
  EXPECT_EQ(Quota(), 1);
}

TEST_F(CgroupTest, ReadsVersionOne) {
  Write("cgroup", "5:cpuset:/other\n4:cpuacct,cpu:/jobs/7\n0::/");
  Mount("/", "set", "cgroup cgroup rw,cpuset");
  Mount("/", "cpu", "cgroup cgroup rw,cpu,cpuacct");
  Mount("/", "unified", "cgroup2 cgroup2 rw");
  for (const auto& [folder, quota] : {std::pair<std::string, std::string>{"cpu/jobs/7", "-1"},
                                      {"cpu/jobs", "200000"},
                                      {"cpu/other", "1000"},
                                      {"set/jobs", "1000"}}) {
    Write(folder + "/cpu.cfs_quota_us", quota);
    Write(folder + "/cpu.cfs_period_us", "50000");
  }
  EXPECT_EQ(Quota(), 4);
}

TEST_F(CgroupTest, AContainerSeesOnlyItsOwnPart) {
  Write("cgroup", "0::/docker/abc");
  Mount("/docker/ab", "neighbour", "cgroup2 cgroup2 rw");
  Mount("/docker/abc", "own", "cgroup2 cgroup2 rw");
  Write("neighbour/cpu.max", "100000 100000");
  Write("own/cpu.max", "200000 100000");
  EXPECT_EQ(Quota(), 2);
}

}  // namespace
}  // namespace kiln
