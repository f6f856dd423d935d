// The words that all messages share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "trace/trace.h"

namespace gpuexpect::detail {

// "1 stream", "3 streams". Give `plural` where adding an s is wrong.
std::string Counted(std::size_t count, std::string_view noun, std::string_view plural = "");
// "once", "twice", "3 times".
std::string Times(std::size_t count);
// "a", "a and b", "a, b and c".
std::string Listed(const std::vector<std::string>& items);
std::string FormatBytes(std::uint64_t bytes);
std::string FormatNanos(double nanoseconds);

// Puts `prefix` before every line.
std::string Indented(std::string_view text, std::string_view prefix);

// Each distinct text once, indented and after a line break, with its count if it repeats.
std::string GroupedLines(const std::vector<std::string>& texts);

// Shortens the long template arguments in a text, as Thrust's run to thousands of characters. Each
// that loses something ends in a fingerprint, so that different names stay different.
std::string WithShortTemplates(std::string_view text);
// A name from a baseline, shortened in that way and on one line.
std::string ShortName(std::string_view name);
// "scale became multiply". Of names that are too long for that, it keeps the part that differs:
// "sort<...> became one with tile_policy<128, 15 -> 16>".
std::string BecamePhrase(const std::string& before, const std::string& now);
// A kernel's name without parameters, shortened in that way.
std::string ShortKernelName(const std::string& demangled);

// `stream "upload"`, "unnamed stream #2" or "the legacy default stream". The numbers go by first
// use and start at 1, since CUDA's stream 0 is the default stream.
std::string StreamPhrase(const Pass& pass, Index number);

// " at pipeline.cu:88 in Pipeline::Enqueue()", with its leading space. Empty without a stack.
std::string PlacePhrase(const Call& call);

// The short chain of calls around that place, as ", called from test.cu:12". A library's one helper
// that synchronises is the place of every wait, so the line to mend is further up.
std::string ChainPhrase(const Call& call);

// "cudaMemcpyAsync at pipeline.cu:88 in Pipeline::Enqueue()".
std::string CallPhrase(const Call& call);

// The same, with ' on stream "upload"' after the name if it has a stream.
std::string CallOnStreamPhrase(const Pass& pass, const Call& call);

// "upload of 8 MiB", for a copy or a memset.
std::string TransferPhrase(const Op& op);

// "kernel scale on stream 1 at pipeline.cu:80 in Pipeline::Enqueue()".
std::string OpPhrase(const Pass& pass, Index index);

// "49 operations on 3 streams".
std::string WorkPhrase(const Trace& trace);

}  // namespace gpuexpect::detail
