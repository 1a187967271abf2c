// What follows when an index differs between a vector's lanes in a way that is known while
// compiling.
#ifndef KILN_ANALYSIS_LANE_PATTERNS_H_
#define KILN_ANALYSIS_LANE_PATTERNS_H_

#include <optional>
#include <vector>

#include "analysis/index_map.h"

namespace kiln {

// How some lanes of a read are shuffled out of a few contiguous loads.
struct Windows {
  // Each lane's offset, and where each load starts. All lie between the least and the greatest
  // offset of the whole read.
  Dims offsets, starts;
  int width;
};

// The loads for each `register_lanes` lanes of a read, relative to the uniform part of its offset.
// None if the lanes are unknown, or so far apart that most need a load of their own.
std::vector<Windows> WindowsOf(const Affine& offset, int register_lanes);

// Some evenly spaced lanes, and what they read as a shorter vector.
struct LaneRun {
  Dims lanes;
  ReadCase reads;
};

// If the lanes for which `reads` holds are known and make a few runs: those. What is left of the
// conditions is the same for all lanes.
std::optional<std::vector<LaneRun>> LaneRuns(const ReadCase& reads);

}  // namespace kiln

#endif  // KILN_ANALYSIS_LANE_PATTERNS_H_
