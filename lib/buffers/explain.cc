#include "buffers/explain.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "buffers/timeline.h"
#include "ir/status.h"
#include "ir/steps.h"

namespace kiln {
namespace {

using Temporary = MemoryPlan::Temporary;
using Row = std::vector<std::string>;

constexpr size_t kRowsInText = 5;

constexpr const char* kStyle = R"(
:root { color-scheme: light dark }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: .25rem .75rem .25rem 0;
         border-bottom: 1px solid #8884; overflow-wrap: break-word }
svg { width: 100% }
text { fill: currentColor; font-size: 13px }
rect { fill: #4c8bd6; fill-opacity: .7; stroke: Canvas; stroke-width: .5 }
rect.peak { fill: #e08a2e }
rect:hover { fill-opacity: 1 }
path { fill: none; stroke: currentColor }
)";

std::string Bytes(int64_t bytes) {
  if (bytes < 10'000) return Concat(bytes, " B");
  if (bytes < 10'000'000) return absl::StrFormat("%.1f kB", bytes / 1e3);
  return absl::StrFormat("%.1f MB", bytes / 1e6);
}

std::string Html(const std::string& text) {
  return absl::StrReplaceAll(text,
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

std::string SourceLine(const HloInstruction& op) {
  const SourceInfo* source = op.source().get();
  if (source == nullptr) return "";
  return source->file.empty() ? source->op_name : Concat(source->file, ":", source->line);
}

// The ops in a kernel, with their counts, and where they came from.
struct Contents {
  std::map<std::string_view, int64_t> ops;
  std::set<std::string> sources;

  void Add(const HloInstruction& op) {
    if (op.is(Opcode::kParameter) || op.is(Opcode::kConstant) || op.is(Opcode::kTuple) ||
        op.is(Opcode::kGetTupleElement)) {
      return;
    }
    if (std::string line = SourceLine(op); !line.empty()) sources.insert(std::move(line));
    if (!op.is(Opcode::kFusion)) {
      ++ops[StepName(op).empty() ? Name(op.opcode()) : StepName(op)];
      return;
    }
    for (const HloInstruction* inner : op.callee()->PostOrder()) Add(*inner);
  }
};

class Report {
 public:
  Report(const HloModule& module, const MemoryPlan& plan)
      : module_(module), plan_(plan), timeline_(*module.entry()) {
    for (const Temporary& temporary : plan.temporaries) {
      if (temporary.slice.space == BufferSlice::Space::kArena) in_arena_.push_back(&temporary);
    }
  }

  std::string Text() const {
    std::string text = Summary() + "\n";
    for (const auto& [title, rows] :
         {std::pair("Live at the peak", PeakRows()), std::pair("Copies", CopyRows())}) {
      if (!rows.empty()) text += Concat(title, ":\n");
      for (size_t i = 0; i < std::min(rows.size(), kRowsInText); ++i) {
        Row cells = rows[i];
        std::erase(cells, "");
        text += Concat("  ", absl::Utf8SafeCEscape(absl::StrJoin(cells, "  ")), "\n");
      }
      if (rows.size() > kRowsInText) text += Concat("  and ", rows.size() - kRowsInText, " more\n");
    }
    return text;
  }

  std::string Page() const {
    const std::string title = Html("Memory of " + module_.name());
    return Concat(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>", title,
        "</title>\n<style>", kStyle, "</style>\n<h1>", title, "</h1>\n<p>", Summary(), "</p>\n",
        Chart(), Table("Live at the peak", {"Size", "First written by", "Source"}, PeakRows()),
        Table("Copies", {"Size", "Copy", "Why it is needed", "Source"}, CopyRows()),
        Table("Kernels", {"Step", "Name", "Result", "Ops", "Source"}, KernelRows()), "</html>\n");
  }

 private:
  std::string Summary() const {
    return Concat("Arena: ", Bytes(plan_.arena_bytes), "; its lower bound, the peak in use, is ",
                  Bytes(plan_.peak_bytes), ". Temporaries: ", plan_.temporaries.size(), ", ",
                  plan_.temporaries.size() - in_arena_.size(),
                  " of them in result buffers. Copies: ", plan_.copy_reasons.size(), ".");
  }

  bool IsAtPeak(const Temporary& temporary) const {
    return temporary.first_step <= plan_.peak_step && plan_.peak_step <= temporary.last_step;
  }

  // Keyed by size.
  static std::vector<Row> LargestFirst(const std::multimap<int64_t, Row, std::greater<>>& sized) {
    std::vector<Row> rows;
    for (const auto& [size, row] : sized) {
      rows.push_back({Bytes(size)});
      rows.back().insert(rows.back().end(), row.begin(), row.end());
    }
    return rows;
  }

  std::vector<Row> PeakRows() const {
    std::multimap<int64_t, Row, std::greater<>> rows;
    for (const Temporary* temporary : in_arena_) {
      if (!IsAtPeak(*temporary)) continue;
      const HloInstruction& writer = *temporary->first_writer;
      rows.emplace(temporary->slice.size, Row{"%" + writer.name(), SourceLine(writer)});
    }
    return LargestFirst(rows);
  }

  std::vector<Row> CopyRows() const {
    std::multimap<int64_t, Row, std::greater<>> rows;
    for (const HloInstruction* op : timeline_.writers()) {
      if (!plan_.copy_reasons.contains(op)) continue;
      rows.emplace(op->shape().byte_size(),
                   Row{Concat("%", op->name(), " in ", op->parent().name()),
                       plan_.copy_reasons.at(op), SourceLine(*op)});
    }
    return LargestFirst(rows);
  }

  std::vector<Row> KernelRows() const {
    std::vector<Row> rows;
    for (const HloInstruction* op : timeline_.writers()) {
      if (op->is(Opcode::kCopy)) continue;
      Contents contents;
      contents.Add(*op);
      Row ops;
      for (const auto& [name, count] : contents.ops) {
        ops.push_back(count == 1 ? Concat(name) : Concat(count, " ", name));
      }
      rows.push_back({Concat(timeline_.steps(*op).begin), "%" + op->name(), op->shape().ToString(),
                      absl::StrJoin(ops, ", "), absl::StrJoin(contents.sources, ", ")});
    }
    return rows;
  }

  static std::string Table(const char* title, const Row& heads, const std::vector<Row>& rows) {
    if (rows.empty()) return "";
    std::string html =
        Concat("<h2>", title, "</h2>\n<table>\n<tr><th>", absl::StrJoin(heads, "<th>"), "\n");
    for (const Row& row : rows) {
      html += "<tr>";
      for (const std::string& cell : row) html += "<td>" + Html(cell);
      html += "\n";
    }
    return html + "</table>\n";
  }

  // Steps run to the right and offsets upwards, in a plot of 900 by 360 units.
  std::string Chart() const {
    if (in_arena_.empty()) return "";
    const int64_t last_step = timeline_.span(*module_.entry()).end;
    const double width = 900.0 / (last_step + 1), height = 360.0 / plan_.arena_bytes;
    std::string svg =
        "<h2>The arena over time</h2>\n<p>Each box is a buffer; point at one for its name. Orange "
        "ones are live at the peak, and the dashed line is the lower bound.</p>\n"
        "<svg viewBox=\"-80 -12 990 402\" role=\"img\" aria-label=\"Offsets against steps\">\n";
    for (const Temporary* temporary : in_arena_) {
      const auto& [slice, first, last, writer] = *temporary;
      absl::StrAppendFormat(&svg,
                            "<rect%s x=\"%.2f\" y=\"%.2f\" width=\"%.2f\" height=\"%.2f\">"
                            "<title>%%%s: %s, steps %d to %d</title></rect>\n",
                            IsAtPeak(*temporary) ? " class=\"peak\"" : "", first * width,
                            360 - (slice.offset + slice.size) * height, (last - first + 1) * width,
                            slice.size * height, Html(writer->name()), Bytes(slice.size), first,
                            last);
    }
    absl::StrAppendFormat(&svg,
                          "<path d=\"M0 0V360H900\"/><path d=\"M0 %.2fH900\" "
                          "stroke-dasharray=\"6 4\"/>\n<text y=\"378\">step 0</text>"
                          "<g text-anchor=\"end\"><text x=\"-6\" y=\"5\">%s</text>"
                          "<text x=\"-6\" y=\"362\">0</text>"
                          "<text x=\"900\" y=\"378\">step %d</text></g>\n</svg>\n",
                          360 - plan_.peak_bytes * height, Bytes(plan_.arena_bytes), last_step);
    return svg;
  }

  const HloModule& module_;
  const MemoryPlan& plan_;
  const Timeline timeline_;
  std::vector<const Temporary*> in_arena_;
};

}  // namespace

std::string ExplainAsText(const HloModule& module, const MemoryPlan& plan) {
  return Report(module, plan).Text();
}

std::string ExplainAsHtml(const HloModule& module, const MemoryPlan& plan) {
  return Report(module, plan).Page();
}

}  // namespace kiln
