#pragma once

#include <cstdint>

#include "kernels_under_test/cuda_handles.h"

namespace workloads {

// `produce` fills an array on one stream and `consume` reads it on another. `audit` then sums it on
// the first stream, which the consumer need not wait for.
class ProducerConsumer {
 public:
  enum class Regression : std::uint8_t {
    kNone,
    kNoWait,
    kWaitBeforeRecord,
    kRecordTooEarly,
    kRecordTooLate,  // After `audit`.
    kEventReused,    // A third stream records the same event before the wait.
  };

  explicit ProducerConsumer(Regression regression = Regression::kNone) : regression_(regression) {}

  void Enqueue();
  [[nodiscard]] bool ResultIsRight() const;

 private:
  static constexpr std::size_t kElements = std::size_t{1} << 16U;

  Regression regression_;
  Stream producer_{"producer"};
  Stream consumer_{"consumer"};
  Stream bystander_{"bystander"};
  Event ready_;
  DeviceArray<std::uint32_t> items_{kElements};
  DeviceArray<std::uint32_t> results_{kElements};
  DeviceArray<std::uint32_t> total_{1};
};

}  // namespace workloads
