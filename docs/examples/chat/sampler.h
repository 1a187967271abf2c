// Draws the next token.
#ifndef KILN_EXAMPLES_CHAT_SAMPLER_H_
#define KILN_EXAMPLES_CHAT_SAMPLER_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <random>
#include <ranges>
#include <span>
#include <vector>

struct Sampler {
  double temperature = 1;  // 0 always takes the likeliest.
  size_t top_k = 0;        // Only so many of the likeliest may be drawn, if this is not 0.
  double top_p = 1;        // And of those, only the fewest that hold this share.
  std::mt19937_64 random;

  int64_t Draw(std::span<const float> scores) {
    if (temperature == 0) return std::ranges::max_element(scores) - scores.begin();
    std::vector<int> best(top_k == 0 ? scores.size() : std::min(top_k, scores.size()));
    const auto score = [&](int token) { return scores[token]; };
    std::ranges::partial_sort_copy(std::views::iota(0, static_cast<int>(scores.size())), best,
                                   std::greater(), score, score);
    std::vector<double> sums;
    double sum = 0;
    for (const int token : best)
      sums.push_back(sum += std::exp((score(token) - score(best[0])) / temperature));
    const double kept = *std::ranges::lower_bound(sums, top_p * sum);
    const double drawn = std::uniform_real_distribution(0.0, kept)(random);
    return best[std::ranges::lower_bound(sums, drawn) - sums.begin()];
  }
};

#endif  // KILN_EXAMPLES_CHAT_SAMPLER_H_
