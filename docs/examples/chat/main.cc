// Answers each line of its input. A model with no chat template continues the line instead.
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <iostream>
#include <string>

#define CXXOPTS_NO_REGEX  // Saves time, both in compiling and in starting.
#include <cxxopts.hpp>

#include "model.h"
#include "sampler.h"
#include "tokenizer.h"

namespace {

struct Chat {
  Model model;
  Sampler sampler;
  int64_t most_tokens = 0;
  Tokenizer tokenizer = {};
  Tokens unread = {};  // The last token of a reply that was cut short.

  // What the model must read before it replies. If the conversation would leave the reply less than
  // an eighth of the context, it starts anew.
  Tokens Prompt(const std::string& message) {
    Tokens alone = tokenizer.Encode(kOpening + message + kBeforeReply);
    if (std::ssize(alone) > Model::context()) {
      std::cerr << "[That is " << alone.size() << " tokens, and the context holds "
                << Model::context() << ".]\n";
      return {};
    }
    if (kHasTurns && model.length() > 0) {
      Tokens next = tokenizer.Encode(kAfterReply + message + kBeforeReply);
      next.insert(next.begin(), unread.begin(), unread.end());
      const int64_t room = Model::context() - model.length() - std::ssize(next);
      if (room >= std::min(most_tokens, Model::context() / 8)) return next;
      std::cerr << "[The context is full, so this starts a new conversation.]\n";
    }
    model.Forget();
    return alone;
  }

  void Answer(const std::string& message) {
    Tokens prompt = Prompt(message);
    if (prompt.empty()) return;
    unread = std::move(prompt);
    std::string bytes = kHasTurns ? "" : message;
    for (int64_t i = 0; i < most_tokens; ++i) {
      if (model.length() + std::ssize(unread) > Model::context()) {
        std::cerr << "[The context is full.]";
        break;
      }
      // A model may score more tokens than its vocabulary has, to round their number.
      const std::span<const float> scores = model.Read(unread);
      const int64_t token = sampler.Draw(scores.first(std::min(scores.size(), Tokenizer::kSize)));
      unread.clear();
      if (std::ranges::count(kStopTokens, token) > 0) break;
      unread.push_back(token);
      bytes += Tokenizer::Decode(token);
      std::cout << TakeWholeCharacters(bytes) << std::flush;
    }
    std::cout << TakeWholeCharacters(bytes) << std::endl;
  }
};

void Run(int argc, char** argv) {
  Sampler sampler;
  int64_t most_tokens = 0;
  size_t threads = 0;
  uint64_t seed = std::random_device()();
  using cxxopts::value;
  cxxopts::Options options("chat", "Answers each line of its input.");
  auto add = options.add_options();
  add("temperature", "0 takes the likeliest", value(sampler.temperature)->default_value("0.7"));
  add("top-k", "draw from so many tokens; 0 is all", value(sampler.top_k)->default_value("40"));
  add("top-p", "and from those with this share", value(sampler.top_p)->default_value("0.95"));
  add("seed", "the same seed gives the same replies", value(seed));
  add("tokens", "the most in a reply", value(most_tokens)->default_value("512"));
  add("threads", "the most to use; 0 is one for each CPU", value(threads)->default_value("0"));
  add("help", "print this");
  const cxxopts::ParseResult given = options.parse(argc, argv);
  if (given.count("help") > 0) {
    std::cout << options.help();
    return;
  }
  if (!given.unmatched().empty()) throw std::runtime_error("messages go to standard input");
  if (!(sampler.temperature >= 0)) throw std::runtime_error("--temperature must be at least 0");
  if (!(sampler.top_p > 0 && sampler.top_p <= 1))
    throw std::runtime_error("--top-p must be above 0, and at most 1");
  if (most_tokens < 1) throw std::runtime_error("--tokens must be at least 1");
  sampler.random.seed(seed);

  const auto weights = std::filesystem::canonical("/proc/self/exe").parent_path() / "chat.weights";
  Chat chat = {Model(weights, threads), sampler, most_tokens};
  const char* const ready = isatty(STDIN_FILENO) != 0 ? "> " : "";
  for (std::string line; std::cout << ready && std::getline(std::cin, line);) {
    if (!line.empty()) chat.Answer(line);
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    Run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "chat: " << error.what() << '\n';
    return 1;
  }
}
