// Byte-level byte-pair encoding, as Hugging Face's `tokenizers` does it.
#ifndef KILN_EXAMPLES_CHAT_TOKENIZER_H_
#define KILN_EXAMPLES_CHAT_TOKENIZER_H_

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// Written by vocabulary.py.
//   kTexts, kTextStarts  the bytes of all tokens, and where those of each start
//   kByteTokens          the token of each byte, or -1 if the model drops it
//   kMerges              sorted rows of two neighbours, their rank, and the token that they make
//   kPatterns            what finds kAddedTokens, and then each pattern that splits the rest
#include "vocabulary.h"

using Tokens = std::vector<int64_t>;

class Pattern {
 public:
  explicit Pattern(const char* text) {
    int error = 0;
    size_t offset = 0;
    code_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(text), PCRE2_ZERO_TERMINATED,
                              PCRE2_UTF | PCRE2_UCP | PCRE2_MATCH_INVALID_UTF, &error, &offset,
                              nullptr));
    if (!code_) throw std::runtime_error(std::string("PCRE2 cannot read the pattern ") + text);
  }

  // The matches, and what lies around them, in order.
  std::vector<std::string_view> Split(std::string_view text) const {
    const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(
        pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
    const size_t* const ends = pcre2_get_ovector_pointer(match.get());
    std::vector<std::string_view> pieces;
    size_t at = 0;
    while (pcre2_match(code_.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), at,
                       PCRE2_NOTEMPTY, match.get(), nullptr) >= 0) {
      if (ends[0] > at) pieces.push_back(text.substr(at, ends[0] - at));
      pieces.push_back(text.substr(ends[0], ends[1] - ends[0]));
      at = ends[1];
    }
    if (at < text.size()) pieces.push_back(text.substr(at));
    return pieces;
  }

 private:
  std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> code_{nullptr, pcre2_code_free};
};

class Tokenizer {
 public:
  static constexpr size_t kSize = std::size(kTextStarts) - 1;

  static std::string_view Decode(int64_t token) {
    return {kTexts + kTextStarts[token], kTexts + kTextStarts[token + 1]};
  }

  Tokens Encode(std::string_view text) const {
    Tokens tokens;
    for (const std::string_view piece : patterns_[0].Split(text)) {
      const auto* added = std::ranges::find(kAddedTokens, piece, Decode);
      if (added != kAddedTokens.end()) {
        tokens.push_back(*added);
      } else {
        Append(piece, 1, tokens);
      }
    }
    return tokens;
  }

 private:
  void Append(std::string_view text, size_t pattern, Tokens& tokens) const {
    if (pattern < patterns_.size()) {
      for (const auto piece : patterns_[pattern].Split(text)) Append(piece, pattern + 1, tokens);
    } else {
      std::ranges::copy(Merge(text), std::back_inserter(tokens));
    }
  }

  // Starts from bytes, and keeps joining the neighbours of the lowest rank.
  static Tokens Merge(std::string_view word) {
    Tokens tokens;
    for (const unsigned char byte : word) {
      if (kByteTokens[byte] >= 0) tokens.push_back(kByteTokens[byte]);
    }
    const auto neighbours = [](const int* row) {
      return std::pair<int64_t, int64_t>(row[0], row[1]);
    };
    while (true) {
      const int* best = nullptr;
      size_t at = 0;
      for (size_t i = 1; i < tokens.size(); ++i) {
        const std::pair pair(tokens[i - 1], tokens[i]);
        for (const int* row : std::ranges::equal_range(kMerges, pair, {}, neighbours)) {
          if (best == nullptr || row[2] < best[2]) best = row, at = i;
        }
      }
      if (best == nullptr) return tokens;
      tokens[at - 1] = best[3];
      tokens.erase(tokens.begin() + at);
    }
  }

  std::vector<Pattern> patterns_{std::begin(kPatterns), std::end(kPatterns)};
};

// Takes from `bytes` all but an unfinished UTF-8 character at the end, as a token may leave.
inline std::string TakeWholeCharacters(std::string& bytes) {
  size_t whole = bytes.size();
  for (size_t back = 1; back <= std::min<size_t>(3, bytes.size()); ++back) {
    const size_t ones = std::countl_one(static_cast<unsigned char>(bytes[bytes.size() - back]));
    if (ones == 1) continue;  // It continues a character. The first byte gives the length.
    if (ones > back) whole -= back;
    break;
  }
  std::string taken = bytes.substr(0, whole);
  bytes.erase(0, whole);
  return taken;
}

#endif  // KILN_EXAMPLES_CHAT_TOKENIZER_H_
