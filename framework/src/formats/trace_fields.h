// The keys of each record in a trace file, listed once for both the writer and the reader.
//
// Required keys are always there. Optional ones are left out when they have their default value.
#pragma once

#include <type_traits>

#include "trace/trace.h"

namespace gpuexpect::detail {

// Calls `io.Required(key, member)` or `io.Optional(key, member, default)` for each member.
// `io.Shared(key, member)` is for an optional string that is stored like a Name.
// `Record` is const when writing.
template <typename Io, typename Record>
void ForEachField(Io& io, Record& record) {
  using Type = std::remove_const_t<Record>;
  const auto optional = [&](const char* key, auto member) {
    static const Type& kDefault = *new Type{};  // A program's trace is written at exit.
    io.Optional(key, record.*member, kDefault.*member);
  };
  [[maybe_unused]] const auto name_and_stack = [&](auto& call) {
    io.Optional("name", call.name, Name());
    io.Optional("stack", call.stack, std::shared_ptr<const Stack>());
  };
  if constexpr (std::is_same_v<Type, Device>) {
    io.Required("model", record.model);
    io.Required("driver_version", record.driver_version);
    io.Required("cupti_version", record.cupti_version);
    optional("compute_capability", &Type::compute_capability);
    optional("card", &Type::card);
  } else if constexpr (std::is_same_v<Type, Conditions>) {
    optional("host_time", &Type::host_time);
    optional("run_time", &Type::run_time);
    optional("preempted", &Type::preempted);
    optional("reference_launch", &Type::reference_launch);
    optional("reference_delay", &Type::reference_delay);
    optional("gpu_mhz", &Type::gpu_mhz);
    optional("empty_kernel", &Type::empty_kernel);
    optional("reference_upload", &Type::reference_upload);
    optional("reference_download", &Type::reference_download);
    optional("reference_duplex", &Type::reference_duplex);
    optional("throttled", &Type::throttled);
  } else if constexpr (std::is_same_v<Type, StepCalibration>) {
    io.Required("end", record.end);
    ForEachField(io, record.conditions);
  } else if constexpr (std::is_same_v<Type, SourceLocation>) {
    io.Shared("function", record.function);
    io.Shared("file", record.file);
    optional("line", &Type::line);
    io.Shared("module", record.module);
    optional("offset", &Type::offset);
  } else if constexpr (std::is_same_v<Type, Stream>) {
    io.Required("kind", record.kind);
    optional("context", &Type::context);
    optional("handle", &Type::handle);
    optional("name", &Type::name);
    optional("parent_context", &Type::parent_context);
    optional("priority", &Type::priority);
  } else if constexpr (std::is_same_v<Type, Thread>) {
    io.Required("role", record.role);
  } else if constexpr (std::is_same_v<Type, Call>) {
    io.Required("name", record.name);
    io.Required("start", record.start);
    io.Required("end", record.end);
    optional("thread", &Type::thread);
    optional("context", &Type::context);
    optional("action", &Type::action);
    optional("outcome", &Type::outcome);
    optional("holding", &Type::holding);
    optional("blocking_form", &Type::blocking_form);
    optional("captured", &Type::captured);
    optional("programmatic", &Type::programmatic);
    optional("programmatic_event", &Type::programmatic_event);
    optional("loaded_module", &Type::loaded_module);
    optional("unexplained", &Type::unexplained);
    optional("foreign_event", &Type::foreign_event);
    optional("isolated_pool", &Type::isolated_pool);
    optional("out_of_scope", &Type::out_of_scope);
    optional("begins_scope", &Type::begins_scope);
    optional("helps_scope", &Type::helps_scope);
    optional("graph", &Type::graph);
    optional("stream", &Type::stream);
    optional("event", &Type::event);
    optional("event_flags", &Type::event_flags);
    optional("stack", &Type::stack);
  } else if constexpr (std::is_same_v<Type, Op>) {
    io.Required("kind", record.kind);
    io.Required("call", record.call);
    io.Required("stream", record.stream);
    io.Required("start", record.start);
    io.Required("end", record.end);
    optional("name", &Type::name);
    optional("node", &Type::node);
    optional("bytes", &Type::bytes);
    optional("direction", &Type::direction);
    optional("source", &Type::source);
    optional("destination", &Type::destination);
    optional("compiler", &Type::compiler);
    optional("code", &Type::code);
    optional("occupancy_limit", &Type::occupancy_limit);
    optional("local_bytes_known", &Type::local_bytes_known);
    optional("launches_work", &Type::launches_work);
    optional("debug_build", &Type::debug_build);
    optional("copies", &Type::copies);
    ForEachField(io, record.shape);
    ForEachField(io, record.resources);
  } else if constexpr (std::is_same_v<Type, LaunchShape>) {
    optional("grid", &Type::grid);
    optional("block", &Type::block);
  } else if constexpr (std::is_same_v<Type, KernelResources>) {
    optional("registers", &Type::registers_per_thread);
    optional("static_shared_bytes", &Type::static_shared_bytes);
    optional("dynamic_shared_bytes", &Type::dynamic_shared_bytes);
    optional("local_bytes", &Type::local_bytes_per_thread);
    optional("theoretical_occupancy", &Type::theoretical_occupancy);
  } else if constexpr (std::is_same_v<Type, LaunchCounters>) {
    io.Required("operation", record.op);
    optional("run", &Type::run);
    optional("instructions", &Type::instructions);
    optional("dram_bytes", &Type::dram_bytes);
    optional("l2_bytes", &Type::l2_bytes);
    optional("load_sectors", &Type::load_sectors);
    optional("load_requests", &Type::load_requests);
    optional("bank_conflicts", &Type::bank_conflicts);
    optional("shared_wavefronts", &Type::shared_wavefronts);
    optional("active_cycles", &Type::active_cycles);
    optional("achieved_occupancy", &Type::achieved_occupancy);
    optional("missing", &Type::missing);
  } else if constexpr (std::is_same_v<Type, SampleCount>) {
    io.Required("kernel", record.kernel);
    io.Required("function", record.function);
    io.Required("stall", record.stall);
    io.Required("count", record.count);
    optional("file", &Type::file);
    optional("line", &Type::line);
  } else if constexpr (std::is_same_v<Type, Graph>) {
    io.Required("executable", record.executable);
    io.Required("nodes", record.nodes);
    optional("escapes", &Type::escapes);
    optional("escapes_known", &Type::escapes_known);
  } else if constexpr (std::is_same_v<Type, Escape>) {
    name_and_stack(record.call);
    optional("kernel", &Type::kernel);
  } else if constexpr (std::is_same_v<Type, GraphNode>) {
    optional("action", &Type::action);
    optional("event", &Type::event);
    optional("after_end", &Type::after_end);
    optional("after_start", &Type::after_start);
    name_and_stack(record.captured_by);
  } else if constexpr (std::is_same_v<Type, MemoryChange>) {
    io.Required("call", record.call);
    io.Required("block", record.block);
    io.Required("allocator", record.allocator);
    optional("frees", &Type::frees);
    optional("size_unknown", &Type::size_unknown);
    optional("bytes", &Type::bytes);
    optional("pool_growth", &Type::pool_growth);
  } else if constexpr (std::is_same_v<Type, Paging>) {
    name_and_stack(record.allocation);
    optional("gpu_faults", &Type::gpu_faults);
    optional("migrated_bytes", &Type::migrated_bytes);
  } else if constexpr (std::is_same_v<Type, Block>) {
    io.Required("kind", record.kind);
    io.Required("address", record.address);
    io.Required("bytes", record.bytes);
    io.Required("since", record.since);
    optional("variable", &Type::variable);
    optional("call", &Type::call);
  } else if constexpr (std::is_same_v<Type, Access>) {
    io.Required("kind", record.kind);
    io.Required("call", record.call);
    optional("operation", &Type::op);
    optional("node", &Type::node);
    optional("unseen", &Type::unseen);
    optional("file", &Type::file);
    optional("line", &Type::line);
    optional("bytes", &Type::bytes);
  } else if constexpr (std::is_same_v<Type, Range>) {
    io.Required("name", record.name);
    io.Required("start", record.start);
    io.Required("end", record.end);
    optional("domain", &Type::domain);
    optional("thread", &Type::thread);
    optional("process_wide", &Type::process_wide);
    optional("left_open", &Type::left_open);
    optional("never_opened", &Type::never_opened);
  } else if constexpr (std::is_same_v<Type, Stall>) {
    io.Required("place", record.place);
    io.Required("start", record.start);
    io.Required("released", record.released);
    io.Required("resumed", record.resumed);
    optional("call", &Type::call);
    optional("loaded_module", &Type::loaded_module);
    optional("grew_local_memory", &Type::grew_local_memory);
    optional("queue_full", &Type::queue_full);
    optional("repeated", &Type::repeated);
    optional("behind", &Type::behind);
    optional("out_of_scope", &Type::out_of_scope);
  } else {
    static_assert(std::is_same_v<Type, Gap>);
    io.Required("kind", record.kind);
    io.Required("reason", record.reason);
  }
}

enum class Presence : bool { kOptional, kRequired };

// Calls `visit(key, table, presence)` for each table of a pass.
template <typename PassType, typename Visit>
void ForEachTable(PassType& pass, Visit visit) {
  visit("gaps", pass.gaps, Presence::kRequired);
  visit("threads", pass.threads, Presence::kOptional);
  visit("streams", pass.streams, Presence::kRequired);
  visit("unused_streams", pass.unused_streams, Presence::kOptional);
  visit("graphs", pass.graphs, Presence::kOptional);
  visit("calls", pass.calls, Presence::kRequired);
  visit("operations", pass.ops, Presence::kRequired);
  visit("ranges", pass.ranges, Presence::kRequired);
  visit("stalls", pass.stalls, Presence::kRequired);
  visit("memory", pass.memory, Presence::kOptional);
  visit("paging", pass.paging, Presence::kOptional);
  visit("counters", pass.counters, Presence::kOptional);
  visit("samples", pass.samples, Presence::kOptional);
  visit("calibrations", pass.calibrations, Presence::kOptional);
  visit("blocks", pass.blocks, Presence::kOptional);
  visit("accesses", pass.accesses, Presence::kOptional);
}

}  // namespace gpuexpect::detail
