// Seeded random programs with one allowed wait and, if asked for, one hidden wait.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

// What such a program calls. Streams and events are numbered from zero.
class GpuApi {
 public:
  static constexpr std::size_t kStreams = 32;
  static constexpr std::size_t kEvents = 200;

  virtual ~GpuApi() = default;

  virtual void Launch(std::size_t stream) = 0;
  // Its kernel takes a few milliseconds and then sets the flag, which this call clears.
  virtual void LaunchFlagSetter(std::size_t stream) = 0;
  virtual bool FlagIsSet() = 0;
  virtual void Record(std::size_t event, std::size_t stream) = 0;
  virtual void WaitEvent(std::size_t stream, std::size_t event) = 0;
  virtual bool IsDone(std::size_t event) = 0;
  virtual void SyncStream(std::size_t stream) = 0;
  virtual void SyncEvent(std::size_t event) = 0;
  virtual void SyncDevice() = 0;
  virtual void DownloadToPageable(std::size_t stream) = 0;
};

class PlantedProgram {
 public:
  // The allowed wait is its one call to a function that ends in "Synchronize".
  explicit PlantedProgram(unsigned seed);

  void Run(GpuApi& gpu, bool with_hidden_wait) const;
  [[nodiscard]] std::string Describe() const;

 private:
  enum class Allowed : unsigned char { kStream, kEvent, kDevice };
  enum class Hidden : unsigned char { kSpin, kSleepyLoop, kPoll, kDownload };
  struct Step {
    std::size_t stream = 0;
    std::size_t event = 0;
    bool records = false;  // After its launch.
    bool waits = false;    // Before it.
  };

  static void Enqueue(GpuApi& gpu, const std::vector<Step>& steps);
  void EnqueueTarget(GpuApi& gpu) const;
  void WaitAsAllowed(GpuApi& gpu) const;
  void WaitInHiding(GpuApi& gpu) const;

  std::size_t streams_ = 0;
  std::vector<std::vector<Step>> steps_;  // By thread.
  Allowed allowed_{};
  Hidden hidden_{};
  std::size_t allowed_thread_ = 0;
  std::size_t hidden_thread_ = 0;
  std::size_t allowed_stream_ = 0;
  std::size_t hidden_stream_ = 0;
  bool side_by_side_ = false;  // Otherwise the hidden wait begins when the allowed one has ended.
};
