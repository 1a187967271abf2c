// Runs inputs through each compiled math function, and compares the results with libm's in a wider
// type: f64 for f32, and long double for f64.
#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <thread>
#include <type_traits>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "inputs.h"
#include "ir/status.h"
#include "kiln/compiler.h"
#include "service/command_line.h"

namespace kiln {
namespace {

constexpr char kUsage[] = R"(Usage: math-accuracy [OPCODE...]

Prints the worst error, in units in the last place, of each named function, or of all. Fails if one
is over its budget. It tries every input of a unary f32 function, and a sample for the others.
)";

static_assert(std::numeric_limits<long double>::digits >= 64);

struct Function {
  template <typename Reference>
  Function(const char* opcode, double f32_budget, double f64_budget, Reference)
      : opcode(opcode),
        is_binary(!std::is_invocable_v<Reference, double>),
        f32_budget(f32_budget),
        f64_budget(f64_budget),
        for_f32(Apply<Reference>),
        for_f64(Apply<Reference>) {}

  template <typename Reference, typename Wide>
  static Wide Apply(Wide x, Wide y) {
    if constexpr (std::is_invocable_v<Reference, Wide>) {
      return Reference()(x);
    } else {
      return Reference()(x, y);
    }
  }

  double Exact(float x, float y) const { return for_f32(x, y); }
  long double Exact(double x, double y) const { return for_f64(x, y); }

  const char* opcode;
  bool is_binary;
  double f32_budget, f64_budget;
  double (*for_f32)(double, double);
  long double (*for_f64)(long double, long double);
};

// libm's is NaN for a signalling NaN, even where the other argument alone decides the result.
template <typename T>
T Quiet(T x) {
  return std::isnan(x) ? std::numeric_limits<T>::quiet_NaN() : x;
}

std::vector<Function> AllFunctions() {
  return {
      {"exponential", 2, 2, [](auto x) { return std::exp(x); }},
      {"exp2", 2, 2, [](auto x) { return std::exp2(x); }},
      {"exponential-minus-one", 2, 2, [](auto x) { return std::expm1(x); }},
      {"log", 2, 1, [](auto x) { return std::log(x); }},
      {"log2", 2, 2, [](auto x) { return std::log2(x); }},
      {"log-plus-one", 2, 2, [](auto x) { return std::log1p(x); }},
      {"logistic", 3, 2, [](auto x) { return 1 / (1 + std::exp(-x)); }},
      {"tanh", 3, 2, [](auto x) { return std::tanh(x); }},
      {"erf", 2, 2, [](auto x) { return std::erf(x); }},
      {"rsqrt", 2, 2, [](auto x) { return 1 / std::sqrt(x); }},
      {"sine", 2, 2, [](auto x) { return std::sin(x); }},
      {"cosine", 2, 2, [](auto x) { return std::cos(x); }},
      {"tan", 1, 2, [](auto x) { return std::tan(x); }},
      {"sqrt", 0.5, 0.5, [](auto x) { return std::sqrt(x); }},
      {"cbrt", 1, 1, [](auto x) { return std::cbrt(x); }},
      {"asin", 1, 2, [](auto x) { return std::asin(x); }},
      {"acos", 1, 2, [](auto x) { return std::acos(x); }},
      {"atan", 1, 2, [](auto x) { return std::atan(x); }},
      {"sinh", 1, 2, [](auto x) { return std::sinh(x); }},
      {"cosh", 1, 2, [](auto x) { return std::cosh(x); }},
      {"asinh", 1, 2, [](auto x) { return std::asinh(x); }},
      {"acosh", 1, 1, [](auto x) { return std::acosh(x); }},
      {"atanh", 1, 1, [](auto x) { return std::atanh(x); }},
      {"power", 1, 2, [](auto x, auto y) { return std::pow(Quiet(x), Quiet(y)); }},
      {"atan2", 1, 2, [](auto y, auto x) { return std::atan2(y, x); }},
      {"remainder", 0, 0, [](auto x, auto y) { return std::fmod(x, y); }},
  };
}

constexpr int64_t kBatch = 8192;
constexpr double kWrong = std::numeric_limits<double>::infinity();

struct Settings {
  std::string cpus = "native", types = "f32,f64";
  int stride = 1, samples = 1 << 24;
  int threads = static_cast<int>(std::max(std::thread::hardware_concurrency(), 1U));
};

struct Worst {
  double ulps = 0, x = 0, y = 0;

  void Note(Worst other) {
    if (other.ulps > ulps) *this = other;
  }
};

// One thread's share of the sweep of one function.
template <typename T>
class Sweeper {
 public:
  static constexpr bool kIsF32 = std::is_same_v<T, float>;
  static constexpr const char* kType = kIsF32 ? "f32" : "f64";

  Sweeper(const Function& function, const std::vector<CompileOptions>& variants)
      : function_(function), variants_(variants), worst_(variants.size()) {}

  absl::Status Compile() {
    const std::string text = absl::StrFormat(
        "HloModule m\nENTRY e {\n x = %1$s[%2$d] parameter(0)\n y = %1$s[%2$d] parameter(1)\n"
        " ROOT r = %3$s(%4$s)\n}",
        kType, kBatch, function_.opcode, function_.is_binary ? "x, y" : "x");
    KILN_ASSIGN_OR_RETURN(std::unique_ptr<HloModule> module, ParseModule(text));
    for (const CompileOptions& options : variants_) {
      KILN_ASSIGN_OR_RETURN(executables_.emplace_back(),
                            Executable::Compile(*module, options, {.threads = 1}));
    }
    return absl::OkStatus();
  }

  void CheckSpecials() {
    const std::vector<T> specials = SpecialInputs<T>();
    KILN_CHECK(specials.size() * specials.size() <= kBatch);
    for (int64_t i = 0; i < kBatch; ++i) {
      x_[i] = specials[i % specials.size()];
      y_[i] = specials[i / specials.size() % specials.size()];
    }
    Check();
  }

  // Takes batches from `next_batch` until none is left.
  void Sweep(std::atomic<int64_t>& next_batch, const Settings& settings) {
    const bool in_order = kIsF32 && !function_.is_binary;
    const int64_t count = in_order ? UINT32_MAX / settings.stride : settings.samples;
    for (int64_t first; (first = next_batch++ * kBatch) < count; Check()) {
      Sampler<T> sampler(first);
      for (int64_t i = 0; i < kBatch; ++i) {
        const auto pattern = static_cast<uint32_t>((first + i) * settings.stride);
        x_[i] = in_order ? std::bit_cast<float>(pattern) : sampler.First();
        if (function_.is_binary) y_[i] = sampler.Second(x_[i]);
      }
    }
  }

  Worst worst(size_t variant) const { return worst_[variant]; }

 private:
  using Limits = std::numeric_limits<T>;
  using Wide = std::conditional_t<kIsF32, double, long double>;

  // A wrong NaN, infinity or sign is an infinite error.
  static double Ulps(T result, Wide exact) {
    if (std::isnan(exact)) return std::isnan(result) ? 0 : kWrong;
    const auto rounded = static_cast<T>(exact);
    if (std::isnan(result) || std::signbit(result) != std::signbit(exact)) return kWrong;
    if (std::isinf(rounded) || std::isinf(result)) return result == rounded ? 0 : kWrong;
    constexpr uint64_t kExponentField = uint64_t{0x7FF} << 52;
    const auto bits = std::bit_cast<uint64_t>(static_cast<double>(exact));
    Wide binade = std::bit_cast<double>(bits & kExponentField);
    if (binade > std::abs(exact)) binade /= 2;
    return std::abs(result - exact) / (std::max<Wide>(binade, Limits::min()) * Limits::epsilon());
  }

  static T Flushed(Wide x) { return std::abs(x) < Limits::min() ? std::copysign(0.0, x) : x; }

  // The same where denormals may be taken as zero. So may a result that rounds to just above them.
  double UlpsIfFlushed(int64_t i) const {
    const auto against = [&](Wide exact) {
      const bool vanishes = Flushed(exact * (1 - 2 * Limits::epsilon())) == 0;
      return std::min(Ulps(results_[i], exact), vanishes ? Ulps(results_[i], exact * 0) : kWrong);
    };
    return std::min(against(exact_[i]), against(function_.Exact(Flushed(x_[i]), Flushed(y_[i]))));
  }

  // The reference costs the most, so all variants share it.
  void Check() {
    for (int64_t i = 0; i < kBatch; ++i) exact_[i] = function_.Exact(x_[i], y_[i]);
    for (size_t v = 0; v < variants_.size(); ++v) {
      void* const arguments[] = {x_.data(), y_.data()};
      void* const results[] = {results_.data()};
      KILN_CHECK(executables_[v]->RunOnBuffers(arguments, results).ok());
      for (int64_t i = 0; i < kBatch; ++i) {
        double ulps = Ulps(results_[i], exact_[i]);
        if (ulps <= worst_[v].ulps) continue;
        if (!variants_[v].strict_numerics) ulps = UlpsIfFlushed(i);
        worst_[v].Note({ulps, x_[i], y_[i]});
      }
    }
  }

  const Function& function_;
  const std::vector<CompileOptions>& variants_;
  std::vector<std::unique_ptr<Executable>> executables_;
  std::vector<Worst> worst_;
  std::vector<T> x_ = std::vector<T>(kBatch), y_ = x_, results_ = x_;
  std::vector<Wide> exact_ = std::vector<Wide>(kBatch);
};

// Prints a line for each variant, and says whether all are within budget.
template <typename T>
absl::StatusOr<bool> Measure(const Function& function, const std::vector<CompileOptions>& variants,
                             const Settings& settings) {
  std::vector<Sweeper<T>> sweepers;
  for (int i = 0; i < settings.threads; ++i) {
    KILN_RETURN_IF_ERROR(sweepers.emplace_back(function, variants).Compile());
  }
  sweepers[0].CheckSpecials();
  std::atomic<int64_t> next_batch = 0;
  std::vector<std::thread> threads;
  threads.reserve(sweepers.size());
  for (Sweeper<T>& sweeper : sweepers)
    threads.emplace_back([&] { sweeper.Sweep(next_batch, settings); });
  for (std::thread& thread : threads) thread.join();

  bool within_budget = true;
  for (size_t v = 0; v < variants.size(); ++v) {
    Worst worst;
    for (const Sweeper<T>& sweeper : sweepers) worst.Note(sweeper.worst(v));
    const bool is_over =
        worst.ulps > (Sweeper<T>::kIsF32 ? function.f32_budget : function.f64_budget);
    within_budget = within_budget && !is_over;
    constexpr int kDigits = std::numeric_limits<T>::max_digits10;
    std::string place = absl::StrFormat("%.*g", kDigits, worst.x);
    if (function.is_binary) absl::StrAppendFormat(&place, " and %.*g", kDigits, worst.y);
    Print(absl::StrFormat("%-22s %s %-10s %-8s %.3f ULP at %s%s\n", function.opcode,
                          Sweeper<T>::kType, variants[v].cpu,
                          variants[v].strict_numerics ? "strict" : "default", worst.ulps, place,
                          is_over ? ", over budget" : ""));
  }
  return within_budget;
}

absl::Status Run(const std::vector<std::string>& opcodes, const Settings& settings) {
  if (settings.stride == 0 || settings.threads == 0)
    return InvalidArgument("--stride and --threads start at 1");
  const std::vector<Function> all = AllFunctions();
  std::vector<Function> functions;
  for (const std::string& opcode : opcodes) {
    const auto function = std::ranges::find(all, opcode, &Function::opcode);
    if (function == all.end()) return InvalidArgument("no reference for '", opcode, "'");
    functions.push_back(*function);
  }
  if (opcodes.empty()) functions = all;

  std::vector<CompileOptions> variants;
  for (const std::string& cpu : std::vector<std::string>(absl::StrSplit(settings.cpus, ','))) {
    for (bool strict : {false, true}) variants.push_back({.cpu = cpu, .strict_numerics = strict});
  }
  int failures = 0;
  for (const std::string& type : std::vector<std::string>(absl::StrSplit(settings.types, ','))) {
    if (type != "f32" && type != "f64") return InvalidArgument("--type takes f32 and f64");
    const auto measure = type == "f32" ? Measure<float> : Measure<double>;
    for (const Function& function : functions) {
      KILN_ASSIGN_OR_RETURN(bool within_budget, measure(function, variants, settings));
      failures += within_budget ? 0 : 1;
    }
  }
  return failures == 0 ? absl::OkStatus() : Internal(failures, " functions are over budget");
}

}  // namespace
}  // namespace kiln

int main(int argc, char** argv) {
  kiln::ModuleFlags unused;
  kiln::Settings settings;
  return kiln::RunTool(
      argc, argv, kiln::kUsage,
      {{"cpu", "A,B", "The CPUs to compile for; this one must run them all", &settings.cpus},
       {"type", "A,B", "f32, f64, or by default both", &settings.types},
       {"stride", "N", "For a unary f32 function, try every Nth bit pattern", &settings.stride},
       {"samples", "N", "How many inputs to try for the others", &settings.samples},
       {"threads", "N", "Default: one for each CPU", &settings.threads}},
      unused, kiln::OptionScope::kRunning,
      [&](const std::vector<std::string>& opcodes) { return kiln::Run(opcodes, settings); });
}
