#include "buffers/packing.h"

#include <algorithm>
#include <bit>
#include <map>
#include <optional>
#include <tuple>
#include <utility>

#include "analysis/thresholds.h"
#include "ir/dims.h"
#include "kiln/memory_plan.h"

namespace kiln {
namespace {

int64_t Padded(const Block& block) { return RoundUp(block.size, kBufferAlignment); }

// The indices of `blocks`, the largest first and otherwise in order of time.
std::vector<int64_t> BySize(const std::vector<Block>& blocks) {
  std::vector<int64_t> order = Sequence(0, std::ssize(blocks));
  std::sort(order.begin(), order.end(), [&](int64_t a, int64_t b) {
    return std::tuple(-Padded(blocks[a]), blocks[a].begin, a) <
           std::tuple(-Padded(blocks[b]), blocks[b].begin, b);
  });
  return order;
}

// The arena or a loan, and the buffers in it.
class Bin {
 public:
  int64_t LowestFit(const Block& buffer) const {
    int64_t offset = 0;
    for (const Tenant& tenant : tenants_) {
      if (tenant.low >= offset + buffer.size) break;
      if (tenant.begin <= buffer.end && buffer.begin <= tenant.end) {
        offset = std::max(offset, tenant.high);
      }
    }
    return offset;
  }

  void Add(const Block& buffer, int64_t offset) {
    const auto above = std::partition_point(tenants_.begin(), tenants_.end(),
                                            [&](const Tenant& t) { return t.low <= offset; });
    tenants_.insert(above, {offset, offset + Padded(buffer), buffer.begin, buffer.end});
  }

 private:
  struct Tenant {
    int64_t low, high, begin, end;
  };
  std::vector<Tenant> tenants_;  // By offset.
};

class Packer {
 public:
  Packer(const std::vector<Block>& buffers, const std::vector<Block>& loans)
      : buffers_(buffers), loans_(loans), lenders_(BySize(loans)) {
    lenders_.resize(std::min(std::ssize(lenders_), kMaxLoans));
    std::reverse(lenders_.begin(), lenders_.end());
  }

  Packing Run() const {
    std::vector<int64_t> large = BySize(buffers_);
    const int64_t count = std::min(std::ssize(large), kMaxFitted);
    std::vector<int64_t> small(large.begin() + count, large.end());
    large.resize(count);
    Packing packing = FitRepeatedly(std::move(large));
    StackBySizeClass(std::move(small), packing);
    std::tie(packing.peak_bytes, packing.peak_step) =
        BytesAndStepOfPeak(Sequence(0, std::ssize(buffers_)), packing);
    return packing;
  }

 private:
  // After each try, the buffers that stick out above the peak count as larger in the next.
  Packing FitRepeatedly(std::vector<int64_t> order) const {
    const int64_t count = std::ssize(order);
    const int64_t tries = std::min(kMaxTries, kFittingBudget / std::max<int64_t>(count * count, 1));
    std::vector<double> weights;
    for (const Block& buffer : buffers_) weights.push_back(Padded(buffer));
    Packing latest = Fit(order), best = latest;
    for (int64_t i = 1; i < tries && best.arena_bytes > Peak(order, best) * 1.01; ++i) {
      const int64_t bound = (Peak(order, latest) + latest.arena_bytes) / 2;
      for (int64_t buffer : order) {
        const Packing::Place& place = latest.places[buffer];
        if (place.loan < 0 && place.offset + Padded(buffers_[buffer]) > bound) {
          weights[buffer] *= kPromotion;
        }
      }
      std::sort(order.begin(), order.end(), [&](int64_t a, int64_t b) {
        return std::tuple(-weights[a], buffers_[a].begin, a) <
               std::tuple(-weights[b], buffers_[b].begin, b);
      });
      latest = Fit(order);
      if (latest.arena_bytes < best.arena_bytes) best = latest;
    }
    return best;
  }

  // Puts each buffer in turn as low as it fits.
  Packing Fit(const std::vector<int64_t>& order) const {
    Packing packing{.places = std::vector<Packing::Place>(buffers_.size())};
    Bin arena;
    std::vector<Bin> lent(loans_.size());
    for (int64_t index : order) {
      const Block& buffer = buffers_[index];
      Packing::Place place{.offset = arena.LowestFit(buffer)};
      if (place.offset + buffer.size > packing.arena_bytes) {
        place = Borrow(buffer, lent).value_or(place);
      }
      (place.loan < 0 ? arena : lent[place.loan]).Add(buffer, place.offset);
      if (place.loan < 0) {
        packing.arena_bytes = std::max(packing.arena_bytes, place.offset + Padded(buffer));
      }
      packing.places[index] = place;
    }
    return packing;
  }

  std::optional<Packing::Place> Borrow(const Block& buffer, const std::vector<Bin>& lent) const {
    for (int64_t lender : lenders_) {
      const Block& loan = loans_[lender];
      if (loan.size < buffer.size || loan.alignment < buffer.alignment ||
          loan.begin > buffer.begin || loan.end < buffer.end) {
        continue;
      }
      const int64_t offset = lent[lender].LowestFit(buffer);
      if (offset + buffer.size <= loan.size) return Packing::Place{lender, offset};
    }
    return std::nullopt;
  }

  // Above all that is placed, with sizes rounded to powers of two so that slots are easily reused.
  void StackBySizeClass(std::vector<int64_t> order, Packing& packing) const {
    std::sort(order.begin(), order.end(), [&](int64_t a, int64_t b) {
      return std::pair(buffers_[a].begin, a) < std::pair(buffers_[b].begin, b);
    });
    std::map<int64_t, std::multimap<int64_t, int64_t>> slots;  // Size, last step in use, offset.
    for (int64_t index : order) {
      const Block& buffer = buffers_[index];
      const int64_t size = std::bit_ceil<uint64_t>(Padded(buffer));
      std::multimap<int64_t, int64_t>& same_size = slots[size];
      int64_t& offset = packing.places[index].offset;
      if (!same_size.empty() && same_size.begin()->first < buffer.begin) {
        offset = same_size.extract(same_size.begin()).mapped();
      } else {
        offset = std::exchange(packing.arena_bytes, packing.arena_bytes + size);
      }
      same_size.emplace(buffer.end, offset);
    }
  }

  int64_t Peak(const std::vector<int64_t>& placed, const Packing& packing) const {
    return BytesAndStepOfPeak(placed, packing).first;
  }

  std::pair<int64_t, int64_t> BytesAndStepOfPeak(const std::vector<int64_t>& placed,
                                                 const Packing& packing) const {
    std::vector<std::pair<int64_t, int64_t>> changes;  // Step, bytes.
    for (int64_t index : placed) {
      if (packing.places[index].loan >= 0) continue;
      const Block& buffer = buffers_[index];
      changes.emplace_back(buffer.begin, Padded(buffer));
      changes.emplace_back(buffer.end + 1, -Padded(buffer));
    }
    std::sort(changes.begin(), changes.end());
    int64_t live = 0;
    std::pair<int64_t, int64_t> peak;
    for (const auto& [step, bytes] : changes) peak = std::max(peak, {live += bytes, step});
    return peak;
  }

  const std::vector<Block>& buffers_;
  const std::vector<Block>& loans_;
  std::vector<int64_t> lenders_;  // The loans in use, smallest first.
};

}  // namespace

Packing Pack(const std::vector<Block>& buffers, const std::vector<Block>& loans) {
  return Packer(buffers, loans).Run();
}

}  // namespace kiln
