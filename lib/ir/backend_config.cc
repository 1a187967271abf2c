#include "ir/backend_config.h"

#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

namespace kiln {
namespace {

using Words = std::vector<std::string>;

std::vector<Words> Entries(std::string_view config) {
  std::vector<Words> entries;
  for (const std::string& entry :
       Words(absl::StrSplit(std::string(config), absl::ByAnyChar("{,}"))))
    entries.push_back(absl::StrSplit(entry, absl::ByAnyChar(" \t\r\n=:"), absl::SkipEmpty()));
  return entries;
}

}  // namespace

std::vector<std::string> ConfigKeys(std::string_view config) {
  std::vector<std::string> keys;
  if (config.starts_with("{\"")) return keys;
  for (const Words& words : Entries(config)) {
    if (!words.empty()) keys.push_back(words[0]);
  }
  return keys;
}

std::string ConfigWord(std::string_view config, std::string_view key) {
  for (const Words& words : Entries(config)) {
    if (words.size() >= 2 && words[0] == key) return words[1];
  }
  return "";
}

std::optional<int64_t> ConfigInteger(std::string_view config, std::string_view key) {
  const std::string word = ConfigWord(config, key);
  if (word == "true" || word == "false") return word == "true";
  if (int64_t value = 0; absl::SimpleAtoi(word, &value)) return value;
  return std::nullopt;
}

}  // namespace kiln
